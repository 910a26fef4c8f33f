// Opens an archive for a subcommand, and words what they all have to say.
#include "commands/archive_command.h"

#include "formats/archive/lean_archive.h"
#include "formats/names.h"
#include "formats/overwriting.h"

namespace d4r {

Command ArchiveCommand::subcommand(Command parent, const std::string& name, const std::string& description,
                                   const std::string& footer) {
    Command command = parent.subcommand(name, description, footer);
    command.positional("ARCHIVE", path, "A recording that d4r-capture wrote");
    return command;
}

void ArchiveCommand::check_output(const std::string& output) {
    if (output.empty()) {
        fail("name what to write with -o");
    }
    refuse_to_overwrite("-o", output);
}

SelectedLaunches::SelectedLaunches(ArchiveCommand& command, const Selection& selection, bool needs_states)
    : full_(needs_states ? command.regeneration.open(command.path, selection) : nullptr),
      archive(full_ ? full_->path() : command.path),
      launches(selected_launches(archive, selection)) {}

int SelectedLaunches::status() const {
    return regeneration_status(archive, launches);
}

std::vector<LaunchEntry> selected_launches(const ArchiveReader& archive, const Selection& selection) {
    std::vector<LaunchEntry> launches = archive.launches(selection);
    if (launches.empty()) {
        fail("the selection matches none of its {}", counted(archive.launch_count(), "launch", "launches"));
    }
    return launches;
}

int regeneration_status(const ArchiveReader& archive, std::span<const LaunchEntry> launches) {
    constexpr std::uint64_t most_listed = 20;
    std::uint64_t failures = 0;
    for (const LaunchEntry& entry : launches) {
        const Launch launch = archive.launch(entry);
        for (const Flaw& flaw : launch.flaws) {
            if (is_regeneration_flaw(flaw) && ++failures <= most_listed) {
                say(text("launch {} ({}): {}", launch.index, short_name(launch.kernel, 60), flaw.reason));
            }
        }
    }
    if (failures != 0) {
        say(text("FAIL: {} of {} could not be regenerated, and {} no states", failures,
                 counted(launches.size(), "launch", "launches"), failures == 1 ? "has" : "have"));
    }
    return failures == 0 ? exit_pass : exit_fail;
}

void say(const std::string& line) {
    print(stderr, text("d4r-archive: {}\n", printable(line)));
}

void say_written(const std::string& output) {
    const ArchiveReader written(output);
    say(text("wrote {} ({}) to {}", counted(written.launch_count(), "launch", "launches"),
             byte_count_text(written.file_bytes()), output));
}

ProgressListener shown_on(Progress& progress, const char* activity) {
    return [&progress, activity](std::uint64_t done, std::uint64_t total) { progress.show(activity, done, total); };
}

}  // namespace d4r

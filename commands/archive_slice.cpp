// d4r-archive slice and expand: an ordinary archive of some or all of another's launches.
#include "commands/archive_command.h"
#include "formats/archive/lean_archive.h"
#include "replay/cpu_backend/backend.h"
#include "replay/regenerate/slice.h"

namespace d4r {
namespace {

constexpr const char* slice_footer =
    R"(The slice has the launches' code and states and the copies between them, and they keep
their numbers. A lean archive is regenerated from the nearest full state.

Examples:
  d4r-archive slice run.d4r --frames 3-4 -o frames.d4r
  d4r-archive slice run.d4r --launch 12 --trim -o bug.d4r)";

constexpr const char* expand_footer =
    R"(Runs the launches of an archive that `d4r-capture --lean` wrote, and checks each result
against its digest. Exit status 1 if a launch fails that; it and those that depend on it
are named, and are written without states.

Examples:
  d4r-archive expand lean.d4r -o full.d4r
  d4r-archive expand lean.d4r --frames 200-210 -o full.d4r)";

class SliceCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command =
            subcommand(parent, "slice", "Cuts frames or launches out as an archive that stands alone", slice_footer);
        command.option("-o,--output", "FILE", output_, "The archive to write");
        command.selection(selection_);
        command.flag("--trim", trims_,
                     "Run the launches on the CPU, and put zeros in all that they do not touch of each buffer");
        regeneration.declare(command);
        return command;
    }

    int run() override {
        check_output(output_);
        PendingFile file(output_);
        const SelectedLaunches selected(*this, selection_);
        if (trims_) {
            replay::ReferenceOptions options = regeneration.for_recording(selected.archive.provenance(), "tracing");
            options.backends = {{"cpu", replay::make_cpu_backend}};
            replay::slice_trimmed(selected.archive, selected.launches, file.path(), options);
            regeneration.clear_progress();
        } else {
            Progress progress;
            replay::slice_launches(selected.archive, selected.launches, file.path(), shown_on(progress, "launches"));
        }
        file.keep();
        say_written(output_);
        return selected.status();
    }

private:
    Selection selection_;
    std::string output_;
    bool trims_ = false;
};

class ExpandCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command = subcommand(parent, "expand", "Makes a full archive out of a lean one", expand_footer);
        command.option("-o,--output", "FILE", output_, "The archive to write");
        command.selection(selection_);
        regeneration.declare(command);
        return command;
    }

    int run() override {
        check_output(output_);
        PendingFile file(output_);
        const ArchiveReader archive(path);
        const std::vector<LaunchEntry> launches = selected_launches(archive, selection_);
        if (!is_lean(archive)) {
            say(text("{} is not lean, so its launches are only copied", path));
        }
        replay::expand(archive, launches, replay::Unselected::dropped, file.path(),
                       regeneration.for_recording(archive.provenance(), "launches"));
        regeneration.clear_progress();
        file.keep();
        say_written(output_);
        const ArchiveReader written(output_);
        const int status = regeneration_status(written, written.launches());
        if (written.launch_count() != launches.size()) {
            say(text("FAIL: {} could not be read",
                     counted(launches.size() - written.launch_count(), "launch", "launches")));
            return exit_fail;
        }
        return status;
    }

private:
    Selection selection_;
    std::string output_;
};

}  // namespace

std::unique_ptr<ArchiveCommand> make_slice_command() {
    return std::make_unique<SliceCommand>();
}

std::unique_ptr<ArchiveCommand> make_expand_command() {
    return std::make_unique<ExpandCommand>();
}

}  // namespace d4r

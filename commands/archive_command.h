// What the subcommands of d4r-archive share. Each lives in a file of its own, and is listed in archive_main.cpp.
#pragma once

#include "commands/regeneration_options.h"

namespace d4r {

class ArchiveCommand {
public:
    virtual ~ArchiveCommand() = default;

    // Adds the subcommand to d4r-archive, and gives it.
    virtual Command declare(Command parent) = 0;
    // Gives the exit status. The caller puts the archive's path in front of an Error.
    virtual int run() = 0;

    std::string path;  // empty for a subcommand that reads no archive
    RegenerationOptions regeneration{"d4r-archive"};

protected:
    // One whose first word is the archive.
    Command subcommand(Command parent, const std::string& name, const std::string& description,
                       const std::string& footer);
    // Throws Error if there is no output, or if it is the archive.
    static void check_output(const std::string& output);
};

// The selected launches with all their states, which are regenerated if the archive is lean.
class SelectedLaunches {
public:
    // Throws Error if there are none.
    SelectedLaunches(ArchiveCommand& command, const Selection& selection, bool needs_states = true);

    // Names those that could not be regenerated, and then gives exit_fail.
    int status() const;

private:
    std::unique_ptr<replay::FullArchive> full_;

public:
    const ArchiveReader archive;
    const std::vector<LaunchEntry> launches;
};

std::vector<LaunchEntry> selected_launches(const ArchiveReader& archive, const Selection& selection);
// Says on standard error which of these launches could not be regenerated, and then gives exit_fail.
int regeneration_status(const ArchiveReader& archive, std::span<const LaunchEntry> launches);
// A line on standard error.
void say(const std::string& line);
// "wrote 13 launches (1.2 MB) to slice.d4r"
void say_written(const std::string& output);
ProgressListener shown_on(Progress& progress, const char* activity);

std::unique_ptr<ArchiveCommand> make_info_command();
std::unique_ptr<ArchiveCommand> make_verify_command();
std::unique_ptr<ArchiveCommand> make_extract_command();
std::unique_ptr<ArchiveCommand> make_slice_command();
std::unique_ptr<ArchiveCommand> make_expand_command();
std::unique_ptr<ArchiveCommand> make_rewrite_command();
std::unique_ptr<ArchiveCommand> make_import_command();
std::unique_ptr<ArchiveCommand> make_export_command();
std::unique_ptr<ArchiveCommand> make_export_model_command();

}  // namespace d4r

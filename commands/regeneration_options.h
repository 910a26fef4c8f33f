// The options that say where recorded kernels run for their results: to regenerate a lean archive, or to rewrite one.
#pragma once

#include "commands/command_line.h"
#include "formats/output/terminal.h"
#include "replay/regenerate/expansion.h"

namespace d4r {

class RegenerationOptions {
public:
    // `command` starts its messages.
    explicit RegenerationOptions(std::string command) : command_(std::move(command)) {}

    // --regenerate-on and --regenerate-driver, for a command whose own options mean something else.
    void declare(Command command);

    // Unless the user chose, a GPU's recording is tried on cuda and then on cpu, and any other on cpu alone. Progress
    // and announcements go to standard error, for as long as this object lives.
    replay::ReferenceOptions for_recording(const Provenance& recording, std::string_view activity);
    // An archive in which the selected launches have all their states. See FullArchive.
    std::unique_ptr<replay::FullArchive> open(const std::string& archive, const Selection& selection);

    void clear_progress() { progress_.clear(); }

    std::string backend;
    std::string driver;
    replay::ReferenceOptions settings;  // what for_recording() starts from

private:
    std::string command_;
    Progress progress_;
};

}  // namespace d4r

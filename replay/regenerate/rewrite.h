// Puts seeded values in place of a recording's weights or inputs, and computes what its launches make of them.
#pragma once

#include "replay/regenerate/reference.h"
#include "replay/regenerate/targets.h"

namespace d4r::replay {

struct RewriteRequest {
    bool weights = false;
    bool inputs = false;
    bool clear_state = false;  // zeros in place of the first state of what launches write
    std::vector<ResourcePart> parts;
    std::vector<ResourcePart> kept;            // whole resources that the three flags leave alone
    std::optional<compare::ElementType> type;  // of buffers
    ValueOptions values;
    bool allow_flawed = false;
};

// The launches run chained, so that copies and later frames carry the new values on. Gives a line for each resource
// that was replaced, and for each that still holds recorded bytes. Throws Error, naming the launch, if one fails.
std::string rewrite(const ArchiveReader& archive, std::span<const LaunchEntry> launches, const RewriteRequest& request,
                    const std::filesystem::path& output, const ReferenceOptions& options);

}  // namespace d4r::replay

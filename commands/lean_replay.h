// What d4r-replay does with a lean archive: it replays a full one that it has regenerated.
#pragma once

#include "commands/regeneration_options.h"

namespace d4r {

class LeanReplay {
public:
    void declare(Command command) { regeneration_.declare(command); }

    // As replay::replay(), for any archive and reference. The options are left naming archives that have all the
    // states, which are kept for later calls; the report has the names that the user gave.
    compare::Report replay(replay::ReplayOptions& options);

private:
    struct Regenerated {
        std::vector<std::uint64_t> launches;
        std::unique_ptr<replay::FullArchive> archive;
    };

    std::string with_states(const std::string& archive, const Selection& selection);

    RegenerationOptions regeneration_{"d4r-replay"};
    std::map<std::string, Regenerated> regenerated_;
};

}  // namespace d4r

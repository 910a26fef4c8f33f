// What d4r-compare does with a lean archive: it regenerates the launches that the comparison may look at.
#pragma once

#include "commands/regeneration_options.h"
#include "compare/sources/comparison.h"

namespace d4r {

class LeanCompare {
public:
    void declare(Command command) { regeneration_.declare(command); }

    // Null unless the path is a lean archive. The source is good for as long as this object lives.
    std::unique_ptr<compare::Source> open(const std::string& path, const compare::ComparisonOptions& options,
                                          bool is_reference);

private:
    RegenerationOptions regeneration_{"d4r-compare"};
    std::vector<std::unique_ptr<replay::FullArchive>> regenerated_;
};

}  // namespace d4r

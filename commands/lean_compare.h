// What d4r-compare and d4r-view do with a lean archive: they regenerate the launches that the comparison may look at.
#pragma once

#include "commands/regeneration_options.h"
#include "compare/sources/comparison.h"

namespace d4r {

class LeanCompare {
public:
    // `command` starts its messages.
    explicit LeanCompare(std::string command) : regeneration_(std::move(command)) {}

    void declare(Command command) { regeneration_.declare(command); }

    // Null unless the path is a lean archive. The source is good for as long as this object lives.
    std::unique_ptr<compare::Source> open(const std::string& path, const compare::ComparisonOptions& options,
                                          bool is_reference);

private:
    RegenerationOptions regeneration_;
    std::vector<std::unique_ptr<replay::FullArchive>> regenerated_;
};

}  // namespace d4r

// Which bytes of a recording `rewrite` replaces or checks.
#pragma once

#include <map>
#include <set>

#include "formats/archive/reader.h"
#include "replay/regenerate/seeded_values.h"

namespace d4r::replay {

// A resource, or a part of one, as the user names it: ID[@OFFSET:BYTES][=TYPE].
struct ResourcePart {
    ResourceId resource{};
    compare::ByteRange range;
    std::optional<compare::ElementType> type;

    // These throw Error, naming `option`, if the part does not fit the resource.
    compare::ByteRange range_in(const Resource& record, std::string_view option) const;
    ValueType type_in(const Resource& record, std::optional<compare::ElementType> otherwise) const;
};

// Reads a list with commas between. Throws Error, naming `option`.
std::vector<ResourcePart> resource_parts(std::string_view list, std::string_view option);

enum class Role {
    weights,  // a buffer that is the same at every launch
    input,    // an image that no launch writes, or such a buffer that the program changes between launches
    state,    // launches write it, or a copy fills it from something that they write
    fixed,    // a module's variable, or a buffer that holds addresses or handles
};

// Of the resources that the selected launches reach, judged by all of the archive's.
std::map<ResourceId, Role> roles_in(const ArchiveReader& archive, std::span<const LaunchEntry> selected);

}  // namespace d4r::replay

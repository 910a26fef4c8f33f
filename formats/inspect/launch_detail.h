// All that is recorded of one launch, apart from its resources' contents.
#pragma once

#include "formats/archive/reader.h"
#include "formats/output/json.h"

namespace d4r::inspect {

std::string launch_text(const ArchiveReader& archive, const Launch& launch);

// `extend` may add to the object of each resource.
Json launch_json(const ArchiveReader& archive, const Launch& launch,
                 const std::function<void(const Resource&, const ResourceUse&, Json&)>& extend = {});

}  // namespace d4r::inspect

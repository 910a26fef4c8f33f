// The two parts of the JSON report, for reports that are built on it. docs/report.schema.json describes them.
#pragma once

#include "compare/report.h"
#include "formats/output/json.h"

namespace d4r::compare {

// Every key but "launches".
Json head_json(const Report& report);
Json launch_json(const Report& report, const LaunchResult& launch);

}  // namespace d4r::compare

// The release that this build belongs to.
#pragma once

namespace d4r {

const char* tool_version();

}  // namespace d4r

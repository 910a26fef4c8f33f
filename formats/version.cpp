// The release number, handed in by the build.
#include "formats/version.h"

namespace d4r {

const char* tool_version() {
    return D4R_VERSION;
}

}  // namespace d4r

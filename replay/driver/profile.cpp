// The profile of the released software driver, which behaves as NVIDIA's does.
#include "replay/driver/profile.h"

namespace d4r::software {

Profile build_profile() {
    return {};
}

}  // namespace d4r::software

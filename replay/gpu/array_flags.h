// Which of a recorded array's flags a back end asks for again.
#pragma once

#include "formats/image.h"

namespace d4r::replay::gpu {

// The others say where its memory came from. NVIDIA refuses to create a colour attachment, which only an import can be,
// and gives a sparse or deferred array no memory; HIP knows none of them.
constexpr std::uint32_t replayed_array_flags =
    ImageShape::layered | ImageShape::surface_access | ImageShape::cubemap | ImageShape::gather;

}  // namespace d4r::replay::gpu

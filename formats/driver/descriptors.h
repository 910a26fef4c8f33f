// The driver's image descriptors as the launch model has them. Nothing is validated.
#pragma once

#include "formats/driver/cuda_api.h"
#include "formats/image.h"

namespace d4r {

ImageShape shape_from(const CUDA_ARRAY3D_DESCRIPTOR& descriptor);
Sampler sampler_from(const CUDA_TEXTURE_DESC& descriptor);
ResourceView view_from(const CUDA_RESOURCE_VIEW_DESC& descriptor);

}  // namespace d4r

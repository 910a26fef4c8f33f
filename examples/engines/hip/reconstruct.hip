// Blends this frame's samples with the reprojected history.
#include "platform.h"

#include "../stages/output.h"

extern "C" __global__ void reconstruct(ReconstructArguments arguments) {
    const ivec2 pixel = this_pixel();
    if (inside(pixel, arguments.output_size)) {
        const vec4 colour = reconstructed(arguments, arguments.compressed, arguments.dilated_motion,
                                          arguments.blend_guide, arguments.edge_guide, arguments.history, pixel);
        const vec4 stored = to_halves(colour);
        D4R_PROBE(colour, colour);
        D4R_PROBE(stored, stored);
        store(arguments.accumulated, pixel, stored);
    }
}

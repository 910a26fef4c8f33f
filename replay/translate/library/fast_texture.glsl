// The relaxation `samplers`: a plain 2D texture through the device's filter. IMAGE stands for its name.

layout(binding = IMAGE_BINDING) uniform sampler2D IMAGE;

// Vulkan reads a missing alpha as 1.
uvec4 IMAGE_channels(const vec4 texel) {
    return choose(lessThan(ivec4(0, 1, 2, 3), ivec4(IMAGE_CHANNELS)), floatBitsToUint(texel), uvec4(0));
}

uvec4 IMAGE_fetch(const uvec3 coordinates, const uint layer, const ivec3 offsets, const uint level, const bool names_level) {
    if (!CHECKS_EDGES && !names_level) {
        return IMAGE_channels(texelFetch(IMAGE, ivec2(coordinates), 0));
    }
    const ivec2 place = clamp(ivec2(coordinates), ivec2(0), textureSize(IMAGE, 0) - 1);
    const bool is_kept = names_level ? level == 0u : place == ivec2(coordinates);
    return choose(bvec4(is_kept), IMAGE_channels(texelFetch(IMAGE, place, 0)), uvec4(0));
}

uvec4 IMAGE_sample(const uvec3 coordinates, const uint layer, const ivec3 offsets, const uint level) {
    return IMAGE_channels(textureLod(IMAGE, uintBitsToFloat(coordinates.xy), 0.0));
}

#define IMAGE_gather(coordinates, layer, offsets, channel) \
    (floatBitsToUint(textureGather(IMAGE, uintBitsToFloat((coordinates).xy), channel)) * uint(channel < IMAGE_CHANNELS))

// Reading one texture. It is read once for each, with the name in place of IMAGE; images.cpp defines the rest.

uvec4 IMAGE_unfiltered(uvec4 texel) {
    uvec4 result = uvec4(0);
    [[unroll]] for (int channel = 0; channel < IMAGE_CHANNELS; ++channel) {
        result[channel] = IMAGE_convert(texel[channel], channel);
    }
    return result;
}

// The sampler has no say. Beyond the image lie zeros, or its edge if the instruction names a level.
uvec4 IMAGE_fetch(uvec3 coordinates, uint layer, ivec3 offsets, uint level, const bool names_level) {
    const int own_level = int(min(level, uint(IMAGE_LEVELS - 1)));
    const ivec3 last = IMAGE_size(own_level) - 1;
    ivec3 wanted = clamp(ivec3(coordinates), ivec3(-64), last + 64) + offsets * int(!IMAGE_IS_LINEAR_MEMORY);
    wanted.z = choose(IMAGE_IS_VOLUME, wanted.z, int(min(layer, ~SIGN)));
    const ivec3 place = clamp(wanted, ivec3(0), last);
    const bool has_level = any(bvec2(IMAGE_IS_LINEAR_MEMORY, level < uint(IMAGE_LEVELS)));
    const bool is_kept = all(bvec2(has_level, any(bvec2(names_level, place == wanted))));
    return choose(bvec4(is_kept), IMAGE_unfiltered(IMAGE_texel(place, own_level)), uvec4(0));
}

uvec4 IMAGE_texel_or_border(ivec3 place, int level) {
    const bool is_border = all(bvec2(any(equal(IMAGE_MODES, uvec3(BORDER))), (place.x | place.y | place.z) < 0));
    return choose(bvec4(is_border), IMAGE_BORDER, IMAGE_texel(max(place, 0), level));
}

ivec3 IMAGE_axis(uvec3 coordinates, ivec3 offsets, ivec3 size, const int direction, const bool is_linear) {
    const int width = max(size.x, size.y);
    const int least_bits = 21 + int(all(bvec2(IMAGE_IS_VOLUME, size.z > 2300)));
    const int bits = choose(direction == 2, least_bits, choose(width > IMAGE_FINEST_FROM, 23, choose(width > 8192, 22, least_bits)));
    const ivec2 place =
        place_on_axis(coordinates[direction], size[direction], IMAGE_MODES[direction], bits, IMAGE_IS_NORMALISED, is_linear);
    return apply_address_mode(place + ivec2(offsets[direction], 0), size[direction], IMAGE_MODES[direction]);
}

// The level of detail, in 256ths.
int IMAGE_detail(uint level) {
    precise float scaled = clamp(unit_input(level), -64.0, 64.0) * 256.0;
    const int biased = int(scaled) + IMAGE_DETAIL.x;
    const int steep = (biased & ~255) + min((biased & 255) * IMAGE_DETAIL.y >> 2, 256);
    const int detail = clamp(max(min(steep, IMAGE_DETAIL.w), IMAGE_DETAIL.z), 0, (IMAGE_LEVELS - 1) * 256);
    return choose(IMAGE_BLENDS_LEVELS, detail, (detail + 128) & ~255);
}

// The unit filters a quad of texels at a time: one for each level and each slice of a volume.
uvec4 IMAGE_sample(uvec3 coordinates, uint layer, ivec3 offsets, uint level) {
    const int planes = IMAGE_IS_VOLUME && IMAGE_IS_LINEAR ? 2 : 1;
    const int quads = IMAGE_LEVELS > 1 && IMAGE_BLENDS_LEVELS ? 2 * planes : planes;
    const int detail = IMAGE_LEVELS > 1 ? IMAGE_detail(level) : 0;
    Blend blends[quads][IMAGE_CHANNELS];
    [[unroll]] for (int quad = 0; quad < quads; ++quad) {
        const int own_level = min((detail >> 8) + quad / planes, IMAGE_LEVELS - 1);
        const ivec3 size = IMAGE_size(own_level);
        const ivec3 x = IMAGE_axis(coordinates, offsets, size, 0, IMAGE_IS_LINEAR);
        const ivec3 y = IMAGE_axis(coordinates, offsets, size, 1, IMAGE_IS_LINEAR);
        ivec3 z = ivec3(min(layer, uint(size.z - 1)), 0, 0);
        if (IMAGE_IS_VOLUME) {
            z = IMAGE_axis(coordinates, offsets, size, 2, IMAGE_IS_LINEAR);
        }
        const int slice = z[quad % planes];
        const uvec4 first = IMAGE_texel_or_border(ivec3(x.x, y.x, slice), own_level);
        if (!IMAGE_IS_FILTERED) {
            return IMAGE_unfiltered(first);
        }
        const uvec4 second = IMAGE_texel_or_border(ivec3(x.y, y.x, slice), own_level);
        const uvec4 third = IMAGE_texel_or_border(ivec3(x.x, y.y, slice), own_level);
        const uvec4 fourth = IMAGE_texel_or_border(ivec3(x.y, y.y, slice), own_level);
        const int whole = choose(quad < planes, 256 - (detail & 255), detail & 255);
        const int far = (whole * z.z + 127) >> 8;
        const ivec4 weights = split_share(choose(quad % planes == 0, whole - far, far), x.z, y.z);
        [[unroll]] for (int channel = 0; channel < IMAGE_CHANNELS; ++channel) {
            const uvec4 values = uvec4(first[channel], second[channel], third[channel], fourth[channel]);
            blends[quad][channel] = IMAGE_weigh(values, weights);
        }
    }
    uvec4 result = uvec4(0);
    [[unroll]] for (int channel = 0; channel < IMAGE_CHANNELS; ++channel) {
        Blend total = blends[0][channel];
        [[unroll]] for (int quad = 1; quad < quads; ++quad) {
            total = add_blends(total, blends[quad][channel], blends[quad | 1][channel].exponent, IMAGE_HAS_FLOATS);
        }
        result[channel] = IMAGE_finish(total);
    }
    return result;
}

// Each result goes through the filter, as one corner with all the weight.
uvec4 IMAGE_gather(uvec3 coordinates, uint layer, ivec3 offsets, const int channel) {
    const ivec3 size = IMAGE_size(0);
    const ivec3 x = IMAGE_axis(coordinates, offsets, size, 0, true);
    const ivec3 y = IMAGE_axis(coordinates, offsets, size, 1, true);
    const ivec4 columns = x.xyyx;
    const ivec4 rows = y.yyxx;
    uvec4 result = uvec4(0);
    [[unroll]] for (int corner = 0; corner < 4; ++corner) {
        const uvec4 texel = IMAGE_texel_or_border(ivec3(columns[corner], rows[corner], min(layer, uint(size.z - 1))), 0);
        const Blend alone = IMAGE_weigh(uvec4(texel[channel]), ivec4(256, ABSENT, ABSENT, ABSENT));
        result[corner] = IMAGE_finish(alone);
    }
    return choose(bvec4(channel < IMAGE_CHANNELS), result, uvec4(0));
}

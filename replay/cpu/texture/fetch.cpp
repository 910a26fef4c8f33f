// Checks that an instruction suits its texture, and reads texels by integer coordinates.
#include "replay/cpu/lane_masks.h"
#include "replay/cpu/texture/fetch_frame.h"
#include "replay/cpu/texture/texel_loads.h"

namespace d4r::cpu::texture {
namespace {

// The sampler has no say. Beyond the image lie zeros, or its edge if the instruction names a level.
void read_level_by_index(const FetchOperands& operands, const ImageView& view, const Level& level, LaneMask lanes,
                         Results& results) {
    const Fetch& fetch = operands.fetch();
    const std::int32_t is_strict = all_if(fetch.level_choice != LevelChoice::given);
    const bool has_offsets = fetch.has_offsets && view.description->storage != ImageStorage::linear;
    std::array<PerLane<std::int32_t>, 3> places;
    PerLane<std::uint32_t> kept;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        kept[lane] = lane_word(lanes, lane);
    }
    for (unsigned direction = 0; direction < 3; ++direction) {
        const bool is_layer = direction == 2 && view.geometry != Geometry::volume;
        const std::uint32_t* given = operands.row(is_layer ? FetchSlot::layer : FetchSlot::coordinates + direction);
        const std::int32_t last = level.size[direction] - 1;
        PerLane<std::uint32_t> moved;
        if (is_layer) {
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                moved[lane] = std::min(given[lane], 0x7fffffffU);
            }
            given = moved.data();
        } else if (has_offsets && direction < coordinate_count(fetch.geometry)) {
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                moved[lane] = std::clamp<std::int32_t>(given[lane], -64, last + 64) + operands.offset(direction, lane);
            }
            given = moved.data();
        }
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const auto index = static_cast<std::int32_t>(given[lane]);
            places[direction][lane] = std::min(std::max(index, 0), last);
            kept[lane] &= ~(all_if(places[direction][lane] != index) & is_strict);
        }
    }
    Results words;
    load_texels(view, level, {places[0], places[1], places[2]}, words);
    for (unsigned channel = 0; channel < view.channels; ++channel) {
        PerLane<std::uint32_t> stored;
        PerLane<std::uint32_t> values;
        unpack_channel(view.encoding, words, channel, stored);
        convert_unfiltered(view.encoding_of(channel), channel, stored, values);
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            results[channel][lane] |= values[lane] & kept[lane];
        }
    }
}

void read_by_index(const FetchOperands& operands, const ImageView& view, LaneMask lanes, Results& results) {
    // Linear memory ignores the level, and in an array a level that is not there reads zeros.
    const std::uint32_t highest = view.description->storage == ImageStorage::linear ? 0 : view.level_count;
    const std::uint32_t* const given = operands.row(FetchSlot::level);
    PerLane<std::int32_t> details;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        details[lane] = std::min(given[lane], highest) * 256;
    }
    for_each_level(view, details, lanes, [&](unsigned level, LaneMask alike) {
        read_level_by_index(operands, view, view.levels[level], alike, results);
    });
}

}  // namespace

// Plain and layered images are alike to the unit, and a 1d array is a 2d array of one row unless it has layers. For
// any other pairing a GPU reads zeros.
bool can_fetch(const Fetch& fetch, const ImageView& view) {
    const Geometry given = fetch.geometry;
    if (view.description->storage == ImageStorage::linear) {
        return given == Geometry::line && fetch.integer_coordinates;
    }
    switch (view.geometry) {
        case Geometry::volume: return given == Geometry::volume;
        case Geometry::lines: return given == Geometry::lines || (given == Geometry::line && fetch.integer_coordinates);
        case Geometry::cube:
        case Geometry::cubes: return is_cube(given);
        default:
            return given == Geometry::plane || given == Geometry::planes ||
                   (given == Geometry::line && !fetch.integer_coordinates);
    }
}

void check_fetch(Warp& warp, const Operation& operation, const ImageView& view, LaneMask lanes) {
    const auto& fetch = operation.data<Fetch>();
    const auto fault = [&](std::string_view what) {
        warp.fault(operation, *Lanes(lanes), KernelFault::Kind::illegal_instruction, what);
    };
    if (!can_fetch(fetch, view)) {
        if (view.description->storage == ImageStorage::linear) {
            fault("a texture over linear memory needs tex.1d with an .s32 index");
        }
        if (fetch.geometry == view.geometry) {
            fault("tex.1d with an .s32 index needs linear memory, not an array");
        }
        fault_on_geometry(warp, operation, lanes, view, fetch.geometry);
    }
    if (fetch.level_choice == LevelChoice::from_gradients && view.description->sampler.max_anisotropy > 1) {
        fault("anisotropic filtering is not supported on cpu; use --backend cuda");
    }
}

Handler indexing_handler() {
    return vectorised<run_fetch<read_by_index>>();
}

}  // namespace d4r::cpu::texture

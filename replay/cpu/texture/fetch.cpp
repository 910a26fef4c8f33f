// Runs tex and tld4 in stages, each over all 32 lanes: choose levels, place the footprint, load it, filter it.
//
// Lanes that take no part hold arbitrary bits. They go through every stage too, and like any others they can only
// reach texels of the image.
#include "replay/cpu/texture/fetch.h"

#include "replay/cpu/lane_masks.h"
#include "replay/cpu/texture/cube.h"
#include "replay/cpu/texture/level_of_detail.h"
#include "replay/cpu/texture/texel_loads.h"

namespace d4r::cpu::texture {
namespace {

constexpr std::int32_t exact_whole = whole_weight * whole_weight;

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

// At a cube's corner only three texels meet. The fourth one's weight goes to them, what is left to the one opposite.
void share_out_corner(CornerWeights& weights, unsigned corner, unsigned lane) {
    const std::int32_t weight = weights[corner][lane];
    if (weight == absent) {
        return;
    }
    const std::int32_t third = (weight + 1) / 3;
    for (const unsigned step : {1, 2, 3}) {
        std::int32_t& other = weights[corner ^ step][lane];
        other = std::max(other, 0) + (step == 3 ? weight - 2 * third : third);
    }
    weights[corner][lane] = absent;
}

// One instruction's reading of one texture.
class Reading {
public:
    Reading(Warp& warp, const Operation& operation, const ImageView& view)
        : warp_(warp),
          operation_(operation),
          fetch_(operation.data<Fetch>()),
          view_(view),
          sampler_(view.description->sampler) {}

    // Sets the results of these lanes, which must be 0 before.
    void run(LaneMask lanes, Results& results) {
        prepare();
        // Lanes nearly always agree on a level, so each level that they take gets a pass of its own.
        while (lanes != 0) {
            const std::int32_t level = details_[*Lanes(lanes)] >> 8;
            LaneMask alike = 0;
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                alike |= static_cast<LaneMask>(details_[lane] >> 8 == level) << lane;
            }
            if (static_cast<std::uint32_t>(level) < view_.level_count) {
                read_level(level, lanes & alike, results);
            }
            lanes &= ~alike;
        }
    }

private:
    const std::uint32_t* operand(unsigned slot) const { return warp_.row(operation_.slots[slot]); }

    std::array<float, 3> floats_in(unsigned slot, unsigned lane) const {
        return std::bit_cast<std::array<float, 3>>(
            std::array{operand(slot)[lane], operand(slot + 1)[lane], operand(slot + 2)[lane]});
    }

    // Reads of linear memory ignore levels and offsets.
    bool is_buffer() const { return view_.description->storage == ImageStorage::linear; }

    // The instruction has room for 4 bits of each offset, or 6 when it gathers. ptxas does not mask a lone offset, so
    // its next bits move the row.
    std::int32_t offset(unsigned direction, unsigned lane) const {
        const int unused = fetch_.gathers ? 26 : 28;
        const std::uint32_t given = direction == 1 && coordinate_count(fetch_.geometry) == 1
                                        ? operand(FetchSlot::offsets)[lane] >> 4
                                        : operand(FetchSlot::offsets + direction)[lane];
        return static_cast<std::int32_t>(given << unused) >> unused;
    }

    void prepare() {
        const bool cube = is_cube(view_.geometry);
        linear_ = !fetch_.integer_coordinates && (fetch_.gathers || sampler_.filter == FilterMode::linear);
        seamless_ = cube && (sampler_.flags & Sampler::seamless_cubemap) != 0;
        // Without the flag, wrapping and mirroring become clamping. Mip levels take normalised coordinates even so.
        const bool repeats = cube || (sampler_.flags & Sampler::normalized_coordinates) != 0;
        normalised_ = repeats || view_.description->shape.mip_levels > 1;
        for (unsigned direction = 0; direction < 3; ++direction) {
            coordinates_[direction] = operand(FetchSlot::coordinates + direction);
            const AddressMode mode = sampler_.address_modes[direction];
            modes_[direction] = seamless_ || (!repeats && mode != AddressMode::border) ? AddressMode::clamp : mode;
        }
        if (fetch_.integer_coordinates) {
            // The sampler has no say: beyond the image lie zeros, or its edge if the instruction names a level.
            const bool clamps = fetch_.level_choice == LevelChoice::given;
            modes_.fill(clamps ? AddressMode::clamp : AddressMode::border);
            border_ = clamps ? nullptr : &border_texel_;
        } else if (std::find(modes_.begin(), modes_.end(), AddressMode::border) != modes_.end()) {
            border_texel_ = border_texel(view_);
            border_ = &border_texel_;
        }
        choose_layers();
        if (cube) {
            project_onto_cube();
        }
        details_.fill(0);
        if (fetch_.integer_coordinates ? fetch_.level_choice == LevelChoice::given && !is_buffer()
                                       : view_.level_count > 1 && !fetch_.gathers) {
            choose_levels();
        }
    }

    void choose_layers() {
        const std::uint32_t slices_in_layer = is_cube(view_.geometry) ? 6 : 1;
        const std::uint32_t last = view_.levels[0].size[2] / slices_in_layer - 1;
        const std::uint32_t* const layers = operand(FetchSlot::layer);
        const std::uint32_t beyond =
            fetch_.integer_coordinates && border_ != nullptr ? border_index : last * slices_in_layer;
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            slices_[lane] = layers[lane] > last ? beyond : layers[lane] * slices_in_layer;
        }
    }

    [[gnu::noinline]] void project_onto_cube() {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const FacePoint point =
                point_on_cube(scaled_direction(floats_in(FetchSlot::coordinates, lane), fetch_.exact));
            slices_[lane] += point.face;
            face_coordinates_[0][lane] = point.coordinates[0];
            face_coordinates_[1][lane] = point.coordinates[1];
        }
        coordinates_ = {face_coordinates_[0].data(), face_coordinates_[1].data(), nullptr};
    }

    Gradients gradients_in(unsigned lane) const {
        return {floats_in(FetchSlot::coordinates, lane),
                {floats_in(FetchSlot::gradients, lane), floats_in(FetchSlot::gradients + 3, lane)}};
    }

    [[gnu::noinline]] void choose_levels() {
        // ptxas asks for the base level as level -32.
        constexpr std::int32_t base_detail = -32 * 256;
        const std::uint32_t* const given = operand(FetchSlot::level);
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            if (fetch_.integer_coordinates) {
                details_[lane] = std::min(given[lane], ImageView::most_levels) * 256;
            } else if (fetch_.level_choice == LevelChoice::from_gradients) {
                details_[lane] = sampled_detail(view_, gradient_detail(view_, gradients_in(lane), fetch_.exact));
            } else {
                const bool is_given = fetch_.level_choice == LevelChoice::given;
                details_[lane] = sampled_detail(view_, is_given ? given_detail(given[lane]) : base_detail);
            }
            between_levels_ |= (details_[lane] & 255) != 0;
        }
    }

    void read_level(unsigned level, LaneMask lanes, Results& results) {
        quad_count_ = 0;
        const unsigned level_count = between_levels_ && level + 1 < view_.level_count ? 2 : 1;
        for (unsigned step = 0; step < level_count; ++step) {
            PerLane<std::int32_t> shares;
            D4R_EACH_LANE
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                const std::int32_t fraction = details_[lane] & 255;
                shares[lane] = step == 0 ? whole_weight - fraction : fraction == 0 ? absent : fraction;
            }
            load_footprint(view_.levels[level + step], shares);
        }
        for (unsigned index = 0; index < 4; ++index) {
            const unsigned channel = fetch_.gathers ? fetch_.gathered_channel : index;
            if (channel >= view_.channels) {
                break;
            }
            if (fetch_.gathers) {
                weigh_gathered(index);
            }
            PerLane<std::uint32_t> values;
            filter(channel, values);
            D4R_EACH_LANE
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                results[index][lane] |= values[lane] & lane_word(lanes, lane);
            }
        }
    }

    bool is_filtered() const {
        return linear_ || (!fetch_.integer_coordinates && view_.description->shape.mip_levels != 0 &&
                           sampler_.mip_filter == FilterMode::linear);
    }

    void filter(unsigned channel, PerLane<std::uint32_t>& values) const {
        const Encoding encoding = view_.encoding_of(channel);
        const Quads quads(quads_.data(), quad_count_);
        if (!is_filtered()) {
            convert_unfiltered(encoding, channel, quads[0].channels[channel][0], values);
        } else if (fetch_.exact) {
            blend_exactly(encoding, quads, channel, values);
        } else {
            blend(encoding, quads, channel, values);
        }
    }

    void place(const Level& level, unsigned direction, Axis& axis) const {
        const bool is_unused = direction == 1 && view_.geometry == Geometry::lines;
        const AxisRule rule{level.size[direction], is_unused ? AddressMode::clamp : modes_[direction],
                            normalised_ ? coordinate_bits(view_, level, direction) : 0, linear_};
        if (fetch_.integer_coordinates) {
            D4R_EACH_LANE
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                axis.indices[0][lane] = std::clamp<std::int32_t>(coordinates_[direction][lane], -64, rule.size + 64);
                axis.fraction[lane] = 0;
            }
        } else {
            place_on_axis(rule, coordinates_[direction], axis);
        }
        if (fetch_.has_offsets && !is_buffer()) {
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                axis.indices[0][lane] += offset(direction, lane);
            }
        }
        if (!seamless_ || !linear_) {
            apply_address_mode(rule, axis);
        }
    }

    // Adds the one or two quads that a level gives.
    void load_footprint(const Level& level, const PerLane<std::int32_t>& shares) {
        const bool is_volume = view_.geometry == Geometry::volume;
        std::array<Axis, 3> axes;
        axes[2].fraction.fill(0);
        for (unsigned direction = 0; direction < (is_volume ? 3 : 2); ++direction) {
            place(level, direction, axes[direction]);
        }
        const auto& [x, y, z] = axes;
        for (unsigned plane = 0; plane < (is_volume && linear_ ? 2 : 1); ++plane) {
            Quad& quad = quads_[quad_count_++];
            if (is_filtered() && !fetch_.gathers) {
                weigh(shares, axes, plane, quad);
            }
            if (seamless_ && linear_) {
                load_across_faces(level, x, y, quad);
                continue;
            }
            for (unsigned corner = 0; corner < (is_filtered() ? 4 : 1); ++corner) {
                const TexelPlaces places{x.indices[corner & 1], y.indices[corner >> 1],
                                         is_volume ? z.indices[plane] : slices_};
                load_corner(view_, level, places, border_, corner, quad);
            }
        }
    }

    // A level's share is split along z before x and y.
    void weigh(const PerLane<std::int32_t>& level_shares, const std::array<Axis, 3>& axes, unsigned plane,
               Quad& quad) const {
        const PerLane<std::int32_t>& fractions = axes[2].fraction;
        PerLane<std::int32_t> shares;
        if (fetch_.exact) {
            shares.fill(exact_whole);
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                quad.exact_share[lane] =
                    level_shares[lane] * (plane == 0 ? whole_weight - fractions[lane] : fractions[lane]);
            }
        } else {
            D4R_EACH_LANE
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                const std::int32_t whole = level_shares[lane];
                const std::int32_t far = part_tie_down(whole, fractions[lane]);
                const std::int32_t share = plane == 0 ? whole - far : fractions[lane] == 0 ? absent : far;
                shares[lane] = whole == absent ? absent : share;
            }
        }
        split_share(shares, axes[0], axes[1], quad.weights);
    }

    // Each result of a gather goes through the filter, as one corner with all the weight.
    void weigh_gathered(unsigned result) {
        constexpr unsigned corners[] = {2, 3, 1, 0};
        Quad& quad = quads_[0];
        quad.exact_share.fill(exact_whole);
        for (PerLane<std::int32_t>& weights : quad.weights) {
            weights.fill(absent);
        }
        quad.weights[corners[result]].fill(fetch_.exact ? exact_whole : whole_weight);
        for (const unsigned lane : Lanes(at_cube_corner_[corners[result]])) {
            share_out_corner(quad.weights, corners[result], lane);
        }
    }

    [[gnu::noinline]] void load_across_faces(const Level& level, const Axis& x, const Axis& y, Quad& quad) {
        const std::int32_t size = level.size[0];
        at_cube_corner_ = {};
        for (unsigned corner = 0; corner < 4; ++corner) {
            std::array<PerLane<std::int32_t>, 3> places;
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                FaceTexel texel{slices_[lane] % 6, x.indices[0][lane] + static_cast<std::int32_t>(corner & 1),
                                y.indices[0][lane] + static_cast<std::int32_t>(corner >> 1)};
                const bool x_outside = texel.x < 0 || texel.x >= size;
                const bool y_outside = texel.y < 0 || texel.y >= size;
                if (x_outside && y_outside) {
                    at_cube_corner_[corner] |= LaneMask{1} << lane;
                    texel = {texel.face, 0, 0};
                    if (!fetch_.gathers) {
                        share_out_corner(quad.weights, corner, lane);
                    }
                } else if (x_outside || y_outside) {
                    texel = across_edge(texel, size);
                }
                places[0][lane] = texel.x;
                places[1][lane] = texel.y;
                places[2][lane] = slices_[lane] / 6 * 6 + texel.face;
            }
            load_corner(view_, level, {places[0], places[1], places[2]}, nullptr, corner, quad);
        }
    }

    Warp& warp_;
    const Operation& operation_;
    const Fetch& fetch_;
    const ImageView& view_;
    const Sampler& sampler_;

    bool linear_ = false;
    bool seamless_ = false;
    bool normalised_ = false;
    bool between_levels_ = false;
    std::array<AddressMode, 3> modes_{};
    std::array<std::uint32_t, 4> border_texel_{};
    const std::array<std::uint32_t, 4>* border_ = nullptr;

    std::array<const std::uint32_t*, 3> coordinates_{};
    std::array<PerLane<std::uint32_t>, 2> face_coordinates_;
    PerLane<std::int32_t> slices_;
    PerLane<std::int32_t> details_;
    std::array<LaneMask, 4> at_cube_corner_{};
    std::array<Quad, 4> quads_;
    unsigned quad_count_ = 0;
};

[[gnu::noinline]] void check_fetch(Warp& warp, const Operation& operation, const ImageView& view, LaneMask lanes) {
    const Fetch& fetch = operation.data<Fetch>();
    if (!can_fetch(fetch, view)) {
        fault_on_geometry(warp, operation, lanes, view, fetch.geometry);
    }
    if (fetch.level_choice == LevelChoice::from_gradients && view.description->sampler.max_anisotropy > 1) {
        warp.fault(operation, *Lanes(lanes), KernelFault::Kind::illegal_instruction,
                   "anisotropic filtering is not supported on cpu; use --backend cuda");
    }
}

void run_fetch(Warp& warp, const Operation& operation) {
    Results results{};
    for_each_image(warp, operation, operation.slots[FetchSlot::handle], ObjectKind::texture,
                   [&](const ImageView& view, LaneMask lanes) {
                       check_fetch(warp, operation, view, lanes);
                       Reading(warp, operation, view).run(lanes, results);
                   });
    for (unsigned index = 0; index < 4; ++index) {
        std::memcpy(warp.row(operation.slots[FetchSlot::results + index]), results[index].data(), row_bytes);
    }
}

}  // namespace

Handler fetch_handler() {
    return vectorised<run_fetch>();
}

}  // namespace d4r::cpu::texture

// Reads through a sampler in stages, each over all 32 lanes: choose levels, place the footprint, load it, filter it.
//
// Lanes that take no part hold arbitrary bits. They go through every stage too, and like any others they can only
// reach texels of the image.
#include "replay/cpu/lane_masks.h"
#include "replay/cpu/texture/cube.h"
#include "replay/cpu/texture/fetch_frame.h"
#include "replay/cpu/texture/level_of_detail.h"
#include "replay/cpu/texture/texel_loads.h"

namespace d4r::cpu::texture {
namespace {

constexpr std::int32_t exact_whole = whole_weight * whole_weight;

// At a cube's corner only three texels meet. The fourth one's weight goes to them, what is left to the one opposite.
// All three then take part, even if it had none.
void share_out_corner(CornerWeights& weights, unsigned corner, unsigned lane) {
    const std::int32_t weight = std::max(weights[corner][lane], 0);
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
    Reading(const FetchOperands& operands, const ImageView& view)
        : operands_(operands), fetch_(operands.fetch()), view_(view), sampler_(view.description->sampler) {}

    // Sets the results of these lanes, which must be 0 before.
    void run(LaneMask lanes, Results& results) {
        prepare();
        for_each_level(view_, details_, lanes,
                       [&](unsigned level, LaneMask alike) { read_level(level, alike, results); });
    }

private:
    void prepare() {
        const bool cube = is_cube(view_.geometry);
        linear_ = fetch_.gathers || sampler_.filter == FilterMode::linear;
        seamless_ = cube && (sampler_.flags & Sampler::seamless_cubemap) != 0;
        // Without the flag, wrapping and mirroring become clamping. Mip levels take normalised coordinates even so.
        const bool repeats = cube || (sampler_.flags & Sampler::normalized_coordinates) != 0;
        normalised_ = repeats || view_.description->shape.mip_levels > 1;
        for (unsigned direction = 0; direction < 3; ++direction) {
            coordinates_[direction] = operands_.row(FetchSlot::coordinates + direction);
            const AddressMode mode = sampler_.address_modes[direction];
            modes_[direction] = seamless_ || (!repeats && mode != AddressMode::border) ? AddressMode::clamp : mode;
        }
        if (std::find(modes_.begin(), modes_.end(), AddressMode::border) != modes_.end()) {
            border_texel_ = border_texel(view_);
            border_ = &border_texel_;
        }
        choose_layers();
        if (cube) {
            project_onto_cube();
        }
        details_.fill(0);
        if (view_.level_count > 1 && !fetch_.gathers) {
            choose_levels();
        }
    }

    void choose_layers() {
        const std::uint32_t slices_in_layer = is_cube(view_.geometry) ? 6 : 1;
        const std::uint32_t last = view_.levels[0].size[2] / slices_in_layer - 1;
        const std::uint32_t* const layers = operands_.row(FetchSlot::layer);
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            slices_[lane] = std::min(layers[lane], last) * slices_in_layer;
        }
    }

    [[gnu::noinline]] void project_onto_cube() {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const FacePoint point =
                point_on_cube(scaled_direction(operands_.floats(FetchSlot::coordinates, lane), fetch_.exact));
            slices_[lane] += point.face;
            face_coordinates_[0][lane] = point.coordinates[0];
            face_coordinates_[1][lane] = point.coordinates[1];
        }
        coordinates_ = {face_coordinates_[0].data(), face_coordinates_[1].data(), nullptr};
    }

    Gradients gradients_in(unsigned lane) const {
        return {operands_.floats(FetchSlot::coordinates, lane),
                {operands_.floats(FetchSlot::gradients, lane), operands_.floats(FetchSlot::gradients + 3, lane)}};
    }

    [[gnu::noinline]] void choose_levels() {
        // ptxas asks for the base level as level -32.
        constexpr std::int32_t base_detail = -32 * 256;
        const std::uint32_t* const given = operands_.row(FetchSlot::level);
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            if (fetch_.level_choice == LevelChoice::from_gradients) {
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

    // A point sampler goes through the filter too, if it could blend levels or is anisotropic.
    bool is_filtered() const {
        const bool has_levels = view_.description->shape.mip_levels != 0;
        const bool is_anisotropic = sampler_.max_anisotropy > 1 && view_.geometry != Geometry::volume;
        return linear_ || (has_levels && sampler_.mip_filter == FilterMode::linear) || is_anisotropic;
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
        place_on_axis(rule, coordinates_[direction], axis);
        if (fetch_.has_offsets) {
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                axis.indices[0][lane] += operands_.offset(direction, lane);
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
                    if (!fetch_.gathers && quad.weights[0][lane] != absent) {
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

    const FetchOperands& operands_;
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

void read_by_position(const FetchOperands& operands, const ImageView& view, LaneMask lanes, Results& results) {
    Reading(operands, view).run(lanes, results);
}

}  // namespace

Handler sampling_handler() {
    return vectorised<run_fetch<read_by_position>>();
}

}  // namespace d4r::cpu::texture

// Pairs by names and places, and tries neighbouring frames on a few samples.
#include "compare/sources/pairing.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/packed_formats.h"

namespace d4r::compare {
namespace {

using Positions = std::vector<std::size_t>;

bool is_one_series(const Source& source) {
    return source.archive() == nullptr && std::ranges::all_of(source.launches, [&source](const ListedLaunch& launch) {
               return launch.kernel == source.launches.front().kernel;
           });
}

// The partner of each launch of one kernel in one frame. A recording of some launches only keeps their numbers, which
// then say more than their order does.
void pair_group(const Source& reference, const Source& other, const Positions& own, const Positions& others,
                std::map<std::size_t, std::size_t>& partners) {
    std::map<std::uint64_t, std::size_t> by_index;
    for (const std::size_t position : others) {
        by_index.emplace(other.launches[position].index, position);
    }
    std::map<std::size_t, std::size_t> by_number;
    for (const std::size_t position : own) {
        if (const auto found = by_index.extract(reference.launches[position].index)) {
            by_number.emplace(position, found.mapped());
        }
    }
    const std::size_t common = std::min(own.size(), others.size());
    for (std::size_t occurrence = 0; occurrence < common && by_number.size() != common; ++occurrence) {
        partners.emplace(own[occurrence], others[occurrence]);
    }
    if (by_number.size() == common) {
        partners.merge(by_number);
    }
}

std::pair<std::int64_t, std::int64_t> frame_span(const Source& source, std::int64_t shift) {
    if (source.launches.empty()) {
        return {};
    }
    const auto [first, last] = std::ranges::minmax_element(source.launches, {}, &ListedLaunch::frame);
    return {static_cast<std::int64_t>(first->frame - shift), static_cast<std::int64_t>(last->frame - shift)};
}

std::map<std::string, const LoadedResource*> by_route(const LoadedLaunch& launch) {
    std::map<ResourceId, std::string> routes;
    std::map<std::string, const LoadedResource*> resources;
    for (const LoadedResource& loaded : launch.resources) {
        const ResourceUse& use = loaded.use;
        // Hashed, since a linked list would make routes as long as itself.
        const std::string route =
            use.route == Route::module ? "global " + loaded.resource.name
            : use.route == Route::memory
                ? text("{:x}+{}", checksum_of(bytes_of(routes[use.route_holder]), 0), use.route_offset)
                : text("argument {}", use.route_offset);
        std::string& key = routes[use.resource] = route;
        for (int again = 2; !resources.emplace(key, &loaded).second; ++again) {
            key = text("{} #{}", route, again);
        }
    }
    return resources;
}

// How far apart two launches' results are: the squared error of their images, or with none, the bytes that differ.
double distance_between(const LoadedLaunch& reference, const LoadedLaunch& other, WorkerPool& workers) {
    std::optional<double> images;
    std::optional<double> buffers;
    for (const auto [own, partner] : pair_resources(reference, other)) {
        if (own == nullptr || partner == nullptr || !own->after || !partner->after || !are_alike(*own, *partner) ||
            (own->before && own->use.before == own->use.after)) {
            continue;
        }
        const State& expected = *own->after;
        const Difference difference =
            compare_states({expected, expected, expected, *partner->after}, own->resource, {}, false, workers);
        if (own->resource.kind != ResourceKind::array) {
            buffers = buffers.value_or(0) + static_cast<double>(difference.differing_bytes);
            continue;
        }
        for (const ChannelErrors& errors : difference.channels) {
            images = images.value_or(0) + (difference.non_finite_mismatches == 0 ? errors.squared : INFINITY);
        }
    }
    return images.value_or(buffers.value_or(INFINITY));
}

// The last launch that differs in each frame, since that is nearest to the picture. Pairs and results share places.
std::vector<LaunchPair> samples_of(const Pairing& pairing, const Report& report) {
    std::map<std::uint64_t, LaunchPair> by_frame;
    for (std::size_t place = 0; place < pairing.pairs.size(); ++place) {
        if (const LaunchResult& launch = report.launches[place];
            launch.was_compared() && launch.verdict != LaunchVerdict::identical) {
            by_frame[launch.frame] = pairing.pairs[place];
        }
    }
    constexpr std::size_t most_samples = 4;
    std::vector<LaunchPair> samples;
    std::size_t place = 0;
    for (const auto& [frame, pair] : by_frame) {
        if (place++ * most_samples / by_frame.size() == samples.size()) {
            samples.push_back(pair);
        }
    }
    return samples;
}

}  // namespace

Pairing pair_launches(const Source& reference, const Source& other, const Selection& selection,
                      std::int64_t frame_offset) {
    const bool ignores_names = is_one_series(reference) && is_one_series(other);
    const std::array sources = {&reference, &other};
    const std::array<std::int64_t, 2> shifts = {0, frame_offset};
    const auto frame_of = [&](std::size_t side, std::size_t position) {
        return static_cast<std::int64_t>(sources[side]->launches[position].frame - shifts[side]);
    };
    std::map<std::pair<std::int64_t, std::string_view>, std::array<Positions, 2>> groups;
    for (std::size_t side = 0; side < sources.size(); ++side) {
        for (std::size_t position = 0; position < sources[side]->launches.size(); ++position) {
            const std::string_view kernel = sources[side]->launches[position].kernel;
            groups[{frame_of(side, position), ignores_names ? "" : kernel}][side].push_back(position);
        }
    }
    std::map<std::size_t, std::size_t> partners;
    for (const auto& [key, group] : groups) {
        pair_group(reference, other, group[0], group[1], partners);
    }
    std::set<std::size_t> taken;
    for (const auto& [own, partner] : partners) {
        taken.insert(partner);
    }

    const std::array spans = {frame_span(reference, 0), frame_span(other, frame_offset)};
    const auto is_shifted_out = [&](std::size_t side, std::int64_t frame) {
        const auto [first, last] = spans[side];
        const auto [far_first, far_last] = spans[1 - side];
        const bool loses_its_end = (side == 0) == (frame_offset > 0);
        return loses_its_end ? frame > far_last && last - frame < std::abs(frame_offset)
                             : frame < far_first && frame - first < std::abs(frame_offset);
    };
    Pairing pairing;
    std::map<std::string_view, bool> kernel_matches;
    for (std::size_t side = 0; side < sources.size(); ++side) {
        for (std::size_t position = 0; position < sources[side]->launches.size(); ++position) {
            const ListedLaunch& launch = sources[side]->launches[position];
            const std::int64_t frame = frame_of(side, position);
            const auto [match, is_new] = kernel_matches.try_emplace(launch.kernel);
            match->second = is_new ? selection.kernel.matches(launch.kernel) : match->second;
            if (!match->second || !selection.frames.contains(std::max<std::int64_t>(frame, 1)) ||
                !selection.launches.contains(std::max<std::uint64_t>(launch.index, 1)) ||
                (side == 1 && taken.contains(position))) {
                continue;
            }
            if (side == 0 && partners.contains(position)) {
                pairing.pairs.push_back({position, partners.at(position)});
            } else if (is_shifted_out(side, frame)) {
                ++pairing.shifted_out;
            } else {
                pairing.unpaired.push_back({side == 0, launch.index, launch.frame, launch.kernel});
            }
        }
    }
    return pairing;
}

std::vector<ResourcePair> pair_resources(const LoadedLaunch& reference, const LoadedLaunch& other) {
    std::vector<ResourcePair> pairs(reference.resources.size());
    std::map<std::string, const LoadedResource*> others = by_route(other);
    for (const auto& [route, own] : by_route(reference)) {
        const auto partner = others.extract(route);
        pairs[own - reference.resources.data()] = {own, partner ? partner.mapped() : nullptr};
    }
    for (const auto& [route, alone] : others) {
        pairs.push_back({nullptr, alone});
    }
    return pairs;
}

bool are_alike(const LoadedResource& reference, const LoadedResource& other) {
    const Resource& own = reference.resource;
    const bool is_image = own.kind == ResourceKind::array;
    const bool are_arrays = !reference.array_type.empty() && !other.array_type.empty();
    if (own.size != other.resource.size || is_image != (other.resource.kind == ResourceKind::array) ||
        (are_arrays && (reference.array_type != other.array_type || reference.array_extents != other.array_extents))) {
        return false;
    }
    // Textures read plain unsigned channels as normalised ones, and files do not tell the two apart.
    const auto layout = [](const ImageShape& shape) {
        const ChannelKind kind = shape.texel.kind();
        return std::tuple(shape.width, shape.extent(0).height, shape.extent(0).slices, shape.level_count(),
                          shape.texel.channels, shape.texel.channel_bits(),
                          is_packed(shape.texel) ? shape.texel.name() : "",
                          kind == ChannelKind::unorm ? ChannelKind::unsigned_integer : kind);
    };
    return !is_image || layout(own.shape) == layout(other.resource.shape);
}

std::optional<std::int64_t> find_better_offset(const Source& reference, const Source& other, const Pairing& pairing,
                                               const Report& report, WorkerPool& workers) {
    if (pairing.pairs.empty()) {
        const std::int64_t offset = frame_span(other, 0).first - frame_span(reference, 0).first;
        const bool helps = !pairing.unpaired.empty() && offset != report.frame_offset &&
                           !pair_launches(reference, other, {}, offset).pairs.empty();
        return helps ? std::optional(offset) : std::nullopt;
    }
    const std::vector<LaunchPair> samples = samples_of(pairing, report);
    std::map<std::size_t, double> present;
    std::optional<std::int64_t> best;
    double best_share = 1.0 / 4;  // 6 dB
    for (const std::int64_t step : {1, -1, 2, -2}) {
        const Pairing shifted =
            samples.empty() ? Pairing{} : pair_launches(reference, other, {}, report.frame_offset + step);
        // A late side often shows its first frame twice, so not every sample has to be closer.
        double sum = 0;
        double present_sum = 0;
        int votes = 0;
        for (const LaunchPair& sample : samples) {
            const auto moved = std::ranges::find(shifted.pairs, sample.reference, &LaunchPair::reference);
            if (moved == shifted.pairs.end()) {
                continue;
            }
            const LoadedLaunch own = reference.load(sample.reference);
            if (!present.contains(sample.reference)) {
                present[sample.reference] = distance_between(own, other.load(sample.other), workers);
            }
            const double distance = distance_between(own, other.load(moved->other), workers);
            sum += distance;
            present_sum += present[sample.reference];
            votes += distance < present[sample.reference] ? 1 : -1;
        }
        if (votes >= 0 && sum < best_share * present_sum) {
            best_share = sum / present_sum;
            best = report.frame_offset + step;
        }
    }
    return best;
}

}  // namespace d4r::compare

// Judges each pair of launches. What has one id on both sides is checked as it is stored, and not expanded.
#include "compare/sources/comparison.h"

#include <algorithm>
#include <unordered_set>

#include "compare/sources/pairing.h"
#include "formats/names.h"
#include "formats/output/wording.h"
#include "formats/texels.h"

namespace d4r::compare {
namespace {

std::string layout_text(const LoadedResource& loaded) {
    const Resource& resource = loaded.resource;
    return !loaded.array_type.empty()             ? text("{}[{}]", loaded.array_type, loaded.array_extents)
           : resource.kind == ResourceKind::array ? resource.shape.name()
                                                  : counted(resource.size, "byte");
}

// Pictures of one size in two formats, such as an EXR of floats and a dump of halves.
bool differ_in_format_alone(const LoadedResource& one, const LoadedResource& other) {
    const auto layout = [](const Resource& resource) {
        const ImageShape& shape = resource.shape;
        return std::tuple(resource.kind, shape.width, shape.height, shape.depth, shape.level_count(),
                          shape.texel.channels);
    };
    const auto fits_floats = [](const TexelFormat& texel) {
        return texel.format != ChannelFormat::unsigned32 && texel.format != ChannelFormat::signed32;
    };
    const bool are_arrays = !one.array_type.empty() && !other.array_type.empty();
    return one.resource.kind == ResourceKind::array && (!are_arrays || one.array_extents == other.array_extents) &&
           layout(one.resource) == layout(other.resource) && fits_floats(one.resource.shape.texel) &&
           fits_floats(other.resource.shape.texel);
}

LoadedResource as_floats(LoadedResource loaded) {
    TexelFormat& texel = loaded.resource.shape.texel;
    std::vector<float> values(loaded.resource.size / texel.texel_bytes() * texel.channels);
    decode_texels(texel, loaded.after->read(), values);
    texel.format = ChannelFormat::float32;
    loaded.after = std::make_shared<HeldState>(copy_of(std::as_bytes(std::span(values))));
    loaded.resource.size = loaded.after->size();
    return loaded;
}

void add_message(LaunchResult& result, const std::string& line) {
    result.message += (result.message.empty() ? "" : "\n") + line;
}

class Comparison {
public:
    Comparison(const Source& reference, const Source& other, const ComparisonOptions& options, Report& report)
        : reference_(reference), other_(other), options_(options), report_(report), workers_(options.threads) {}

    void run() {
        options_.gates.require_kernels([this](const KernelPattern& kernel) {
            return std::ranges::any_of(reference_.launches,
                                       [&kernel](const ListedLaunch& launch) { return kernel.matches(launch.kernel); });
        });
        const Pairing pairing = pair_launches(reference_, other_, options_.selection, options_.frame_offset);
        report_.unpaired = pairing.unpaired;
        if (pairing.shifted_out != 0) {
            report_.warnings.push_back(text("The frame offset leaves out {} at the ends.",
                                            counted(pairing.shifted_out, "launch", "launches")));
        }
        for (const LaunchPair& pair : pairing.pairs) {
            if (options_.progress) {
                options_.progress(report_.launches.size(), pairing.pairs.size());
            }
            report_.launches.push_back(result_of(pair));
        }
        if (judge(report_).verdict != RunVerdict::pass) {
            look_for_lateness(pairing);
        }
    }

private:
    void look_for_lateness(const Pairing& pairing) {
        try {
            report_.better_frame_offset = find_better_offset(reference_, other_, pairing, report_, workers_);
        } catch (const Error&) {
            // It is only a hint, and the run has failed already.
            return;
        }
        if (const std::optional<std::int64_t> offset = report_.better_frame_offset) {
            const std::string lag =
                *offset == 0 ? "neither late nor early"
                             : text("{} {}", counted(std::abs(*offset), "frame"), *offset > 0 ? "late" : "early");
            report_.warnings.push_back(
                text("{} seems to be {}; --frame-offset {} pairs the frames that are most alike.", other_.name, lag,
                     *offset));
        }
    }

    static LoadedLaunch load_from(const Source& source, std::size_t position) {
        try {
            return source.load(position);
        } catch (const Error& error) {
            fail("{}{}", source.archive() == nullptr ? "" : source.name + ": ", error.what());
        }
    }

    LaunchResult result_of(const LaunchPair& pair) {
        const ListedLaunch& listed = reference_.launches[pair.reference];
        LaunchResult result{listed.index, listed.frame, listed.kernel, "none", LaunchVerdict::identical};
        result.other_index = other_.launches[pair.other].index;
        result.other_frame = other_.launches[pair.other].frame;
        result.tolerance = options_.gates.limits_of(listed.kernel).value_or(options_.gates.limits());
        try {
            const LoadedLaunch own = load_from(reference_, pair.reference);
            const LoadedLaunch partner = load_from(other_, pair.other);
            for (const auto& [source, launch] : {std::pair(&reference_, &own), std::pair(&other_, &partner)}) {
                for (const Flaw& flaw : launch->flaws) {
                    result.flaws.push_back({flaw.kind, text("in {}: {}", source->name, flaw.reason)});
                }
            }
            if (!result.flaws.empty() && !options_.gates.allow_flawed) {
                result.verdict = LaunchVerdict::skipped;
                result.message = "it is flawed; --allow-flawed compares what there is of it";
            } else {
                compare_resources(own, partner, result);
            }
        } catch (const Error& error) {
            result.verdict = LaunchVerdict::error;
            result.message = error.what();
            result.resources.clear();
        }
        return result;
    }

    void compare_resources(const LoadedLaunch& reference, const LoadedLaunch& other, LaunchResult& result) {
        counted_bytes_ = 0;
        bool has_output = false;
        for (const auto [own, partner] : pair_resources(reference, other)) {
            const bool is_own = own != nullptr && (own->after || partner == nullptr || !partner->after);
            const LoadedResource& known = is_own ? *own : *partner;
            const std::string title = text("resource {} ({}{})", raw(known.resource.id), description_of(known.resource),
                                           other_.archive() == nullptr ? "" : ", from " + route_text(known.use));
            const bool may_be_output = !known.before || known.use.before != known.use.after;
            has_output = has_output || may_be_output;
            const bool is_alone = own == nullptr || partner == nullptr;
            // A file that is cut short is a size that does not match, however flawed the launch may be.
            if (is_alone || (own->after == nullptr) != (partner->after == nullptr)) {
                const std::string line = text("{} {} only in {}", title, is_alone ? "is" : "has a result",
                                              is_own ? reference_.name : other_.name);
                if (may_be_output && !options_.gates.allow_unpaired) {
                    add_message(result, line + "; --allow-unpaired leaves it out");
                    result.verdict = LaunchVerdict::different;
                } else {
                    result.ignored.push_back(line);
                }
            } else if (!own->after) {
                result.ignored.push_back(title + ", which has no result");
            } else if (are_alike(*own, *partner)) {
                compare_resource(*own, *partner, result);
            } else if ((reference_.archive() == nullptr || other_.archive() == nullptr) &&
                       differ_in_format_alone(*own, *partner)) {
                result.warnings.push_back(text("Images in {} and {} were compared by their values, as floats.",
                                               own->resource.shape.texel.name(), partner->resource.shape.texel.name()));
                compare_resource(as_floats(*own), as_floats(*partner), result);
            } else {
                add_message(result, text("{} does not match in size or format: {} in {}, {} in {}", title,
                                         layout_text(*own), reference_.name, layout_text(*partner), other_.name));
                result.verdict = LaunchVerdict::different;
            }
        }
        if (result.verdict != LaunchVerdict::identical) {
            return;
        }
        if (result.resources.empty() && (!result.flaws.empty() || !result.ignored.empty())) {
            result.verdict = LaunchVerdict::skipped;
            result.message = "the two sides have no result in common";
        } else if (has_output && counted_bytes_ == 0 && !result.ignored.empty() && !options_.gates.allow_empty) {
            fail("all that it writes is left out; mend --ignore, or pass --allow-empty");
        }
    }

    void compare_resource(const LoadedResource& own, const LoadedResource& partner, LaunchResult& result) {
        const Resource& resource = own.resource;
        report_.resources.insert_or_assign(resource.id, resource);
        ResourceRule rule;
        if (const std::optional<ElementType> type = own.type ? own.type : partner.type) {
            rule.types.push_back({{}, *type});
        }
        options_.gates.add_rules(result.kernel, resource, own.use, rule);
        const std::vector<std::string> ignored = ignored_parts(resource, rule);
        result.ignored.insert(result.ignored.end(), ignored.begin(), ignored.end());
        constexpr std::uint32_t alpha = 8;
        rule.ignored_channels |= own.alpha_is_padding || partner.alpha_is_padding ? alpha : 0;
        if (own.alpha_is_padding != partner.alpha_is_padding) {
            result.ignored.emplace_back("alpha, which only one side has");
        }

        const bool knows_before = own.before && partner.before;
        const States states{knows_before ? *own.before : *own.after, *own.after,
                            knows_before ? *partner.before : *own.after, *partner.after, knows_before};
        // A difference that an earlier pair was blamed for is not this one's.
        const auto [last, is_new] = last_states_.try_emplace({resource.id, partner.resource.id});
        const bool inherits = knows_before && !is_new && last->second == std::pair(own.use.before, partner.use.before);
        last->second = {own.use.after, partner.use.after};
        const bool is_output =
            !knows_before || own.use.before != own.use.after || partner.use.before != partner.use.after;

        ResourceResult outcome{.use = own.use, .other = partner.resource.id};
        outcome.use.before = knows_before ? own.use.before : Content{};
        const bool are_equal = verify_common_chunks(own, partner);
        if ((are_equal && ignored.empty()) || (inherits && !is_output)) {
            counted_bytes_ += is_output ? 1 : 0;
        } else {
            Difference difference = compare_states(states, resource, rule, inherits, workers_);
            counted_bytes_ += difference.written_bytes;
            if (options_.gates.wants_ssim(result.tolerance)) {
                add_ssim(states, resource, rule, difference, workers_);
            }
            outcome.verdict = judge_resource(resource, difference, result.tolerance);
            if (difference.differing_bytes != 0) {
                outcome.difference = std::move(difference);
            }
        }
        if (outcome.difference && outcome.difference->started_apart) {
            result.warnings.emplace_back(
                "Some launches start from different bytes on the two sides, so the first that differs says most.");
        }
        outcome.is_zero_output = is_output && is_all_zeros(*own.after);
        result.verdict = std::max(result.verdict, outcome.verdict);
        result.resources.push_back(std::move(outcome));
        if (options_.witness) {
            options_.witness(report_.archive, result.index, resource, result.resources.back(), states);
        }
    }

    // An id alone would pass a chunk that is damaged or missing. Gives whether all of the two results have one id.
    bool verify_common_chunks(const LoadedResource& own, const LoadedResource& partner) {
        if (reference_.archive() == nullptr || other_.archive() == nullptr) {
            return false;
        }
        const bool are_equal = own.use.after == partner.use.after;
        if (are_equal && verified_roots_.contains(own.use.after.root)) {
            return true;
        }
        std::vector<std::uint64_t> chunks;
        std::unordered_set<ChunkId, ChunkIdHash> fresh;
        for (std::uint64_t index = 0; index < chunk_count(own.resource.size); ++index) {
            const ChunkId id = own.after->id(index);
            if (id == partner.after->id(index) && !is_constant(id) && !verified_.contains(id) &&
                fresh.insert(id).second) {
                chunks.push_back(index);
            }
        }
        workers_.for_each(chunks.size(), [&](std::uint64_t item) { verify_chunk(own, partner, chunks[item]); });
        verified_.merge(fresh);
        if (are_equal) {
            verified_roots_.insert(own.use.after.root);
        }
        return are_equal;
    }

    // Writers may pack the same bytes in other ways. Expanding checks them against their id.
    void verify_chunk(const LoadedResource& own, const LoadedResource& partner, std::uint64_t index) const {
        const auto stored = [id = own.after->id(index)](const Source& source) {
            try {
                return source.archive()->stored_chunk(id);
            } catch (const Error& error) {
                fail("{}: {}", source.name, error.what());
            }
        };
        if (characters_of(stored(reference_)) != characters_of(stored(other_))) {
            State::Buffer buffer;
            own.after->view(index, buffer);
            partner.after->view(index, buffer);
        }
    }

    const Source& reference_;
    const Source& other_;
    const ComparisonOptions& options_;
    Report& report_;
    WorkerPool workers_;
    std::uint64_t counted_bytes_ = 0;  // written by the launch under way, and not ignored; only 0 is exact
    std::map<std::pair<ResourceId, ResourceId>, std::pair<Content, Content>> last_states_;
    std::unordered_set<ChunkId, ChunkIdHash> verified_;
    std::unordered_set<ChunkId, ChunkIdHash> verified_roots_;
};

}  // namespace

Report empty_comparison(const std::string& reference, const std::string& other, const ComparisonOptions& options) {
    Report report;
    report.is_replay = false;
    report.archive = other;
    report.reference_kind = ReferenceKind::archive;
    report.reference = reference;
    report.gates = options.gates;
    report.frame_offset = options.frame_offset;
    return report;
}

Report compare_sources(const Source& reference, const Source& other, const ComparisonOptions& options) {
    Report report = empty_comparison(reference.name, other.name, options);
    report.recording = other.provenance;
    // That of imported dumps is a guess, which only a replay needs.
    const bool is_imported = std::ranges::any_of(reference.provenance.settings,
                                                 [](const auto& setting) { return setting.first == "source lacks"; });
    const bool is_guessed = is_imported && reference.provenance.driver_kind == DriverKind::zluda;
    report.reference_driver = is_guessed ? DriverKind::other : reference.provenance.driver_kind;
    report.recorded_launches = reference.launches.size();
    for (const Source* source : {&reference, &other}) {
        for (const std::string& gap : source->gaps) {
            report.gaps.push_back(text("{}: {}", source->name, gap));
        }
        report.warnings.insert(report.warnings.end(), source->warnings.begin(), source->warnings.end());
    }
    if (std::error_code ignored;
        options.frame_offset == 0 && std::filesystem::equivalent(reference.name, other.name, ignored)) {
        report.warnings.emplace_back("Both paths lead to the same place, so this shows nothing.");
    }
    try {
        Comparison(reference, other, options, report).run();
    } catch (const Error& error) {
        report.failure = error.what();
    }
    return report;
}

}  // namespace d4r::compare

// Cuts a replay where no state is carried from one stage to the next.
#include "replay/shards.h"

#include <algorithm>
#include <charconv>

namespace d4r::replay {
namespace {

// The same for copies of an archive, wherever they lie.
std::string job_digest(const Setup& setup) {
    std::vector<std::uint64_t> words = {setup.archive.file_bytes(),
                                        static_cast<std::uint64_t>(setup.archive.provenance().start_time)};
    for (const Stage& stage : setup.stages) {
        const LaunchEntry& first = setup.schedule.launches[stage.first];
        words.insert(words.end(), {first.index, first.frame, first.offset, stage.count});
    }
    return text("{:016x}", checksum_of(std::as_bytes(std::span(words)), 0));
}

bool carries_state(const Stage& stage) {
    const auto keeps_state = [](const Step& step) { return step.coverage.keeps_state; };
    return std::ranges::any_of(stage.steps, keeps_state) || std::ranges::any_of(stage.reference_steps, keeps_state);
}

}  // namespace

compare::Shard parse_shard(std::string_view value) {
    constexpr std::uint32_t most_shards = 100'000;
    compare::Shard shard;
    const auto read = [](std::string_view digits, std::uint32_t& number) {
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
        return error == std::errc{} && end == digits.data() + digits.size();
    };
    const std::size_t slash = value.find('/');
    if (slash == std::string_view::npos || !read(value.substr(0, slash), shard.index) ||
        !read(value.substr(slash + 1), shard.count) || shard.index == 0 || shard.index > shard.count ||
        shard.count > most_shards) {
        fail("--shard '{}': expected I/N, where I counts from 1 to N, such as 2/4", value);
    }
    return shard;
}

void keep_shard(Setup& setup, compare::Report& report) {
    if (!report.shard) {
        return;
    }
    compare::Shard& shard = *report.shard;
    shard.total_launches = setup.schedule.launches.size();
    shard.job = job_digest(setup);
    const bool is_chain = setup.options.chained || std::ranges::any_of(setup.stages, carries_state);
    const std::uint64_t owner_of_chain = setup.options.archive_position % shard.count + 1;
    std::erase_if(setup.stages, [&](const Stage& stage) {
        return (is_chain ? owner_of_chain : stage.first * shard.count / shard.total_launches + 1) != shard.index;
    });
    if (is_chain && shard.count > 1) {
        report.warnings.push_back(text("The launches form one chain ({}), so shard {} replays all of them.",
                                       setup.options.chained ? "--chained" : "the engine has a lasting buffer",
                                       owner_of_chain));
    }
}

}  // namespace d4r::replay

// Reads the small notations of --probe, --blocks and --slots.
#include "replay/probe/stage_spec.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "formats/output/wording.h"
#include "replay/engine/document.h"
#include "replay/probe/log_buffer.h"

namespace d4r::replay::probe {
namespace {

// "3", "2-5", "2-" or "*".
std::pair<std::uint32_t, std::uint32_t> number_range(std::string_view word) {
    if (word == "*") {
        return {0, UINT32_MAX};
    }
    const std::size_t dash = word.find('-');
    const std::uint64_t first = words::whole_number(word.substr(0, dash), UINT32_MAX);
    const std::uint64_t last = dash == std::string_view::npos ? first
                               : dash + 1 == word.size()      ? UINT32_MAX
                                                              : words::whole_number(word.substr(dash + 1), UINT32_MAX);
    if (last < first) {
        fail("the range {} runs backwards", word);
    }
    return {first, last};
}

// A modifier such as shared::cta has colons of its own.
std::vector<std::string> split_at_colons(std::string_view argument) {
    std::vector<std::string> parts(1);
    for (std::size_t at = 0; at < argument.size(); ++at) {
        const bool is_in_mnemonic =
            parts.size() == 1 && argument.substr(at).starts_with("::") &&
            (parts[0].ends_with(".shared") || parts[0].ends_with(".L1") || parts[0].ends_with(".L2"));
        if (is_in_mnemonic) {
            parts[0] += argument.substr(at++, 2);
        } else if (argument[at] == ':') {
            parts.emplace_back();
        } else {
            parts.back() += argument[at];
        }
    }
    return parts;
}

}  // namespace

void check_stage_name(std::string_view name) {
    constexpr std::size_t longest_name = 64;
    const auto is_letter = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
    if (name.empty() || name.size() > longest_name || !std::all_of(name.begin(), name.end(), is_letter)) {
        fail("a stage's name is up to {} letters, digits and underscores, not \"{}\"", longest_name, name);
    }
}

ValueType parse_value_type(std::string_view word) {
    std::vector<std::string_view> names;
    for (const ValueLayout& layout : value_layouts()) {
        if (layout.name == lower_case(word)) {
            return static_cast<ValueType>(names.size());
        }
        names.push_back(layout.name);
    }
    fail("{} is not a type{}", word, engine::suggestion(word, names));
}

ptx::Executions parse_executions(std::string_view given) {
    const std::string word = lower_case(trimmed(given));
    if (word == "all" || word == "last" || word == "first") {
        return {1, word == "first" ? 1 : UINT32_MAX, word == "last"};
    }
    if (word.empty() || word[0] < '1' || word[0] > '9') {
        fail(R"(executions count from 1, as in "3", "2-5", "last" or "all", not "{}")", given);
    }
    const auto [first, last] = number_range(word);
    return {first, last};
}

StageSpec parse_probe(std::string_view argument, std::size_t number) {
    StageSpec stage{.name = text("probe{}", number)};
    if (const std::size_t equals = argument.find('='); equals != std::string_view::npos) {
        stage.name = trimmed(argument.substr(0, equals));
        check_stage_name(stage.name);
        argument.remove_prefix(equals + 1);
    }
    const std::vector<std::string> parts = split_at_colons(argument);
    stage.place = trimmed(parts[0]);
    if (stage.place.empty() || parts.size() > 3) {
        fail(R"(expected [NAME=]PLACE[:REGISTERS[:EXECUTIONS]], as in "sum=after mma 3:%r10-%r13:last")");
    }
    if (parts.size() > 1) {
        stage.registers = split_list(parts[1], ",");
    }
    if (parts.size() > 2) {
        stage.executions = parse_executions(parts[2]);
    }
    return stage;
}

std::vector<BlockRange> parse_blocks(std::string_view given) {
    std::string packed;
    for (const char each : given) {
        packed += each == '(' ? ";" : each == ')' || (each == ' ' && packed.ends_with(',')) ? "" : std::string(1, each);
    }
    std::vector<BlockRange> ranges;
    for (const std::string& item : split_list(packed, " ;")) {
        std::vector<std::string> axes =
            lower_case(item) == "all" ? std::vector<std::string>(3, "*") : split_list(item, ",");
        if (axes.empty() || axes.size() > 3) {
            fail("a block is x, x,y or x,y,z, not {}", item);
        }
        axes.resize(3, "0");
        const auto x = number_range(axes[0]);
        const auto y = number_range(axes[1]);
        const auto z = number_range(axes[2]);
        ranges.push_back({{x.first, y.first, z.first}, {x.second, y.second, z.second}});
    }
    if (ranges.empty()) {
        fail(R"(expected blocks such as "4,1", "0-3,2" or "all")");
    }
    return ranges;
}

std::vector<Dimensions> blocks_in(std::span<const BlockRange> ranges, Dimensions grid) {
    constexpr std::size_t most_blocks = 1 << 22;
    std::set<std::uint64_t> numbers;
    for (const auto& [first, last] : ranges) {
        for (std::uint32_t z = first.z; z <= last.z && z < grid.z; ++z) {
            for (std::uint32_t y = first.y; y <= last.y && y < grid.y; ++y) {
                for (std::uint32_t x = first.x; x <= last.x && x < grid.x; ++x) {
                    numbers.insert(block_number({x, y, z}, grid));
                    if (numbers.size() > most_blocks) {
                        fail("more than {} blocks are chosen; choose fewer with --blocks", most_blocks);
                    }
                }
            }
        }
    }
    if (numbers.empty()) {
        fail("none of the chosen blocks is within its grid of {}", dimensions_text(grid));
    }
    std::vector<Dimensions> blocks;
    blocks.reserve(numbers.size());
    for (const std::uint64_t number : numbers) {
        blocks.push_back(block_numbered(number, grid));
    }
    return blocks;
}

}  // namespace d4r::replay::probe

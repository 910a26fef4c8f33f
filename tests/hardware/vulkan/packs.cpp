// Finds the cases that cannot notice one another, and lays their buffers end to end.
#include "tests/hardware/vulkan/packs.h"

#include <algorithm>

namespace d4r::hardware {
namespace {

constexpr std::uint64_t buffer_alignment = 512;

// Straight code that touches nothing but its own registers and buffers.
bool can_share_kernel(const Case& test_case) {
    constexpr std::string_view marks[] = {"ret", "exit", "trap",   "bra",   "brx",   "call",
                                          "bar", "sync", "shared", "local", "param", "atom"};
    const std::string prologue = item_prologue(test_case);
    const auto is_buffer = [](const Argument& each) { return each.kind == Argument::Kind::buffer; };
    const auto is_in_body = [&](std::string_view mark) {
        return test_case.body.find(mark, prologue.size()) != std::string::npos;
    };
    return test_case.body.starts_with(prologue) && std::ranges::all_of(test_case.arguments, is_buffer) &&
           std::ranges::none_of(marks, is_in_body);
}

}  // namespace

std::vector<std::span<const Case* const>> runs_of(std::span<const Case* const> cases) {
    // Beyond this, a compiler's time grows faster than the code.
    constexpr std::size_t longest_body = 8000;
    std::vector<std::span<const Case* const>> runs;
    while (!cases.empty()) {
        const Case& first = *cases[0];
        std::size_t count = 0;
        std::size_t length = 0;
        for (const Case* each : cases) {
            length += each->body.size();
            if (length > longest_body || !can_share_kernel(*each) || each->shape != first.shape ||
                each->optimize != first.optimize) {
                break;
            }
            ++count;
        }
        runs.push_back(cases.first(std::max<std::size_t>(count, 1)));
        cases = cases.subspan(runs.back().size());
    }
    return runs;
}

Case pack(std::span<const Case* const> run) {
    Case packed{.name = "pack", .shape = run[0]->shape, .optimize = run[0]->optimize};
    Bytes buffers;
    for (const Case* each : run) {
        std::string body = each->body;
        for (const Argument& argument : each->arguments) {
            const std::string load = text("ld.param.u64 %{0}, [{0}];", argument.name);
            body.replace(body.find(load), load.size(),
                         text("ld.param.u64 %{0}, [buffers]; add.u64 %{0}, %{0}, {1};", argument.name, buffers.size()));
            const Bytes contents = argument.contents();
            buffers.insert(buffers.end(), contents.begin(), contents.end());
            buffers.resize(round_up(buffers.size(), buffer_alignment));
        }
        packed.body += text("{{\n{}\n}}\n", body);
    }
    packed.arguments = {input_output("buffers", std::move(buffers))};
    return packed;
}

std::vector<Outcome> unpack(std::span<const Case* const> run, ByteView outputs) {
    std::vector<Outcome> outcomes;
    for (const Case* each : run) {
        Bytes& own = outcomes.emplace_back().outputs;
        for (const Argument& argument : each->arguments) {
            const ByteView bytes = outputs.first(argument.is_output ? argument.size() : 0);
            own.insert(own.end(), bytes.begin(), bytes.end());
            outputs = outputs.subspan(round_up(argument.size(), buffer_alignment));
        }
    }
    return outcomes;
}

}  // namespace d4r::hardware

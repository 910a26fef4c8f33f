// Maps a case's buffers, images and module variables into an address space, and runs its kernel there.
#include "tests/hardware/frame/cpu.h"

#include "replay/cpu/executor.h"

namespace d4r::hardware {
namespace {

Bytes execute_case(const Case& test_case, const cpu::RunOptions& options) {
    cpu::Program program({module_text({&test_case})}, {.fuse_multiply_adds = test_case.optimize});
    cpu::AddressSpace space;
    std::deque<Bytes> memory;
    std::uint64_t next_address = 0x7f00'0000'0000;
    const auto map_last = [&] {
        const DeviceAddress address{next_address};
        space.map(address, memory.back());
        next_address += round_up(memory.back().size() + 1, 1 << 20);
        return address;
    };

    std::vector<std::uint64_t> words;
    for (const Argument& argument : test_case.arguments) {
        memory.push_back(argument.contents());
        words.push_back(argument.kind == Argument::Kind::buffer ? raw(map_last()) : words.size() + 1);
        if (argument.kind == Argument::Kind::image) {
            space.bind(ObjectHandle{words.back()}, argument.image, memory.back());
        }
    }
    for (const cpu::GlobalVariable& variable : program.globals()) {
        memory.emplace_back(variable.size);
        program.place_global(variable.name, map_last());
    }
    for (std::size_t index = 0; index < program.globals().size(); ++index) {
        program.initialize_global(program.globals()[index].name, memory[words.size() + index]);
    }

    const cpu::RunResult result =
        program.run(kernel_name(test_case, 0), test_case.shape, argument_block(test_case, words), space, options);
    if (!result.findings.empty()) {
        fail("line {}: {}", result.findings.front().line, result.findings.front().message);
    }

    Bytes outputs;
    for (std::size_t index = 0; index < words.size(); ++index) {
        if (test_case.arguments[index].is_output) {
            outputs.insert(outputs.end(), memory[index].begin(), memory[index].end());
        }
    }
    return outputs;
}

}  // namespace

Outcome run_on_cpu(const Case& test_case) {
    return run_on_cpu(test_case, {.threads = 1, .timeout = std::chrono::seconds(120)});
}

Outcome run_on_cpu(const Case& test_case, const cpu::RunOptions& options) {
    try {
        return {.outputs = execute_case(test_case, options)};
    } catch (const Error& error) {
        return {.failure = error.what()};
    }
}

}  // namespace d4r::hardware

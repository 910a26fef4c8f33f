// The kernel frame and the memory behind the executor's tests.
#include "tests/replay/cpu/harness.h"

namespace d4r::cpu::test {

std::string kernel_with(std::string_view body, std::string_view declarations) {
    return text(R"({}{}
.visible .entry test(.param .u64 data) {{
.reg .b32 %thread, %block, %r<8>; .reg .b64 %data, %own, %x<4>; .reg .pred %p<4>;
ld.param.u64 %data, [data];
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %r0, %ntid.x;
mad.lo.u32 %r0, %block, %r0, %thread; mad.wide.u32 %own, %r0, 4, %data;
{}
}})",
                module_header, declarations, body);
}

Machine::Machine(const std::vector<std::string>& modules) : program(modules) {
    std::vector<Words*> storage;
    for (const GlobalVariable& variable : program.globals()) {
        program.place_global(variable.name, DeviceAddress{add_buffer(Words((variable.size + 3) / 4))});
        storage.push_back(&buffers_.back());
    }
    for (std::size_t index = 0; index < storage.size(); ++index) {
        program.initialize_global(program.globals()[index].name, std::as_writable_bytes(std::span(*storage[index])));
    }
}

std::uint64_t Machine::add_buffer(const Words& words) {
    memory.map(DeviceAddress{next_address_}, std::as_writable_bytes(std::span(buffers_.emplace_back(words))));
    return std::exchange(next_address_, next_address_ + round_up(4 * words.size() + 4096, 4096));
}

Words Machine::read(std::uint64_t address) const {
    const MutableByteView bytes = memory.range_at(DeviceAddress{address})->bytes;
    Words words(bytes.size() / 4);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return words;
}

RunResult Machine::run(std::string_view kernel, const LaunchShape& shape, const std::vector<std::uint64_t>& arguments,
                       const RunOptions& options) const {
    return program.run(kernel, shape, std::as_bytes(std::span(arguments)), memory, options);
}

Words result_of(const std::string& module, const LaunchShape& shape, const RunOptions& options) {
    Machine machine({module});
    const std::uint64_t data = machine.add_buffer(Words(shape.grid.volume() * shape.block.volume()));
    machine.run("test", shape, {data}, options);
    return machine.read(data);
}

std::vector<Finding> findings_of(const std::string& module, const LaunchShape& shape) {
    Machine machine({module});
    const std::uint64_t data = machine.add_buffer(Words(shape.grid.volume() * shape.block.volume()));
    return machine.run("test", shape, {data}, {.check = true}).findings;
}

std::string fault_of(KernelFault::Kind kind, const std::function<void()>& action) {
    try {
        action();
    } catch (const KernelFault& fault) {
        EXPECT_EQ(fault.kind(), kind) << fault.what();
        return fault.what();
    }
    ADD_FAILURE() << "there was no fault";
    return {};
}

std::string error_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    ADD_FAILURE() << "there was no error";
    return {};
}

}  // namespace d4r::cpu::test

// Arguments, buffers and module variables.
#include <array>

#include "formats/chunks.h"
#include "formats/files.h"
#include "tests/capture/vulkan/program/stage.h"
#include "tests/support/paths.h"

namespace d4r::test::vulkan {
namespace {

void store_address(const Buffer& holder, std::size_t offset, VkDeviceAddress address) {
    std::memcpy(holder.mapped + offset, &address, sizeof address);
}

Buffer zeroed_buffer(Stage& stage, std::size_t size) {
    const Buffer made = stage.host_buffer(size, 0);
    std::memset(made.mapped, 0, size);
    return made;
}

// vkd3d-proton gives a size of 32 bits, and passes on a list of parameters as well.
void launch_as_vkd3d(Stage& stage, VkCommandBuffer commands, const Arguments& arguments) {
    alignas(8) const std::array<std::uint32_t, 2> size{static_cast<std::uint32_t>(arguments.block.size()), 0xbad};
    const std::array<const void*, 5> extras{reinterpret_cast<const void*>(1), arguments.block.data(),
                                            reinterpret_cast<const void*>(2), size.data(), nullptr};
    const std::uint64_t nothing = 0;
    const std::array<const void*, 3> parameters{&nothing, &nothing, &nothing};
    const VkCuLaunchInfoNVX info{VK_STRUCTURE_TYPE_CU_LAUNCH_INFO_NVX,
                                 nullptr,
                                 stage.kernel("mix"),
                                 1,
                                 1,
                                 1,
                                 word_count,
                                 1,
                                 1,
                                 0,
                                 parameters.size(),
                                 parameters.data(),
                                 1,
                                 extras.data()};
    D4R_VK(stage, vkCmdCuLaunchKernelNVX)(commands, &info);
}

void argument_styles(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    stage.run([&](VkCommandBuffer commands) {
        for (const ArgumentStyle style : {ArgumentStyle::pointers, ArgumentStyle::block}) {
            stage.launch(commands, stage.kernel("mix"), every_word, Arguments(5U, values.address, 1U), style);
            stage.barrier(commands);
        }
        launch_as_vkd3d(stage, commands, Arguments(5U, values.address, 1U));
        stage.launch(commands, stage.kernel("idle"), every_word, Arguments(), ArgumentStyle::pointers);
    });
    stage.announce_result(values);
}

// Between the launches, the buffer of several chunks and a few bytes is changed by a fill and by the host.
void outside_writes(Stage& stage) {
    const Buffer values = stage.host_buffer(3 * chunk_bytes + 7);
    std::memcpy(values.mapped, noise(values.size).data(), values.size);
    announce({values.mapped, values.size});
    stage.run([&](VkCommandBuffer commands) {
        stage.mix(commands, values, 1, 700);
        D4R_VK(stage, vkCmdFillBuffer)(commands, values.handle, chunk_bytes + 64, 256, 0x12345678);
        stage.barrier(commands);
        stage.mix(commands, values, 2);
    });
    stage.announce_result(values);
    values.mapped[values.size - 1] ^= std::byte{1};
    stage.announce_result(values);
    stage.submit({stage.mixing(values, 3)});
    stage.announce_result(values);
}

// The same command buffer runs again after the table has been pointed at a buffer that is newer than it.
void stored_pointers(Stage& stage) {
    const Buffer table = zeroed_buffer(stage, 16);
    const Buffer middle = zeroed_buffer(stage, 2 * chunk_bytes);
    store_address(table, 0, middle.address + chunk_bytes);
    VkCommandBuffer commands = stage.begin();
    stage.launch(commands, stage.kernel("chase"), every_word, Arguments(table.address));
    stage.barrier(commands);
    stage.end(commands);
    for (int round = 0; round < 2; ++round) {
        const Buffer values = stage.filled_buffer(1000);
        store_address(middle, chunk_bytes + 8, values.address + 40);
        stage.submit({commands});
        stage.announce_result(values);
    }
}

// More buffers than a mailbox has places.
void many_buffers(Stage& stage) {
    constexpr std::size_t count = 150;
    constexpr std::size_t spacing = 512;
    const Buffer table = zeroed_buffer(stage, 8 * count);
    const Buffer pool = stage.host_buffer(count * spacing, 0);
    stage.release(pool.handle);
    for (std::size_t index = 0; index < count; ++index) {
        const Bytes bytes = noise(4 * word_count);
        std::memcpy(pool.mapped + index * spacing, bytes.data(), bytes.size());
        announce(bytes);
        store_address(table, 8 * index, stage.buffer_in(pool.memory, index * spacing, bytes.size(), 0).address);
    }
    const Buffer first = zeroed_buffer(stage, 8);
    store_address(first, 0, table.address);
    stage.run_kernel("chase", every_word, Arguments(first.address));
}

// An argument and a buffer both hold the address of a buffer that the kernel cannot reach.
void look_alikes(Stage& stage) {
    const Buffer unrelated = zeroed_buffer(stage, 1024);
    const Buffer from = zeroed_buffer(stage, 4 * word_count);
    const Buffer to = stage.filled_buffer();
    store_address(from, 16, unrelated.address);
    stage.run_kernel("accumulate", every_word, Arguments(to.address, from.address, unrelated.address));
}

// Two buffers adjoin in one allocation. Then a third is laid over the end of one and the start of the other.
void shared_memory(Stage& stage) {
    const Buffer pool = stage.host_buffer(4096, 0);
    stage.release(pool.handle);
    std::memcpy(pool.mapped, noise(pool.size).data(), pool.size);
    const Buffer first = stage.buffer_in(pool.memory, 1024, 512, 0);
    const Buffer second = stage.buffer_in(pool.memory, 1536, 512, 0);
    stage.run_kernel("accumulate", every_word, Arguments(first.address, second.address, std::uint64_t{0}));
    announce({pool.mapped + 1024, 512});
    const Buffer across = stage.buffer_in(pool.memory, 1280, 512, 0);
    stage.run_kernel("accumulate", every_word, Arguments(across.address + 256, first.address, std::uint64_t{0}));
    announce({pool.mapped + 1024, 1024});
}

void recycled_buffers(Stage& stage) {
    for (std::uint32_t round = 0; round < 3; ++round) {
        const Buffer values = stage.filled_buffer(4 * word_count * (1 + round / 2));
        stage.submit({stage.mixing(values, round)});
        stage.announce_result(values);
        stage.release(values.handle);
        stage.release(values.memory);
    }
}

// The second load starts afresh, perhaps under the handles of the first.
void module_variables(Stage& stage) {
    const Buffer output = stage.filled_buffer();
    for (int load = 0; load < 2; ++load) {
        VkCuModuleNVX module = stage.load("counter.ptx");
        VkCuFunctionNVX count = stage.function(module, "count");
        for (int round = 0; round < 2; ++round) {
            stage.run([&](VkCommandBuffer commands) { stage.launch(commands, count, {}, Arguments(output.address)); });
            stage.announce_result(output);
        }
        stage.release(count);
        stage.release(module);
    }
}

// Only where the build had nvcc.
void fatbins(Stage& stage) {
    const Buffer values = stage.filled_buffer();
    for (const auto& [file, kernel] : {std::pair("layer_kernels.fatbin", "chase"), {"layer_counter.fatbin", "count"}}) {
        const Buffer table = zeroed_buffer(stage, 16);
        store_address(table, 0, table.address);
        store_address(table, 8, values.address);
        VkCuFunctionNVX function = stage.function(stage.module(read_file(build_path("tests/programs") / file)), kernel);
        stage.run([&](VkCommandBuffer commands) {
            stage.launch(commands, function, {}, Arguments(table.address), ArgumentStyle::pointers);
        });
    }
    stage.announce_result(values);
}

// A stale pointer leads to a buffer that is freed while the launch waits.
void freed_in_flight(Stage& stage) {
    const Buffer table = zeroed_buffer(stage, 32);
    const Buffer values = stage.filled_buffer();
    const Buffer stale = stage.buffer(chunk_bytes);
    store_address(table, 0, table.address);
    store_address(table, 8, values.address);
    store_address(table, 16, stale.address);
    VkCommandBuffer commands = stage.begin();
    stage.launch(commands, stage.kernel("chase"), every_word, Arguments(table.address));
    stage.barrier(commands);
    stage.end(commands);
    const Signal released{stage.timeline(), 1};
    stage.submit({commands}, 0, {released});
    stage.release(stale.handle);
    stage.release(stale.memory);
    stage.signal(released);
    stage.announce_result(values);
}

}  // namespace

Scenarios buffer_scenarios() {
    return {{"argument_styles", argument_styles},   {"outside_writes", outside_writes},
            {"stored_pointers", stored_pointers},   {"many_buffers", many_buffers},
            {"look_alikes", look_alikes},           {"shared_memory", shared_memory},
            {"recycled_buffers", recycled_buffers}, {"module_variables", module_variables},
            {"freed_in_flight", freed_in_flight},   {"fatbins", fatbins}};
}

}  // namespace d4r::test::vulkan

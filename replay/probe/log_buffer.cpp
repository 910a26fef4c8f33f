// Numbers probe modules and buffers above an engine's, and moves words in and out of snapshots.
#include "replay/probe/log_buffer.h"

#include "formats/output/wording.h"
#include "replay/substitution.h"

namespace d4r::replay::probe {
namespace {

std::uint64_t next_probe_number() {
    static std::uint64_t count = 0;
    return ++count;
}

constexpr std::uint64_t first_probe_id = first_engine_id + first_engine_id / 2;

}  // namespace

LogOverflow::LogOverflow(std::uint64_t needed_bytes, std::uint64_t limit_bytes)
    : Error(text("the dumps need {}, and the limit is {}; choose fewer blocks, registers or executions",
                 byte_count_text(needed_bytes), byte_count_text(limit_bytes))),
      needed_bytes_(needed_bytes) {}

ModuleId new_probe_module_id() {
    return ModuleId{first_probe_id + next_probe_number()};
}

Resource new_log_buffer(std::uint64_t bytes) {
    constexpr std::uint64_t room_for_each = std::uint64_t{1} << 33;
    const std::uint64_t number = next_probe_number();
    return {ResourceId{first_probe_id + number}, ResourceKind::device_memory, bytes,
            first_engine_address + raw(first_engine_address) / 2 + number * room_for_each};
}

std::uint64_t block_number(Dimensions block, Dimensions grid) {
    return block.x + std::uint64_t{grid.x} * (block.y + std::uint64_t{grid.y} * block.z);
}

Dimensions block_numbered(std::uint64_t number, Dimensions grid) {
    return {static_cast<std::uint32_t>(number % grid.x), static_cast<std::uint32_t>(number / grid.x % grid.y),
            static_cast<std::uint32_t>(number / grid.x / grid.y)};
}

std::vector<std::uint32_t> block_table(std::span<const Dimensions> blocks, Dimensions grid) {
    constexpr std::uint64_t longest_table = 1 << 26;
    std::vector<std::uint32_t> table;
    for (std::uint32_t place = 0; place < blocks.size(); ++place) {
        const Dimensions block = blocks[place];
        if (block.x >= grid.x || block.y >= grid.y || block.z >= grid.z) {
            fail("block ({}, {}, {}) is outside the grid of {}", block.x, block.y, block.z, dimensions_text(grid));
        }
        const std::uint64_t number = block_number(block, grid);
        if (number >= longest_table || grid.volume() > UINT32_MAX) {
            fail("only the first {} blocks of a grid of under 2^32 can be probed", longest_table);
        }
        table.resize(std::max<std::size_t>(table.size(), number + 1));
        table[number] = place + 1;
    }
    return table;
}

Snapshot log_starting_with(std::span<const std::uint32_t> header, std::uint64_t bytes) {
    SnapshotEditor editor(Snapshot::zeros(bytes));
    editor.write(0, std::as_bytes(header));
    return editor.finish();
}

std::vector<std::uint32_t> words_of(const Snapshot& log, std::uint64_t first, std::uint64_t count) {
    std::vector<std::uint32_t> words(count);
    MutableByteView rest = std::as_writable_bytes(std::span(words));
    ChunkBuffer buffer;
    for (std::uint64_t offset = first * 4; !rest.empty();) {
        const ByteView chunk = log.view(offset / chunk_bytes, buffer);
        const std::uint64_t size = std::min<std::uint64_t>(rest.size(), chunk_bytes - offset % chunk_bytes);
        const ByteView part = slice(chunk, offset % chunk_bytes, size);
        std::copy(part.begin(), part.end(), rest.begin());
        rest = rest.subspan(size);
        offset += size;
    }
    return words;
}

}  // namespace d4r::replay::probe

// The PTX of the scanning kernels, and their launches.
#include "replay/cuda/scanner.h"

#include <algorithm>

#include "formats/chunks.h"

namespace d4r::replay::cuda {
namespace {

static_assert(chunk_bytes == 65536, "the kernels give each block one chunk");
constexpr unsigned scanning_threads = 256;

// Plain enough for every driver: no barriers, no shared memory, and one atomic.
constexpr const char* scanning_ptx = R"(
.version 6.0
.target sm_50
.address_size 64

// Sets flags[chunk] where data and shadow differ, and copies the difference to the shadow.
.visible .entry compare(.param .u64 data, .param .u64 size, .param .u64 shadow, .param .u64 flags)
{
    .reg .pred %p;
    .reg .b32 %thread, %chunk, %now, %old, %changed;
    .reg .b64 %data, %size, %shadow, %flag, %at, %end, %vector_end, %from, %to, %now0, %now1, %old0, %old1, %t;

    ld.param.u64 %data, [data];
    ld.param.u64 %size, [size];
    ld.param.u64 %shadow, [shadow];
    ld.param.u64 %flag, [flags];
    mov.u32 %thread, %tid.x;
    mov.u32 %chunk, %ctaid.x;
    mov.u32 %changed, 0;
    mul.wide.u32 %at, %chunk, 65536;
    add.u64 %end, %at, 65536;
    min.u64 %end, %end, %size;
    and.b64 %vector_end, %end, -16;
    and.b64 %t, %data, 15;
    setp.ne.u64 %p, %t, 0;
    selp.b64 %vector_end, %at, %vector_end, %p;
    mad.wide.u32 %at, %thread, 16, %at;
vectors:
    setp.ge.u64 %p, %at, %vector_end;
    @%p bra rest;
    add.u64 %from, %data, %at;
    add.u64 %to, %shadow, %at;
    ld.global.v2.u64 {%now0, %now1}, [%from];
    ld.global.v2.u64 {%old0, %old1}, [%to];
    xor.b64 %old0, %old0, %now0;
    xor.b64 %old1, %old1, %now1;
    or.b64 %old0, %old0, %old1;
    setp.ne.u64 %p, %old0, 0;
    @%p st.global.v2.u64 [%to], {%now0, %now1};
    @%p mov.u32 %changed, 1;
    add.u64 %at, %at, 4096;
    bra vectors;
rest:
    mad.wide.u32 %at, %thread, 1, %vector_end;
bytes:
    setp.ge.u64 %p, %at, %end;
    @%p bra done;
    add.u64 %from, %data, %at;
    add.u64 %to, %shadow, %at;
    ld.global.u8 %now, [%from];
    ld.global.u8 %old, [%to];
    setp.ne.u32 %p, %now, %old;
    @%p st.global.u8 [%to], %now;
    @%p mov.u32 %changed, 1;
    add.u64 %at, %at, 256;
    bra bytes;
done:
    setp.ne.u32 %p, %changed, 0;
    mad.wide.u32 %flag, %chunk, 1, %flag;
    @%p st.global.u8 [%flag], %changed;
    ret;
}

// The table is the answer, then a start and a size for the hull of all targets, then the same for each target.
.visible .entry find(.param .u64 data, .param .u64 size, .param .u64 table, .param .u64 table_end)
{
    .reg .pred %p;
    .reg .b32 %thread, %chunk;
    .reg .b64 %data, %size, %table, %table_end, %at, %end, %word, %entry, %hull_start, %hull_size, %start, %length, %t;

    ld.param.u64 %data, [data];
    ld.param.u64 %size, [size];
    ld.param.u64 %table, [table];
    ld.param.u64 %table_end, [table_end];
    ld.global.u64 %hull_start, [%table+8];
    ld.global.u64 %hull_size, [%table+16];
    mov.u32 %thread, %tid.x;
    mov.u32 %chunk, %ctaid.x;
    mul.wide.u32 %at, %chunk, 65536;
    add.u64 %end, %at, 65536;
    min.u64 %end, %end, %size;
    mad.wide.u32 %at, %thread, 8, %at;
words:
    setp.ge.u64 %p, %at, %end;
    @%p ret;
    add.u64 %t, %data, %at;
    ld.global.u64 %word, [%t];
    sub.u64 %t, %word, %hull_start;
    setp.ge.u64 %p, %t, %hull_size;
    @%p bra next;
    add.u64 %entry, %table, 24;
targets:
    ld.global.u64 %start, [%entry];
    ld.global.u64 %length, [%entry+8];
    sub.u64 %t, %word, %start;
    setp.lt.u64 %p, %t, %length;
    @%p bra found;
    add.u64 %entry, %entry, 16;
    setp.lt.u64 %p, %entry, %table_end;
    @%p bra targets;
next:
    add.u64 %at, %at, 2048;
    bra words;
found:
    atom.global.min.u64 %t, [%table], %at;
    ret;
}
)";

}  // namespace

CUdeviceptr Scanner::scratch(std::uint64_t size) {
    if (size > scratch_size_) {
        scratch_ = allocate_buffer(driver_, round_up(size, chunk_bytes));
        scratch_size_ = round_up(size, chunk_bytes);
    }
    return scratch_.get();
}

void Scanner::launch(const char* kernel, std::uint64_t blocks, std::initializer_list<std::uint64_t> arguments) {
    if (!module_) {
        CUmodule module = nullptr;
        D4R_CHECK(driver_, cuModuleLoadData, &module, scanning_ptx);
        module_ = {driver_, module};
    }
    CUfunction function = nullptr;
    D4R_CHECK(driver_, cuModuleGetFunction, &function, module_.get(), kernel);
    ExtraArguments extra(std::as_bytes(std::span(arguments)));
    D4R_CHECK(driver_, cuLaunchKernel, function, static_cast<unsigned>(blocks), 1, 1, scanning_threads, 1, 1, 0,
              nullptr, nullptr, extra.get());
}

std::vector<std::uint64_t> Scanner::changed_chunks(DeviceRange range, CUdeviceptr shadow) {
    std::vector<std::uint8_t> flags(chunk_count(range.size));
    const CUdeviceptr device_flags = scratch(flags.size());
    D4R_CHECK(driver_, cuMemsetD8_v2, device_flags, 0, flags.size());
    launch("compare", flags.size(), {range.start, range.size, shadow, device_flags});
    D4R_CHECK(driver_, cuMemcpyDtoH_v2, flags.data(), device_flags, flags.size());
    std::vector<std::uint64_t> changed;
    for (std::uint64_t index = 0; index < flags.size(); ++index) {
        if (flags[index] != 0) {
            changed.push_back(index);
        }
    }
    return changed;
}

std::optional<std::uint64_t> Scanner::first_pointer_into(std::span<const DeviceRange> targets, DeviceRange range) {
    constexpr std::uint64_t word_bytes = 8;
    const std::uint64_t skipped = round_up(range.start, word_bytes) - range.start;
    if (targets.empty() || range.size < skipped + word_bytes) {
        return std::nullopt;
    }
    std::uint64_t lowest = UINT64_MAX;
    std::uint64_t highest = 0;
    for (const DeviceRange& target : targets) {
        lowest = std::min<std::uint64_t>(lowest, target.start);
        highest = std::max<std::uint64_t>(highest, target.start + target.size);
    }
    std::uint64_t answer = UINT64_MAX;
    std::vector<std::uint64_t> table{answer, lowest, highest - lowest};
    for (const DeviceRange& target : targets) {
        table.insert(table.end(), {target.start, target.size});
    }
    const std::uint64_t table_bytes = table.size() * word_bytes;
    const CUdeviceptr device_table = scratch(table_bytes);
    const std::uint64_t size = (range.size - skipped) / word_bytes * word_bytes;
    D4R_CHECK(driver_, cuMemcpyHtoD_v2, device_table, table.data(), table_bytes);
    launch("find", chunk_count(size), {range.start + skipped, size, device_table, device_table + table_bytes});
    D4R_CHECK(driver_, cuMemcpyDtoH_v2, &answer, device_table, sizeof answer);
    return answer == UINT64_MAX ? std::nullopt : std::optional(answer + skipped);
}

}  // namespace d4r::replay::cuda

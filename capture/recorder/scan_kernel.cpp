// The scan kernel's PTX, plain enough for every driver. Its digest is lean_digest_of().
#include "capture/recorder/scan_kernel.h"

#include <cstddef>

#include "formats/lean.h"
#include "formats/text.h"

namespace d4r::capture {
namespace {

constexpr unsigned row_bytes = scan_threads * lean_hash::block_bytes;
constexpr unsigned rows_in_chunk = chunk_bytes / row_bytes;
static_assert(row_bytes == 8192 && rows_in_chunk == 8 && ScanArguments::produced_places == 65536,
              "the PTX has these numbers");

constexpr const char* scan_prologue = R"(
.version 6.3
.target sm_50
.address_size 64

.visible .entry d4r_scan(.param .align 8 .b8 arguments[800])
.maxntid 512, 1, 1
.minnctapersm 2
{
    .reg .pred %p, %q, %is_candidate;
    .reg .b32 %thread, %chunk, %size, %flags, %first, %at, %a, %b, %word, %position, %from, %to, %middle, %count;
    .reg .b32 %address_count, %target_count, %upper_first, %upper_span;
    .reg .b64 %data, %source, %key, %left, %right, %t, %u, %sum_low, %sum_high, %table, %workspace, %report, %slot;
    .reg .b64 %scan, %tallies, %hits, %value, %handle_first, %handle_span, %low<8>, %high<8>;
    .shared .align 16 .b8 warp_sums[256];
    .shared .align 8 .b64 shared_slot;
    .shared .align 4 .b32 shared_is_last;

    mov.u32 %thread, %tid.x;
    mov.u32 %at, %ctaid.x;
    mov.u32 %chunk, %at;
    mov.u32 %b, 32;
)";

// {0} is the offset of a scan's first block, and {1} that of the scan.
constexpr const char* scan_choose = R"(
    ld.param.u32 %a, [arguments+{0}];
    setp.ge.u32 %p, %at, %a;
    @%p sub.u32 %chunk, %at, %a;
    @%p mov.u32 %b, {1};
)";

// The chunk takes half of the registers, so the other arguments are read where they are needed.
constexpr const char* scan_read_arguments = R"(
    mov.u64 %scan, arguments;
    mad.wide.u32 %scan, %b, 1, %scan;
    ld.param.u64 %data, [%scan];
    ld.param.u32 %size, [%scan+8];
    ld.param.u64 %key, [%scan+16];
    shl.b32 %first, %chunk, 16;
    mad.lo.u32 %first, %thread, 16, %first;
    mad.wide.u32 %source, %first, 1, %data;
    mov.u64 %sum_low, 0;
    mov.u64 %sum_high, 0;
)";

// In these, {0} is the row and {1} its offset in the chunk.
constexpr const char* scan_load_row = R"(
    mov.u64 %low{0}, 0;
    mov.u64 %high{0}, 0;
    add.u32 %at, %first, {1};
    setp.lt.u32 %p, %at, %size;
    @%p ld.global.v2.u64 {{%low{0}, %high{0}}}, [%source+{1}];
)";

constexpr const char* scan_begin_surface = R"(
    ld.param.v2.u32 {%from, %to}, [%scan+80];
    setp.eq.u32 %p, %from, 0;
    @%p bra load_memory;
)";

constexpr const char* scan_load_surface_row = R"(
    mov.u64 %low{0}, 0;
    mov.u64 %high{0}, 0;
    add.u32 %at, %first, {1};
    setp.lt.u32 %p, %at, %size;
    add.u32 %at, %at, %to;
    div.u32 %b, %at, %from;
    mul.lo.u32 %a, %b, %from;
    sub.u32 %a, %at, %a;
    @%p suld.b.2d.v2.b64.zero {{%low{0}, %high{0}}}, [%data, {{%a, %b}}];
)";

constexpr const char* scan_hash_round = R"(
    xor.b64 %t, {0}, %key;
    mul.hi.u64 %u, %t, {2:#x};
    mul.lo.u64 %t, %t, {2:#x};
    xor.b64 %t, %t, %u;
    xor.b64 {1}, {1}, %t;
)";

constexpr const char* scan_add_row = R"(
    add.u32 %at, %first, {1};
    setp.lt.u32 %p, %at, %size;
    @%p add.u64 %sum_low, %sum_low, %left;
    @%p add.u64 %sum_high, %sum_high, %right;
)";

// The search for references starts with a test that rules out nearly all data without touching memory.
constexpr const char* scan_begin_sieve = R"(
    ld.param.u64 %hits, [%scan+56];
    setp.eq.u64 %p, %hits, 0;
    @%p bra reduce;
    ld.param.u64 %workspace, [%scan+32];
    ld.global.v2.u64 {%t, %u}, [%workspace];
    add.u64 %u, %u, %t;
    mov.b64 {%a, %upper_first}, %t;
    mov.b64 {%a, %upper_span}, %u;
    sub.u32 %upper_span, %upper_span, %upper_first;
    ld.global.v2.u64 {%handle_first, %handle_span}, [%workspace+16];
    setp.ne.u32 %is_candidate, %thread, %thread;
)";

constexpr const char* scan_sieve_value = R"(
    mov.b64 {{%a, %b}}, {0};
    sub.u32 %a, %a, %upper_first;
    sub.u32 %b, %b, %upper_first;
    min.u32 %a, %a, %b;
    setp.le.or.u32 %is_candidate, %a, %upper_span, %is_candidate;
    sub.u64 %t, {0}, %handle_first;
    setp.le.or.u64 %is_candidate, %t, %handle_span, %is_candidate;
)";

// Each of the thread's 32 words is taken as the upper half of a value, once among addresses and once among handles.
constexpr const char* scan_find_references = R"(
    @!%is_candidate bra reduce;
    ld.global.v2.u32 {%address_count, %target_count}, [%workspace+32];
    ld.param.u64 %tallies, [%scan+88];
    ld.param.u32 %flags, [%scan+12];
    mov.u32 %word, 0;
next_word:
    bfe.u32 %a, %word, 3, 3;
    bfe.u32 %b, %word, 1, 2;
    mad.lo.u32 %at, %a, 8192, %first;
    mad.lo.u32 %at, %b, 4, %at;
    and.b32 %a, %flags, 2;
    or.b32 %a, %a, %at;
    setp.eq.u32 %p, %a, 0;
    setp.ge.or.u32 %p, %at, %size, %p;
    @%p bra word_done;
    and.b32 %a, %word, 1;
    setp.ne.u32 %q, %a, 0;
    and.b32 %a, %word, 3;
    setp.eq.u32 %p, %a, 1;
    @%p bra word_done;
    selp.b32 %from, %address_count, 0, %q;
    selp.b32 %to, %target_count, %address_count, %q;
    mad.wide.u32 %t, %at, 1, %data;
    ld.global.u32 %a, [%t+-4];
    ld.global.u32 %b, [%t];
    mov.b64 %value, {%a, %b};
    selp.b64 %t, 16, 0, %q;
    add.u64 %t, %t, %workspace;
    ld.global.v2.u64 {%t, %u}, [%t];
    sub.u64 %t, %value, %t;
    setp.gt.u64 %p, %t, %u;
    setp.eq.or.u32 %p, %from, %to, %p;
    @%p bra word_done;
search:
    add.u32 %middle, %from, %to;
    shr.u32 %middle, %middle, 1;
    mad.wide.u32 %t, %middle, 16, %workspace;
    ld.global.v2.u64 {%t, %u}, [%t+48];
    setp.eq.u32 %p, %middle, %from;
    @%p bra found;
    setp.le.u64 %p, %t, %value;
    selp.b32 %from, %middle, %from, %p;
    selp.b32 %to, %to, %middle, %p;
    bra search;
found:
    sub.u64 %t, %value, %t;
    setp.gt.u64 %p, %t, %u;
    @%p bra word_done;
    add.u32 %a, %at, 4;
    not.b32 %a, %a;
    mad.wide.u32 %t, %middle, 4, %tallies;
    ld.volatile.global.u32 %b, [%t+8];
    setp.gt.u32 %p, %a, %b;
    @%p atom.global.max.u32 %b, [%t+8], %a;
word_done:
    add.u32 %word, %word, 1;
    setp.lt.u32 %p, %word, 64;
    @%p bra next_word;
    membar.gl;
reduce:
)";

constexpr const char* scan_add_neighbour = R"(
    mov.b64 {{%a, %b}}, {0};
    shfl.sync.bfly.b32 %a, %a, {1}, 31, -1;
    shfl.sync.bfly.b32 %b, %b, {1}, 31, -1;
    mov.b64 %t, {{%a, %b}};
    add.u64 {0}, {0}, %t;
)";

// One thread compares the sums with the table, and takes a record and a slot for a chunk that changed.
constexpr const char* scan_decide = R"(
    and.b32 %a, %thread, 31;
    setp.eq.u32 %p, %a, 0;
    shr.u32 %a, %thread, 5;
    mov.u64 %u, warp_sums;
    mad.wide.u32 %t, %a, 16, %u;
    @%p st.shared.v2.u64 [%t], {%sum_low, %sum_high};
    bar.sync 0;
    ld.param.u64 %report, [%scan+40];
    ld.param.u64 %tallies, [%scan+88];
    setp.ne.u32 %p, %thread, 0;
    @%p bra decided;
    ld.param.u32 %flags, [%scan+12];
    ld.param.u64 %table, [%scan+24];
    shr.u32 %chunk, %first, 16;
    mad.wide.u32 %table, %chunk, 16, %table;
    ld.global.v2.u64 {%left, %right}, [%table];
    mov.u32 %count, 1;
next_warp:
    mad.wide.u32 %t, %count, 16, %u;
    ld.shared.v2.u64 {%t, %value}, [%t];
    add.u64 %sum_low, %sum_low, %t;
    add.u64 %sum_high, %sum_high, %value;
    add.u32 %count, %count, 1;
    setp.lt.u32 %p, %count, 16;
    @%p bra next_warp;
    mov.u64 %slot, 0;
    and.b32 %a, %flags, 1;
    setp.eq.u32 %p, %a, 0;
    setp.eq.and.u64 %p, %left, %sum_low, %p;
    setp.eq.and.u64 %p, %right, %sum_high, %p;
    @%p bra counted;
    st.global.v2.u64 [%table], {%sum_low, %sum_high};
    atom.global.add.u32 %position, [%tallies], 1;
    membar.gl;
    ld.param.u64 %table, [%scan+64];
    ld.param.u64 %left, [%scan+72];
    and.b64 %t, %sum_low, 65535;
    mad.lo.u64 %table, %t, 16, %table;
    xor.b64 %left, %left, %sum_low;
    and.b32 %a, %flags, 4;
    setp.ne.u32 %p, %a, 0;
    @%p st.global.v2.u64 [%table], {%left, %sum_high};
    and.b32 %a, %flags, 8;
    setp.ne.u32 %p, %a, 0;
    @%p ld.global.v2.u64 {%t, %u}, [%table];
    setp.eq.and.u64 %p, %t, %left, %p;
    setp.eq.and.u64 %p, %u, %sum_high, %p;
    ld.param.u64 %t, [%scan+48];
    setp.ne.and.u64 %p, %t, 0, !%p;
    mad.wide.u32 %t, %position, 8, %t;
    @%p ld.volatile.global.u64 %slot, [%t];
    selp.b32 %a, 1, 0, %p;
    mad.wide.u32 %t, %position, 32, %report;
    st.global.v2.u64 [%t+16], {%sum_low, %sum_high};
    st.global.v2.u32 [%t+32], {%chunk, %a};
counted:
    st.shared.u64 [shared_slot], %slot;
    atom.global.add.u32 %a, [%tallies+4], 1;
    sub.u32 %b, %size, 1;
    shr.u32 %b, %b, 16;
    setp.eq.u32 %p, %a, %b;
    selp.b32 %a, 1, 0, %p;
    st.shared.u32 [shared_is_last], %a;
decided:
    bar.sync 0;
    ld.shared.u64 %slot, [shared_slot];
    setp.ne.u64 %q, %slot, 0;
    mad.wide.u32 %slot, %thread, 16, %slot;
)";

constexpr const char* scan_send_row = R"(
    add.u32 %at, %first, {1};
    setp.lt.and.u32 %p, %at, %size, %q;
    @%p st.global.v2.u64 [%slot+{1}], {{%low{0}, %high{0}}};
)";

// A scan's last block to finish reports the totals and clears them, which saves the host a clear and a copy.
constexpr const char* scan_epilogue = R"(
    ld.shared.u32 %a, [shared_is_last];
    setp.eq.u32 %p, %a, 0;
    @%p ret;
    membar.gl;
    setp.ne.u32 %p, %thread, 0;
    @%p bra report_hits;
    atom.global.exch.b32 %a, [%tallies], 0;
    st.global.u32 [%report], %a;
    st.global.u32 [%tallies+4], 0;
report_hits:
    ld.param.u64 %hits, [%scan+56];
    ld.param.u64 %workspace, [%scan+32];
    setp.eq.u64 %p, %hits, 0;
    @%p ret;
    ld.global.u32 %target_count, [%workspace+36];
    mov.u32 %position, %thread;
next_hit:
    setp.ge.u32 %p, %position, %target_count;
    @%p ret;
    mad.wide.u32 %t, %position, 4, %tallies;
    atom.global.exch.b32 %a, [%t+8], 0;
    mad.wide.u32 %t, %position, 4, %hits;
    st.global.u32 [%t], %a;
    add.u32 %position, %position, 512;
    bra next_hit;
}
)";

}  // namespace

std::string scan_kernel_ptx(bool reads_surfaces) {
    std::string ptx = scan_prologue;
    for (std::size_t scan = 1; scan < ScanLaunch::most_scans; ++scan) {
        ptx +=
            text(scan_choose, scan * sizeof(std::uint32_t), offsetof(ScanLaunch, scans) + scan * sizeof(ScanArguments));
    }
    ptx += scan_read_arguments;
    if (reads_surfaces) {
        ptx += scan_begin_surface;
        for (unsigned row = 0; row < rows_in_chunk; ++row) {
            ptx += text(scan_load_surface_row, row, row * row_bytes);
        }
        ptx += "bra loaded;\nload_memory:\n";
    }
    for (unsigned row = 0; row < rows_in_chunk; ++row) {
        ptx += text(scan_load_row, row, row * row_bytes);
    }
    ptx += text("loaded:\ncvt.u64.u32 %t, %thread;\nmad.lo.u64 %key, %t, {:#x}, %key;\n", lean_hash::key_step);
    for (unsigned row = 0; row < rows_in_chunk; ++row) {
        ptx += text("mov.u64 %left, %low{0};\nmov.u64 %right, %high{0};\n", row);
        for (unsigned round = 0; round < std::size(lean_hash::multipliers); round += 2) {
            ptx += text(scan_hash_round, "%left", "%right", lean_hash::multipliers[round]);
            ptx += text(scan_hash_round, "%right", "%left", lean_hash::multipliers[round + 1]);
        }
        ptx += text(scan_add_row, row, row * row_bytes);
        ptx += text("add.u64 %key, %key, {:#x};\n", lean_hash::key_step * scan_threads);
    }
    ptx += scan_begin_sieve;
    for (unsigned row = 0; row < rows_in_chunk; ++row) {
        ptx += text(scan_sieve_value, text("%low{}", row)) + text(scan_sieve_value, text("%high{}", row));
    }
    ptx += scan_find_references;
    for (unsigned distance = 16; distance != 0; distance /= 2) {
        ptx += text(scan_add_neighbour, "%sum_low", distance) + text(scan_add_neighbour, "%sum_high", distance);
    }
    ptx += scan_decide;
    for (unsigned row = 0; row < rows_in_chunk; ++row) {
        ptx += text(scan_send_row, row, row * row_bytes);
    }
    return ptx + scan_epilogue;
}

}  // namespace d4r::capture

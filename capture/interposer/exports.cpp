// Exports every driver symbol as a jump through a slot. A jump forwards any signature untouched, including those that
// the headers of this build do not know. The first call fills the slot with a hook or with the driver's function.
#include "capture/interposer/exports.h"

#include <atomic>

#include "capture/interposer/hooks.h"

#ifndef __x86_64__
#error "the interposer's jumps are written for x86-64"
#endif

// Each export is padded to this size, so that they form an array.
#define D4R_EXPORT_BYTES "32"

asm(R"(
    .pushsection .text
    .balign )" D4R_EXPORT_BYTES R"(
    .globl d4r_exports
    .hidden d4r_exports
d4r_exports:
    .set .Lslot, 0
    .macro d4r_export symbol
    .globl \symbol
    .type \symbol, @function
\symbol:
    endbr64
    movl $.Lslot, %r11d
    jmp *d4r_export_slots + 8 * .Lslot(%rip)
    .size \symbol, . - \symbol
    .balign )" D4R_EXPORT_BYTES R"(
    .set .Lslot, .Lslot + 1
    .endm
)"
#define D4R_ENTRY_POINT(symbol, version, handling) "d4r_export " #symbol "\n"
#include "formats/driver/entry_points.def"
#undef D4R_ENTRY_POINT
    R"(
    # Keeps the argument registers while the slot in r11d is filled. No driver call takes more than two floats.
d4r_first_call:
    endbr64
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    pushq %\register
    .endr
    subq $40, %rsp
    movups %xmm0, (%rsp)
    movups %xmm1, 16(%rsp)
    movl %r11d, %edi
    call d4r_fill_export_slot
    movups (%rsp), %xmm0
    movups 16(%rsp), %xmm1
    addq $40, %rsp
    .irp register, r9, r8, rcx, rdx, rsi, rdi
    popq %\register
    .endr
    jmp *%rax
    .popsection

    .pushsection .data
    .balign 8
    .globl d4r_export_slots
    .hidden d4r_export_slots
d4r_export_slots:
    .rept .Lslot
    .quad d4r_first_call
    .endr
    .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] extern char d4r_exports[][32];
[[gnu::visibility("hidden")]] extern std::atomic<void*> d4r_export_slots[];
}

namespace d4r::capture {
namespace {

template <CUresult Result>
CUresult answer() {
    return Result;
}

}  // namespace

void* exported_address(EntryPoint entry_point) {
    return d4r_exports[raw(entry_point)];
}

extern "C" [[gnu::used]] void* d4r_fill_export_slot(EntryPoint entry_point) noexcept {
    const Driver* driver = real_driver();
    if (driver == nullptr) {
        return reinterpret_cast<void*>(answer<CUDA_ERROR_NO_DEVICE>);
    }
    void* target = driver->address(entry_point);
    if (target == nullptr) {
        target = reinterpret_cast<void*>(answer<CUDA_ERROR_NOT_SUPPORTED>);
    } else if (const EntryPointInfo& entry = info_of(entry_point); entry.handling != Handling::forwarded) {
        void* const hook = hook_for(entry_point);
        if (entry.handling == Handling::unrecorded) {
            note_gap(text("kernels launched by {} are not recorded", entry.plain_name()));
        } else if (hook == nullptr) {
            note_gap(text("this build has no hook for {}", entry.symbol));
        }
        target = hook != nullptr ? hook : target;
    }
    return d4r_export_slots[raw(entry_point)] = target;
}

}  // namespace d4r::capture

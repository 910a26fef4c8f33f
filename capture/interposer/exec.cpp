// The exec family ends a process's recording as an exit does, but runs no handler.
#include <dlfcn.h>

#include <cerrno>

#include "capture/interposer/process.h"
#include "capture/interposer/real_driver.h"

// Jumps, because execl and its kin are variadic, and the C library's own reach the kernel without an exported call.
asm(R"(
    .pushsection .text
    .irp symbol, execl, execle, execlp, execv, execve, execveat, execvp, execvpe, fexecve
    .pushsection .rodata
.Lname_of_\symbol:
    .asciz "\symbol"
    .popsection
    .globl \symbol
    .type \symbol, @function
\symbol:
    endbr64
    leaq .Lname_of_\symbol(%rip), %r11
    jmp d4r_exec
    .size \symbol, . - \symbol
    .endr

d4r_exec:
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    pushq %\register
    .endr
    movq %r11, %rdi
    call d4r_prepare_exec
    movq %rax, %r11
    .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
    popq %\register
    .endr
    jmp *%r11
    .popsection
)");

namespace d4r::capture {
namespace {

int missing_exec() {
    errno = ENOSYS;
    return -1;
}

}  // namespace

extern "C" [[gnu::used]] void* d4r_prepare_exec(const char* symbol) noexcept {
    finish_archive_before_exec();
    void* const function = system_dlsym()(RTLD_NEXT, symbol);
    return function != nullptr ? function : reinterpret_cast<void*>(missing_exec);
}

}  // namespace d4r::capture

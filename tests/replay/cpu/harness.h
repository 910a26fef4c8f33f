// Runs small kernels on the executor, with buffers of words at made-up device addresses.
#pragma once

#include <gmock/gmock.h>

#include <deque>

#include "replay/cpu/executor.h"

namespace d4r::cpu::test {

using Words = std::vector<std::uint32_t>;

inline constexpr std::string_view module_header = ".version 8.3\n.target sm_89\n.address_size 64\n";

// A module with the kernel `test(data)`. The body starts at line 10, with %data (its argument), %thread, %block, and
// %own (the address of the thread's word in the grid) set, and %r0 to %r7, %x0 to %x3 and %p0 to %p3 declared.
// `declarations` must be one line.
std::string kernel_with(std::string_view body, std::string_view declarations = {});

class Machine {
public:
    explicit Machine(const std::vector<std::string>& modules);

    // Maps a copy of the words, with a gap after it.
    std::uint64_t add_buffer(const Words& words);
    Words read(std::uint64_t address) const;
    RunResult run(std::string_view kernel, const LaunchShape& shape, const std::vector<std::uint64_t>& arguments,
                  const RunOptions& options = {}) const;

    Program program;
    AddressSpace memory;

private:
    std::deque<Words> buffers_;
    std::uint64_t next_address_ = 0x7f00'0000'0000;
};

// These run kernel_with(...) on a zeroed buffer with a word for each thread.
Words result_of(const std::string& module, const LaunchShape& shape, const RunOptions& options = {});
std::vector<Finding> findings_of(const std::string& module, const LaunchShape& shape);

// The message of the fault that it must throw, which must be of this kind.
std::string fault_of(KernelFault::Kind kind, const std::function<void()>& action);
// The message of the Error that it must throw.
std::string error_of(const std::function<void()>& action);

}  // namespace d4r::cpu::test

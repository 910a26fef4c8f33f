// The CPU executor: loads PTX and runs its kernels with an NVIDIA GPU's results.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/launch.h"
#include "replay/cpu/address_space.h"
#include "replay/cpu/fault.h"
#include "replay/cpu/numerics.h"

namespace d4r::cpu {

// A fault that hardware would hide, found by RunOptions::check. Reported once for each kind and line.
struct Finding {
    enum class Kind { out_of_bounds, misaligned, unwritten_shared, shared_race, divergent_barrier };

    Kind kind = Kind::out_of_bounds;
    std::uint32_t line = 0;
    Dimensions block;
    Dimensions thread;
    std::string message;
};

class Observer;

// Is told, from every thread of a run, of each access to global memory and to images. It slows the run down.
class AccessWatcher {
public:
    virtual ~AccessWatcher() = default;

    // An atomic access reads.
    virtual void accessed(ByteView bytes, bool reads) = 0;
    // Some texels of a texture, whose bytes these are.
    virtual void sampled(ByteView image) = 0;
};

struct RunOptions {
    unsigned threads = 0;  // 0: one for each processor
    bool check = false;
    std::chrono::milliseconds timeout{0};         // 0: none
    std::uint32_t multiprocessors = 132;          // what %nsmid reads
    std::function<void(std::string_view)> print;  // takes vprintf's text, in block order; dropped if empty
    // How long every thread may poll memory that does not change before that is a deadlock. 0: for ever, which suits
    // a kernel that waits for the host.
    std::chrono::milliseconds patience{5000};
    std::vector<Dimensions> only_blocks;  // if any are named, the rest of the grid does not run
    Observer* observer = nullptr;         // see observer.h
    AccessWatcher* watcher = nullptr;
};

struct RunResult {
    std::vector<Finding> findings;
    std::uint64_t warp_instructions = 0;
};

struct ProgramOptions {
    Numerics numerics = Numerics::hopper;
    bool fuse_multiply_adds = true;  // as ptxas does, except at JIT optimisation level 0
};

struct GlobalVariable {
    std::string name;
    std::uint64_t size = 0;
    std::uint64_t alignment = 1;
    bool points_to_functions = false;  // its initial value does, as a table of virtual functions
};

struct KernelInfo {
    std::string name;
    std::vector<Parameter> parameters;
    std::uint32_t static_shared_bytes = 0;
    std::uint32_t max_threads = 1024;  // from .maxntid or .reqntid
};

// One module, or several linked. A kernel is decoded when it is first used, so one that cannot run spoils no other.
class Program {
public:
    // Throws Error, with the line, for PTX that does not parse or link.
    explicit Program(const std::vector<std::string>& ptx_modules, const ProgramOptions& options = {});
    ~Program();
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    // The .global and .const variables. The caller owns their memory: it maps each one, and then places it.
    // Where several private variables have one name, the later ones are called NAME#2, NAME#3 and so on.
    const std::vector<GlobalVariable>& globals() const;
    void place_global(std::string_view name, DeviceAddress address);
    // Writes a variable's initial value. Those that it points to must have been placed.
    void initialize_global(std::string_view name, MutableByteView bytes) const;
    // Gives the functions that a variable points to the addresses that they have in this copy of its initial value,
    // where those are not zero. Must come before any variable is initialised and any kernel is decoded.
    void adopt_function_addresses(std::string_view name, ByteView initial_value);

    const std::vector<KernelInfo>& kernels() const;
    const KernelInfo* find_kernel(std::string_view name) const;
    // Decodes a kernel now. Throws Error, naming the instruction and its line, if the executor refuses it.
    void prepare(std::string_view kernel) const;
    // What could make the kernel's results differ from a GPU's, as phrases for people.
    std::vector<std::string> suspects(std::string_view kernel) const;

    // Runs to the end; several threads may call this at once. Throws as prepare() does, Error for a shape or an
    // argument block that the kernel cannot take, and KernelFault.
    RunResult run(std::string_view kernel, const LaunchShape& shape, ByteView arguments, const AddressSpace& memory,
                  const RunOptions& options = {}) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace d4r::cpu

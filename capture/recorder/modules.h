// The program's loaded modules and libraries, their kernels, and its JIT links.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "capture/recorder/resources.h"
#include "formats/driver/driver.h"
#include "formats/module/outline.h"

namespace d4r::capture {

struct LinkSource {
    std::uint32_t type = 0;  // CUjitInputType
    Bytes image;
};

struct Link {
    std::vector<LinkSource> sources;
    std::vector<Setting> jit_options;
};

// Never changes once loaded, so the journal may read it.
struct LoadedModule {
    ModuleId id{};
    Bytes image;  // a copy: the program may free its own after loading
    std::vector<Setting> jit_options;
    std::shared_ptr<const Link> link;  // what the image was linked from, if it was
};

// A CUmodule or a CUlibrary, and what has been learnt of it.
struct ModuleState {
    std::shared_ptr<LoadedModule> loaded;
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
    CUcontext context = nullptr;  // modules only: a library spans contexts
    std::optional<ModuleOutline> outline;
    std::map<std::pair<CUcontext, std::string>, ResourcePointer> globals;
    std::map<std::string, std::map<std::uint32_t, std::int64_t>> function_attributes;  // by kernel
};

struct CountedKernel;

struct KnownKernel {
    std::shared_ptr<ModuleState> module;
    std::string name;
    bool is_library_kernel = false;  // a CUkernel, which launches take in place of a CUfunction
    std::optional<std::vector<Parameter>> parameters;
    CountedKernel* counted = nullptr;  // saves looking the name up at each launch
};

// Those of the options that can change generated code.
std::vector<Setting> code_options(unsigned count, const CUjit_option* options, void* const* values);

// Not thread-safe: the session's lock guards it.
class ModuleTable {
public:
    ModuleTable(const Driver& driver, ResourceTable& resources) : driver_(driver), resources_(resources) {}

    // `state` comes with its handle, and its context if it is a module.
    void add(ModuleState state, ByteView image, std::vector<Setting> jit_options);
    // A library's CUmodule in one context.
    void add_alias(CUmodule module, CUlibrary library);
    void add_kernel(const void* kernel, const void* owner, const std::string& name, bool is_library_kernel);
    // The CUfunction of a CUkernel.
    void add_function(CUfunction function, CUkernel kernel);
    void remove(const void* owner);
    void remove_context(CUcontext context);

    std::shared_ptr<ModuleState> find_module(const void* owner) const;
    KnownKernel* known_kernel(const void* handle) {
        const auto found = kernels_.find(handle);
        return found == kernels_.end() ? nullptr : &found->second;
    }
    // Asks the driver about a handle that no hook saw. Null if that fails too.
    KnownKernel* find_kernel(const void* handle);

    // These throw Error if neither the driver nor the image can tell.
    const std::vector<Parameter>& parameters_of(KnownKernel& kernel, const void* handle, std::uint32_t capability);
    std::vector<ResourcePointer> globals_of(ModuleState& module, CUcontext context, std::uint32_t capability);
    // Null for a variable that the compiler dropped, as it does with those that nothing uses.
    ResourcePointer find_global(ModuleState& module, CUcontext context, const std::string& name);

    void start_link(CUlinkState state, std::vector<Setting> jit_options);
    void add_to_link(CUlinkState state, LinkSource source);
    void complete_link(CUlinkState state, ByteView image);
    void end_link(CUlinkState state);

private:
    void learn_owner_of(CUmodule module, const std::string& kernel_name);

    const Driver& driver_;
    ResourceTable& resources_;
    std::uint64_t last_id_ = 0;
    std::unordered_map<const void*, std::shared_ptr<ModuleState>> modules_;
    std::unordered_map<const void*, KnownKernel> kernels_;
    std::unordered_map<CUlinkState, Link> open_links_;
    // By the hash of the linked image, since programs copy it before they load it.
    std::unordered_map<std::size_t, std::shared_ptr<const Link>> completed_links_;
};

}  // namespace d4r::capture

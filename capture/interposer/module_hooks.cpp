// Follows modules, libraries, JIT links, and the handles of their kernels and globals.
#include "capture/interposer/hooks.h"
#include "formats/files.h"
#include "formats/module/image.h"

namespace d4r::capture {
namespace {

void loaded_module(Session& session, const CUmodule* module, const void* image, unsigned option_count = 0,
                   const CUjit_option* options = nullptr, void* const* values = nullptr) {
    session.modules.add({.module = *module, .context = session.current_context()}, image_at(image),
                        code_options(option_count, options, values));
}

void loaded_module_file(Session& session, const CUmodule* module, const char* path) {
    session.modules.add({.module = *module, .context = session.current_context()}, read_file(path), {});
}

void loaded_library(Session& session, const CUlibrary* library, const void* image, const CUjit_option* options,
                    void* const* values, unsigned option_count, auto... /*library_options*/) {
    session.modules.add({.library = *library}, image_at(image), code_options(option_count, options, values));
}

void loaded_library_file(Session& session, const CUlibrary* library, const char* path, const CUjit_option* options,
                         void* const* values, unsigned option_count, auto... /*library_options*/) {
    session.modules.add({.library = *library}, read_file(path), code_options(option_count, options, values));
}

void unloaded(Session& session, const void* owner) {
    session.modules.remove(owner);
}

void got_library_module(Session& session, const CUmodule* module, CUlibrary library) {
    session.modules.add_alias(*module, library);
}

void got_module_function(Session& session, const CUfunction* function, CUmodule module, const char* name) {
    session.modules.add_kernel(*function, module, name, false);
}

void got_library_kernel(Session& session, const CUkernel* kernel, CUlibrary library, const char* name) {
    session.modules.add_kernel(*kernel, library, name, true);
}

void got_kernel_function(Session& session, const CUfunction* function, CUkernel kernel) {
    session.modules.add_function(*function, kernel);
}

// The program can hand this address to the kernels of other modules.
void got_global(Session& session, const CUdeviceptr* /*address*/, const std::size_t* /*size*/, const void* owner,
                const char* name) {
    if (const auto module = session.modules.find_module(owner)) {
        session.modules.find_global(*module, session.current_context(), name);
    }
}

void set_function_attribute(Session& session, const void* handle, CUfunction_attribute attribute, int value) {
    if (const KnownKernel* kernel = session.modules.find_kernel(handle); kernel != nullptr && kernel->module) {
        kernel->module->function_attributes[kernel->name][attribute] = value;
    }
}

void set_kernel_attribute(Session& session, CUfunction_attribute attribute, int value, CUkernel kernel,
                          CUdevice /*device*/) {
    set_function_attribute(session, kernel, attribute, value);
}

void started_link(Session& session, unsigned option_count, const CUjit_option* options, void* const* values,
                  const CUlinkState* state) {
    session.modules.start_link(*state, code_options(option_count, options, values));
}

void linked_data(Session& session, CUlinkState state, CUjitInputType type, const void* data, std::size_t size,
                 auto... /*name_and_options*/) {
    // The driver reads PTX up to its NUL, whatever size it is told.
    const ByteView image =
        type == CU_JIT_INPUT_PTX && size == 0 ? image_at(data) : ByteView(static_cast<const std::byte*>(data), size);
    session.modules.add_to_link(state, {static_cast<std::uint32_t>(type), copy_of(image)});
}

void linked_file(Session& session, CUlinkState state, CUjitInputType type, const char* path, auto... /*options*/) {
    session.modules.add_to_link(state, {static_cast<std::uint32_t>(type), read_file(path)});
}

void completed_link(Session& session, CUlinkState state, void* const* image, const std::size_t* /*size*/) {
    if (image != nullptr) {
        session.modules.complete_link(state, image_at(*image));
    }
}

void ended_link(Session& session, CUlinkState state) {
    session.modules.end_link(state);
}

}  // namespace

std::vector<Hook> module_hooks() {
    return {
        D4R_AFTER(cuModuleLoad, loaded_module_file),
        D4R_AFTER(cuModuleLoadData, loaded_module),
        D4R_AFTER(cuModuleLoadDataEx, loaded_module),
        D4R_AFTER(cuModuleLoadFatBinary, loaded_module),
        D4R_AFTER(cuModuleGetFunction, got_module_function),
        D4R_AFTER(cuModuleGetGlobal_v2, got_global),
        D4R_BEFORE(cuModuleUnload, unloaded),
        D4R_AFTER(cuLibraryLoadData, loaded_library),
        D4R_AFTER(cuLibraryLoadFromFile, loaded_library_file),
        D4R_AFTER(cuLibraryGetModule, got_library_module),
        D4R_AFTER(cuLibraryGetKernel, got_library_kernel),
        D4R_AFTER(cuLibraryGetGlobal, got_global),
        D4R_BEFORE(cuLibraryUnload, unloaded),
        D4R_AFTER(cuKernelGetFunction, got_kernel_function),
        D4R_AFTER(cuFuncSetAttribute, set_function_attribute),
        D4R_AFTER(cuKernelSetAttribute, set_kernel_attribute),
        D4R_AFTER(cuLinkCreate, started_link),
        D4R_AFTER(cuLinkCreate_v2, started_link),
        D4R_AFTER(cuLinkAddData, linked_data),
        D4R_AFTER(cuLinkAddData_v2, linked_data),
        D4R_AFTER(cuLinkAddFile, linked_file),
        D4R_AFTER(cuLinkAddFile_v2, linked_file),
        D4R_AFTER(cuLinkComplete, completed_link),
        D4R_BEFORE(cuLinkDestroy, ended_link),
    };
}

}  // namespace d4r::capture

// The two ways in which a program finds driver functions at run time: dlsym and cuGetProcAddress.
#include <dlfcn.h>

#include "capture/interposer/exports.h"
#include "capture/interposer/hooks.h"

// The C library's dlsym reads its return address to learn who is asking, which decides what RTLD_NEXT and RTLD_DEFAULT
// mean. So it must be jumped to, with the caller's return address in place, and a compiler cannot promise that.
asm(R"(
    .pushsection .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    endbr64
    movq (%rsp), %rdx
    pushq %rdi
    pushq %rsi
    pushq %rdx
    call d4r_choose_symbol_lookup
    popq %rdx
    popq %rsi
    popq %rdi
    jmp *%rax
    .size dlsym, . - dlsym
    .popsection
)");

namespace d4r::capture {
namespace {

bool launches_kernels(EntryPoint entry_point) {
    return info_of(entry_point).plain_name().find("Launch") != std::string_view::npos;
}

void* address_for_program(const Driver& driver, EntryPoint entry_point) {
    return info_of(entry_point).handling == Handling::forwarded ? driver.address(entry_point)
                                                                : exported_address(entry_point);
}

void* look_up_driver_symbol(void* library, const char* symbol) noexcept {
    void* const found = system_dlsym()(library, symbol);
    const std::optional<EntryPoint> entry_point = find_entry_point(symbol);
    if (found == nullptr || !entry_point) {
        return found;
    }
    const bool is_own = is_in_interposer(found);
    const Driver* driver = real_driver(is_own ? nullptr : found);
    if (driver == nullptr) {
        return found;
    }
    if (!is_own && !is_driver_imposed() && found != driver->address(*entry_point)) {
        if (launches_kernels(*entry_point)) {
            note_gap(
                text("the program opened a second driver, and only launches through {} are recorded; "
                     "--driver makes one stand in for both",
                     driver->path()));
        }
        return found;
    }
    // Asking again leaves dlerror() as the program expects, and a symbol that the driver lacks stays missing.
    return system_dlsym()(driver->library(), symbol) == nullptr ? nullptr : address_for_program(*driver, *entry_point);
}

// The variant that the driver chose is known by its address. A driver that hands out addresses other than those of
// its symbols is taken to have chosen as NVIDIA's does.
std::optional<EntryPoint> identify(const Driver& driver, const char* name, const void* address, int version,
                                   cuuint64_t flags) {
    const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    const std::optional<EntryPoint> expected = choose_variant(name, version, per_thread);
    if (expected && driver.address(*expected) == address) {
        return expected;
    }
    for (const EntryPointInfo& entry : entry_points()) {
        if (driver.address(entry.id) == address && std::string_view(entry.symbol).starts_with(name)) {
            return entry.id;
        }
    }
    return expected;
}

CUresult put_hook_in_place(CUresult result, const char* name, void** address, int version, cuuint64_t flags) {
    if (result == CUDA_SUCCESS && name != nullptr && address != nullptr && *address != nullptr) {
        const Driver& driver = *real_driver();
        const std::optional<EntryPoint> entry_point = identify(driver, name, *address, version, flags);
        if (entry_point && info_of(*entry_point).handling != Handling::forwarded && driver.has(*entry_point)) {
            *address = exported_address(*entry_point);
        }
    }
    return result;
}

CUresult get_proc_address(const char* name, void** address, int version, cuuint64_t flags) {
    const CUresult result = D4R_CALL(*real_driver(), cuGetProcAddress, name, address, version, flags);
    return put_hook_in_place(result, name, address, version, flags);
}

CUresult get_proc_address_v2(const char* name, void** address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
    const CUresult result = D4R_CALL(*real_driver(), cuGetProcAddress_v2, name, address, version, flags, status);
    return put_hook_in_place(result, name, address, version, flags);
}

}  // namespace

// A sanitizer calls dlsym before it can run instrumented code.
extern "C" [[gnu::used, gnu::no_sanitize_thread]] SymbolLookup d4r_choose_symbol_lookup(void* library,
                                                                                        const char* symbol,
                                                                                        const void* caller) noexcept {
    // The default scope has the interposer in it already, and RTLD_NEXT is another interposer's way to the driver.
    if (library == RTLD_DEFAULT || library == RTLD_NEXT || symbol == nullptr || !find_entry_point(symbol)) {
        return system_dlsym();
    }
    // A driver that wraps another looks its symbols up too, and must not be led back to itself.
    const Driver* driver = is_driver_imposed() ? real_driver() : loaded_real_driver();
    if (driver != nullptr && library_holding(caller) == library_holding(driver->address(EntryPoint::cuInit))) {
        return system_dlsym();
    }
    return look_up_driver_symbol;
}

std::vector<Hook> symbol_lookup_hooks() {
    return {{EntryPoint::cuGetProcAddress, reinterpret_cast<void*>(get_proc_address)},
            {EntryPoint::cuGetProcAddress_v2, reinterpret_cast<void*>(get_proc_address_v2)}};
}

}  // namespace d4r::capture

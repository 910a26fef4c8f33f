// Finds and pins the real driver, taking care never to take the interposer for it.
#include "capture/interposer/real_driver.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "capture/bridge.h"
#include "capture/interposer/exports.h"
#include "capture/settings.h"

namespace d4r::capture {
namespace {

std::atomic<const Driver*> loaded_driver = nullptr;
thread_local bool is_loading_driver = false;

std::string imposed_driver() {
    const std::string choice = Options::from_environment().driver;
    return choice == "system" ? std::string() : choice;
}

void* open_if_driver(const char* path, int extra_flags = 0) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL | extra_flags);
    const void* init = library == nullptr ? nullptr : system_dlsym()(library, "cuInit");
    return init == nullptr || is_in_interposer(init) ? nullptr : library;
}

// Opening the library again keeps it loaded, should the program close its own handle.
void* pin_library_holding(const void* address) {
    Dl_info origin{};
    return address == nullptr || dladdr(address, &origin) == 0 ? nullptr
                                                               : open_if_driver(origin.dli_fname, RTLD_NOLOAD);
}

// A driver that links libcuda.so.1 can have the interposer among its dependencies.
void* find_outside_interposer(void* library, const char* symbol) {
    void* address = system_dlsym()(library, symbol);
    const std::optional<EntryPoint> entry_point = find_entry_point(symbol);
    return entry_point && address == exported_address(*entry_point) ? nullptr : address;
}

void* open_driver(const void* offered) {
    const std::string bridged = take_bridged_driver();
    if (const std::string choice = imposed_driver(); !choice.empty()) {
        const std::string path = driver_library_for(choice);
        if (void* library = open_if_driver(path.c_str())) {
            return library;
        }
        const char* cause = dlerror();
        fail("cannot load the driver {}: {}", path, cause != nullptr ? cause : "it is the interposer itself");
    }
    if (offered != nullptr) {
        return pin_library_holding(offered);
    }
    if (void* linked = pin_library_holding(system_dlsym()(RTLD_NEXT, "cuInit"))) {
        return linked;
    }
    if (!bridged.empty()) {
        if (void* library = open_if_driver(bridged.c_str())) {
            return library;
        }
        const char* cause = dlerror();
        fail("cannot load the bridge's driver {}: {}", bridged,
             cause != nullptr ? cause : "it is the interposer itself");
    }
    for (const char* name : {"libcuda.so.1", "libcuda.so"}) {
        if (void* library = open_if_driver(name)) {
            return library;
        }
    }
    fail("no CUDA driver was found; name one with --driver or D4R_CAPTURE_DRIVER, where \"cpu\" needs no GPU");
}

}  // namespace

// A sanitizer gets here before it can run instrumented code, which std::atomic's functions would be.
[[gnu::no_sanitize_thread]] SymbolLookup system_dlsym() {
    static void* known = nullptr;
    void* function = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (function == nullptr) {
        // Every x86-64 glibc has this version of it, in libdl or, from 2.34, in libc.
        function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);
    }
    return reinterpret_cast<SymbolLookup>(function);
}

// No lock: the dynamic loader holds its own while constructors run, and they may call the driver.
const Driver* real_driver(const void* offered) {
    if (loaded_driver != nullptr || is_loading_driver) {
        return loaded_driver;
    }
    is_loading_driver = true;
    try {
        if (void* library = open_driver(offered)) {
            const auto* driver = new Driver(library, find_outside_interposer);
            const Driver* none = nullptr;
            if (!loaded_driver.compare_exchange_strong(none, driver)) {
                delete driver;
            }
        }
    } catch (const std::exception& error) {
        static std::atomic_flag is_reported;
        if (!is_reported.test_and_set()) {
            report(error.what());
        }
    }
    is_loading_driver = false;
    return loaded_driver;
}

const Driver* loaded_real_driver() {
    return loaded_driver;
}

bool is_driver_imposed() {
    static const bool is_imposed = !imposed_driver().empty();
    return is_imposed;
}

const void* library_holding(const void* address) {
    Dl_info origin{};
    return dladdr(address, &origin) == 0 ? nullptr : origin.dli_fbase;
}

bool is_in_interposer(const void* address) {
    return library_holding(address) == library_holding(&loaded_driver);
}

}  // namespace d4r::capture

// A CUDA driver library, loaded at run time, and typed calls into it.
#pragma once

#include <array>
#include <string>

#include "formats/driver/entry_points.h"
#include "formats/error.h"
#include "formats/launch.h"

namespace d4r {

class DriverError : public Error {
public:
    DriverError(CUresult result, const std::string& message) : Error(message), result_(result) {}
    CUresult result() const { return result_; }

private:
    CUresult result_;
};

// Safe to call from any thread. The library is never unloaded, since drivers do not survive that.
class Driver {
public:
    using SymbolFinder = void* (*)(void* library, const char* symbol);

    // Opens what a --driver option names. Throws Error.
    static Driver open(const std::string& choice);
    // Takes a library that dlopen has opened. The interposer brings its own finder, because it hooks dlsym.
    Driver(void* library, SymbolFinder find_symbol);

    void* library() const { return library_; }
    const std::string& path() const { return path_; }
    // Null where the driver lacks the symbol.
    void* address(EntryPoint entry_point) const { return addresses_[raw(entry_point)]; }
    bool has(EntryPoint entry_point) const { return address(entry_point) != nullptr; }

    // Use D4R_CALL. A symbol that the driver lacks answers CUDA_ERROR_NOT_SUPPORTED.
    template <typename Function, typename... Arguments>
    CUresult call(EntryPoint entry_point, Arguments... arguments) const {
        auto* function = reinterpret_cast<Function*>(address(entry_point));
        return function == nullptr ? CUDA_ERROR_NOT_SUPPORTED : function(arguments...);
    }

    // Use D4R_CHECK. Throws DriverError, naming the entry point and the result.
    void check(EntryPoint entry_point, CUresult result) const;
    // "CUDA_ERROR_OUT_OF_MEMORY (2)", as far as the driver can name it.
    std::string describe(CUresult result) const;

private:
    void* library_;
    std::string path_;
    std::array<void*, entry_point_count> addresses_{};
};

// What to hand to dlopen for a --driver option: "system", "cpu", or the path of a library or of its folder.
std::string driver_library_for(const std::string& choice);

// Fills in the device and driver fields of a provenance record. cuInit must have succeeded.
void describe_device(const Driver& driver, CUdevice device, Provenance& provenance);

}  // namespace d4r

#define D4R_CALL(driver, symbol, ...) \
    (driver).template call<decltype(::symbol)>(::d4r::EntryPoint::symbol __VA_OPT__(, ) __VA_ARGS__)
#define D4R_CHECK(driver, symbol, ...) (driver).check(::d4r::EntryPoint::symbol, D4R_CALL(driver, symbol, __VA_ARGS__))

// How the software driver's code fails: by throwing a CUresult, with a line for the user where a code says too little.
#pragma once

#include <string>

#include "formats/driver/cuda_api.h"

namespace d4r::software {

// Caught at the C boundary, which returns the result.
struct Status {
    CUresult result;
};

// Writes one line to standard error.
void report(const std::string& message);

inline void require(bool condition, CUresult result = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) {
        throw Status{result};
    }
}

[[noreturn]] inline void reject(CUresult result, const std::string& message) {
    report(message);
    throw Status{result};
}

// What a pointer argument that must not be null points to.
template <typename Value>
Value& required(Value* pointer) {
    require(pointer != nullptr);
    return *pointer;
}

template <typename Value, typename Source>
void store_if_wanted(Value* pointer, const Source& value) {
    if (pointer != nullptr) {
        *pointer = value;
    }
}

}  // namespace d4r::software

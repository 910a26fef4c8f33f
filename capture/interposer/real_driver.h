// The driver behind the interposer: the one that --driver names, or else the one that the program chose.
#pragma once

#include "formats/driver/driver.h"

namespace d4r::capture {

// The C library's dlsym. It allocates nothing, since allocators call dlsym before they work.
using SymbolLookup = void* (*)(void* library, const char* symbol);
SymbolLookup system_dlsym();

// Loads the driver on first use. `offered` is an address inside a library in which the program has just found a driver
// symbol. Null, after one message, if there is no driver; and null while this thread is loading it.
const Driver* real_driver(const void* offered = nullptr);
// Null until real_driver() has loaded it.
const Driver* loaded_real_driver();
// Whether the user named the driver, which then stands in for any that the program opens.
bool is_driver_imposed();

// The load address of the library that holds an address; null if none does.
const void* library_holding(const void* address);
bool is_in_interposer(const void* address);

}  // namespace d4r::capture

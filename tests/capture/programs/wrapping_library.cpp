// A library that wraps puts as overlays and allocators wrap things. RTLD_NEXT must lead from here to the C library.
#include <dlfcn.h>

extern "C" {

[[gnu::visibility("default")]] void* next_puts_of_library() {
    void* volatile next = dlsym(RTLD_NEXT, "puts");  // volatile: a tail call would change who is asking
    return next;
}

[[gnu::visibility("default")]] int puts(const char* line) {
    return reinterpret_cast<int (*)(const char*)>(next_puts_of_library())(line);
}
}

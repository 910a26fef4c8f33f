// Which words of a kernel's argument block are addresses or image handles, by data flow.
#pragma once

#include "formats/image_access.h"
#include "ptx/syntax.h"

namespace d4r::ptx {

// What the kernel does with the 8 bytes at one offset of its argument block.
struct ArgumentUse {
    std::uint32_t offset = 0;
    bool address = false;  // it is the base of a global or generic access, or is compared with one
    bool texture = false;
    bool surface = false;
    // Its value can also reach the results: it is stored, converted or multiplied. Null tests, alignment tests, and
    // comparisons and differences of two addresses do not count, since moving an allocation does not change them.
    bool data = false;
    // It is one of several argument words that are summed into an address, and the flow cannot tell base from offset.
    // `address` is then false.
    bool maybe_address = false;

    friend bool operator==(const ArgumentUse&, const ArgumentUse&) = default;
};

// An argument that is the handle of a texture or a surface. Vulkan's may have only 4 bytes; `uses` omits those.
struct HandleUse {
    std::uint32_t offset = 0;
    std::uint32_t size = 8;
    ObjectKind kind = ObjectKind::texture;
    bool data = false;  // as in ArgumentUse
    ImageAccess access;
};

// Each line is that of the first such instruction, or 0 if there is none.
struct ArgumentProvenance {
    std::vector<ArgumentUse> uses;          // ascending; words that the kernel never reads are absent
    std::uint32_t loaded_address_line = 0;  // an access through a pointer that came from memory
    std::uint32_t loaded_handle_line = 0;   // a texture or surface whose handle came from memory
    // `uses` may be incomplete: the argument block is indexed by a run-time value, its address escapes, or an address
    // or handle is put together in a way that the analysis cannot follow.
    std::uint32_t untracked_line = 0;
    std::vector<HandleUse> handles;                   // in no order; an offset may come several times
    std::optional<ImageAccess> access_by_any_handle;  // through those that are loaded or untracked, if there are any

    // What a launch with these arguments may do with an object. Nothing if it cannot use it.
    std::optional<ImageAccess> access_to(ObjectHandle handle, ByteView arguments) const;
};

// Widens `total` to cover `more` too.
void add_access(std::optional<ImageAccess>& total, const std::optional<ImageAccess>& more);

// Follows calls. The kernel must have no problems (first_problem).
ArgumentProvenance trace_arguments(const Module& module, const Function& kernel);

}  // namespace d4r::ptx

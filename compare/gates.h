// What the command line lets pass: limits for all kernels or for some, masks, element types, and cases allowed by name.
#pragma once

#include <functional>

#include "compare/rules.h"
#include "formats/launch.h"
#include "formats/selection.h"

namespace d4r::compare {

// One use of --gate, --ignore or --type.
struct KernelOption {
    std::string given;  // "--gate encode:min-psnr=50"
    KernelPattern kernel;
};

struct KernelGate : KernelOption {
    Tolerance tolerance;
};

// With a type, it says how to read bytes of buffers. Otherwise it ignores its bytes, its channels or its rectangle, or
// with none of the three, all of the resource.
struct GivenRule : KernelOption {
    std::optional<std::uint64_t> argument;  // only the resource that was found at this byte of the argument block
    std::optional<ResourceId> resource;
    std::optional<ElementType> type;
    std::optional<ByteRange> bytes;
    std::uint32_t channels = 0;
    std::optional<Rectangle> rectangle;
};

// Nothing but byte identity passes, unless it is allowed here. The limits are for kernels that have no others.
struct Gates : Tolerance {
    bool allow_flawed = false;
    bool allow_skipped = false;
    bool allow_incomplete = false;
    bool allow_empty = false;
    bool allow_unchecked_caps = false;
    bool require_native = false;
    bool allow_unpaired = false;
    bool omits_ssim = false;  // unless a limit needs it
    PsnrDefinition psnr;
    std::vector<KernelGate> by_kernel;
    std::vector<GivenRule> rules;

    const Tolerance& limits() const { return *this; }
    bool wants_ssim(const Tolerance& applied) const { return !omits_ssim || applied.min_ssim; }
    // That of the last --gate that matches.
    std::optional<Tolerance> limits_of(const std::string& kernel) const;
    // Adds the definition of PSNR, and the masks and types for one resource of a launch.
    void add_rules(const std::string& kernel, const Resource& resource, const ResourceUse& use,
                   ResourceRule& rule) const;
    // A misspelt name would leave its kernel under another gate, so this throws Error for a pattern that is not found.
    void require_kernels(const std::function<bool(const KernelPattern&)>& is_found) const;
};

// These read the value of an option, `[KERNEL:]ITEM,...`, and throw Error for one that is wrong.
KernelGate parse_gate(const std::string& value);
GivenRule parse_ignore(const std::string& value);
GivenRule parse_type(const std::string& value);
// Takes a limit's name as in --gate, such as "min-psnr". Errors start with `context`.
void set_limit(Tolerance& tolerance, std::string_view name, std::string_view value, std::string_view context);
// Takes "range", "reference" or a number.
void set_peak(PsnrDefinition& definition, std::string_view value);

}  // namespace d4r::compare

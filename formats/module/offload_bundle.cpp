// Finds a code object in one of clang's offload bundles, plain or compressed.
#include <elf.h>

#include "formats/module/code_object.h"
#include "formats/module/expansion.h"

namespace d4r {
namespace {

constexpr std::string_view bundle_magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view compressed_bundle_magic = "CCOB";

// After the magic come a version, a method, the sizes and an 8-byte hash. Version 2 added the total size, and version
// 3 widened both sizes.
Bytes expand_bundle(ByteView image) {
    constexpr std::uint16_t zstd_method = 1;
    const auto version = read_at<std::uint16_t>(image, 4);
    if (version < 1 || version > 3 || read_at<std::uint16_t>(image, 6) != zstd_method) {
        fail("the offload bundle is compressed in an unknown way; build it without --offload-compress");
    }
    const std::uint64_t size =
        version == 3 ? read_at<std::uint64_t>(image, 16) : read_at<std::uint32_t>(image, version == 1 ? 8 : 12);
    const std::uint64_t header_bytes = version == 3 ? 32 : 16 + 4 * version;
    const ByteView frame = slice(image, header_bytes, image.size() - header_bytes);
    Bytes expanded;
    try {
        expanded = expand_zstd(frame, size);
    } catch (const Error& error) {
        fail("the compressed offload bundle {}", error.what());
    }
    if (expanded.size() != size || !characters_of(expanded).starts_with(bundle_magic)) {
        fail("the compressed offload bundle is damaged");
    }
    return expanded;
}

// "gfx10-3-generic" serves gfx1030 to gfx1036. Returns how much of the target's name it fixes, or 0 if it does not fit.
std::size_t generic_fit(std::string_view processor, std::string_view target) {
    constexpr std::string_view ending = "-generic";
    if (!processor.ends_with(ending)) {
        return 0;
    }
    std::string family(processor.substr(0, processor.size() - ending.size()));
    std::erase(family, '-');
    // The data centre's chips share a prefix with a family, but not its instructions.
    const bool is_apart =
        (family == "gfx9" && (target == "gfx908" || target == "gfx90a" || !target.starts_with("gfx90"))) ||
        (family == "gfx12" && target.starts_with("gfx125"));
    const bool is_member = target.starts_with(family) || (family == "gfx94" && target == "gfx950");
    return is_member && !is_apart ? family.size() : 0;
}

}  // namespace

bool is_amd_code(ByteView image) {
    const std::string_view start = characters_of(image);
    return start.starts_with(bundle_magic) || start.starts_with(compressed_bundle_magic) ||
           (start.starts_with(ELFMAG) && image.size() >= sizeof(Elf64_Ehdr) &&
            read_at<Elf64_Ehdr>(image, 0).e_machine == EM_AMDGPU);
}

Bytes unbundle(ByteView image, std::string_view target) {
    if (characters_of(image).starts_with(compressed_bundle_magic)) {
        return unbundle(expand_bundle(image), target);
    }
    if (!characters_of(image).starts_with(bundle_magic)) {
        return copy_of(image);
    }
    struct Entry {
        std::uint64_t offset;
        std::uint64_t size;
        std::uint64_t id_size;
    };
    std::string others;
    Entry generic{};
    std::size_t closest_fit = 0;
    std::uint64_t offset = bundle_magic.size() + sizeof(std::uint64_t);
    for (auto left = read_at<std::uint64_t>(image, bundle_magic.size()); left > 0; --left) {
        const auto entry = read_at<Entry>(image, offset);
        // "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
        const std::string_view id = characters_of(slice(image, offset + sizeof entry, entry.id_size));
        offset += sizeof entry + id.size();
        if (const std::size_t start = id.find("gfx"); start != std::string_view::npos) {
            const std::string_view processor = id.substr(start, id.find(':', start) - start);
            if (target.empty() || processor == target) {
                return copy_of(slice(image, entry.offset, entry.size));
            }
            if (const std::size_t fit = generic_fit(processor, target); fit > closest_fit) {
                closest_fit = fit;
                generic = entry;
            }
            others += text("{}{}", others.empty() ? ", only for " : " and ", processor);
        }
    }
    if (closest_fit != 0) {
        return copy_of(slice(image, generic.offset, generic.size));
    }
    fail("the offload bundle has no code for {}{}", target.empty() ? "an AMD GPU" : target, others);
}

}  // namespace d4r

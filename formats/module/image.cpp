// Reads the headers of fatbins and cubins, and expands fatbin entries.
#include "formats/module/image.h"

#include <zstd.h>

#include <algorithm>
#include <tuple>

#include "formats/module/elf.h"
#include "formats/module/expansion.h"

namespace d4r {
namespace {

constexpr std::uint32_t fatbin_magic = 0xBA55ED50;
constexpr std::uint32_t wrapper_magic = 0x466243B1;

struct FatbinWrapper {
    std::uint32_t magic;
    std::uint32_t version;
    const void* fatbin;
};

struct FatbinHeader {
    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_size;
    std::uint64_t body_size;
};

struct EntryHeader {
    static constexpr std::uint64_t lz4 = 0x2000;
    static constexpr std::uint64_t zstd = 0x8000;
    static constexpr std::uint64_t one_device = 0x100000;
    static constexpr std::uint64_t family = 0x200000;

    std::uint16_t kind;
    std::uint16_t version;
    std::uint32_t header_size;
    std::uint64_t padded_size;
    std::uint32_t compressed_size;
    std::uint32_t unused_20[2];
    std::uint32_t architecture;
    std::uint64_t name;
    std::uint64_t flags;
    std::uint64_t unused_48;
    std::uint64_t expanded_size;
};
static_assert(sizeof(EntryHeader) == 64);

template <typename Value>
Value read_unbounded(const std::byte* pointer) {
    Value value;
    std::memcpy(&value, pointer, sizeof value);
    return value;
}

bool starts_with_magic(ByteView bytes, std::uint32_t magic) {
    return bytes.size() >= sizeof magic && read_at<std::uint32_t>(bytes, 0) == magic;
}

std::uint64_t cubin_size(const std::byte* start) {
    const auto header = read_unbounded<Elf64_Ehdr>(start);
    std::uint64_t end = std::max({sizeof header, header.e_phoff + std::uint64_t{header.e_phnum} * header.e_phentsize,
                                  header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize});
    // Toolchains write the two tables last, but nothing obliges them to.
    for (std::uint64_t index = 0; index < header.e_shnum; ++index) {
        const auto section = read_unbounded<Elf64_Shdr>(start + header.e_shoff + index * header.e_shentsize);
        // NVIDIA's own section types include ones that, like SHT_NOBITS, have a size and no bytes.
        if (section.sh_type != SHT_NOBITS && (section.sh_type < SHT_LOPROC || section.sh_offset >= end)) {
            end = std::max(end, section.sh_offset + section.sh_size);
        }
    }
    return end;
}

FatbinEntry entry_from(const EntryHeader& header, ByteView payload) {
    FatbinEntry entry{.architecture = header.architecture,
                      .reach = (header.flags & EntryHeader::one_device) != 0 ? FatbinEntry::Reach::one_device
                               : (header.flags & EntryHeader::family) != 0   ? FatbinEntry::Reach::family
                                                                             : FatbinEntry::Reach::later_devices,
                      .stored = payload,
                      .expanded_size = payload.size()};
    if (header.kind == 1 || header.kind == 2) {
        entry.kind = header.kind == 1 ? FatbinEntry::Kind::ptx : FatbinEntry::Kind::cubin;
    }
    // DLSS 310.9 has zstd frames that the flags do not announce.
    if ((header.flags & EntryHeader::zstd) != 0 || starts_with_magic(payload, ZSTD_MAGICNUMBER)) {
        entry.compression = FatbinEntry::Compression::zstd;
    } else if ((header.flags & EntryHeader::lz4) != 0) {
        entry.compression = FatbinEntry::Compression::lz4;
    }
    if (entry.compression != FatbinEntry::Compression::none) {
        entry.expanded_size = header.expanded_size;
        if (header.compressed_size != 0 && header.compressed_size <= payload.size()) {
            entry.stored = payload.first(header.compressed_size);
        }
    }
    return entry;
}

std::string without_padding(ByteView ptx) {
    const std::string_view characters = characters_of(ptx);
    return std::string(characters.substr(0, characters.find_last_not_of('\0') + 1));
}

// Empty if the image has no such machine code, or that has no such section.
std::string machine_code_section(ByteView image, std::uint32_t compute_capability, std::string_view name) {
    // A cubin within a library is given with all the bytes after it, which must not be copied.
    const bool is_cubin = image_kind(image) == ImageKind::cubin;
    const std::optional<Bytes> entry = is_cubin ? std::nullopt : cubin_for(image, compute_capability);
    if (!is_cubin && !entry) {
        return "";
    }
    try {
        return std::string(
            characters_of(ElfReader(entry ? ByteView(*entry) : image).contents_of(name).value_or(ByteView())));
    } catch (const Error& error) {
        fail("the cubin is damaged: {}", error.what());
    }
}

// With -lineinfo, which Triton always passes, ptxas keeps its input in the cubin: every line in its place, ended by a
// NUL, with debug directives and whole-line comments blanked.
std::optional<std::string> ptx_in_machine_code(ByteView image, std::uint32_t compute_capability) {
    std::string ptx = machine_code_section(image, compute_capability, ".nv_debug_ptx_txt");
    std::replace(ptx.begin(), ptx.end(), '\0', '\n');
    return ptx.empty() ? std::nullopt : std::optional(std::move(ptx));
}

}  // namespace

bool FatbinEntry::runs_on(std::uint32_t compute_capability) const {
    if (reach == Reach::one_device) {
        return architecture == compute_capability;
    }
    const bool stays_in_family = reach == Reach::family || kind == Kind::cubin;
    return architecture <= compute_capability && (!stays_in_family || architecture / 10 == compute_capability / 10);
}

ImageKind image_kind(ByteView image) {
    if (starts_with_magic(image, fatbin_magic)) {
        return ImageKind::fatbin;
    }
    return characters_of(image).starts_with(ELFMAG) ? ImageKind::cubin : ImageKind::ptx;
}

ByteView image_at(const void* pointer) {
    const auto* start = static_cast<const std::byte*>(pointer);
    // No magic number has a zero byte, so a text shorter than one is never read past its end.
    const ByteView first_bytes(start, strnlen(static_cast<const char*>(pointer), sizeof fatbin_magic));
    if (starts_with_magic(first_bytes, wrapper_magic)) {
        return image_at(read_unbounded<FatbinWrapper>(start).fatbin);
    }
    switch (image_kind(first_bytes)) {
        case ImageKind::fatbin: {
            const auto header = read_unbounded<FatbinHeader>(start);
            return {start, header.header_size + header.body_size};
        }
        case ImageKind::cubin: return {start, cubin_size(start)};
        case ImageKind::ptx: break;
    }
    return bytes_of(static_cast<const char*>(pointer));
}

std::vector<FatbinEntry> fatbin_entries(ByteView image) {
    if (image.size() < sizeof(FatbinHeader)) {
        fail("the fatbin is cut short: {} bytes do not hold its header", image.size());
    }
    const auto header = read_at<FatbinHeader>(image, 0);
    if (!fits_within(header.header_size, header.body_size, image.size())) {
        fail("the fatbin is cut short: it has {} bytes and its header promises {} after the first {}", image.size(),
             header.body_size, header.header_size);
    }
    std::vector<FatbinEntry> entries;
    for (ByteView rest = image.subspan(header.header_size, header.body_size); !rest.empty();) {
        const auto entry = rest.size() >= sizeof(EntryHeader) ? read_at<EntryHeader>(rest, 0) : EntryHeader{};
        if (entry.header_size < sizeof entry || !fits_within(entry.header_size, entry.padded_size, rest.size())) {
            fail("entry {} of the fatbin is cut short", entries.size() + 1);
        }
        entries.push_back(entry_from(entry, rest.subspan(entry.header_size, entry.padded_size)));
        rest = rest.subspan(entry.header_size + entry.padded_size);
    }
    return entries;
}

Bytes expand(const FatbinEntry& entry) {
    if (entry.compression == FatbinEntry::Compression::none) {
        return copy_of(entry.stored);
    }
    const bool is_zstd = entry.compression == FatbinEntry::Compression::zstd;
    try {
        return (is_zstd ? expand_zstd : expand_lz4)(entry.stored, entry.expanded_size);
    } catch (const Error& error) {
        fail("{} entry of the fatbin {}", is_zstd ? "a zstd" : "an LZ4", error.what());
    }
}

std::optional<std::string> ptx_for(ByteView image, std::uint32_t compute_capability) {
    const ImageKind kind = image_kind(image);
    if (kind != ImageKind::fatbin) {
        return kind == ImageKind::ptx ? without_padding(image) : ptx_in_machine_code(image, compute_capability);
    }
    const auto rank = [compute_capability](const FatbinEntry& entry) {
        const bool runs = entry.runs_on(compute_capability);
        const std::int64_t architecture = entry.architecture;
        const int narrowness = static_cast<int>(entry.reach);
        return std::tuple(runs, runs ? architecture : -architecture, runs ? narrowness : -narrowness);
    };
    std::optional<FatbinEntry> best;
    for (const FatbinEntry& entry : fatbin_entries(image)) {
        if (entry.kind == FatbinEntry::Kind::ptx && (!best || rank(entry) > rank(*best))) {
            best = entry;
        }
    }
    return best ? without_padding(expand(*best)) : ptx_in_machine_code(image, compute_capability);
}

std::optional<Bytes> cubin_for(ByteView image, std::uint32_t compute_capability) {
    const ImageKind kind = image_kind(image);
    if (kind != ImageKind::fatbin) {
        return kind == ImageKind::cubin ? std::optional(copy_of(image)) : std::nullopt;
    }
    const auto rank = [](const FatbinEntry& entry) { return std::pair(entry.architecture, entry.reach); };
    std::optional<FatbinEntry> best;
    for (const FatbinEntry& entry : fatbin_entries(image)) {
        if (entry.kind == FatbinEntry::Kind::cubin && entry.runs_on(compute_capability) &&
            (!best || rank(entry) > rank(*best))) {
            best = entry;
        }
    }
    return best ? std::optional(expand(*best)) : std::nullopt;
}

bool was_compiled_unfused(ByteView image, std::uint32_t compute_capability) {
    // The note ends with ptxas's options, each spelt one way and followed by a space.
    std::string note = machine_code_section(image, compute_capability, ".note.nv.tkinfo");
    std::replace(note.begin(), note.end(), '\0', ' ');
    return note.find(" -fmad false ") != std::string::npos || note.find(" -O 0 ") != std::string::npos ||
           note.find(" -g ") != std::string::npos;
}

}  // namespace d4r

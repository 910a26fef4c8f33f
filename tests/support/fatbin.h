// Makes fatbins, in every encoding.
#pragma once

#include <lz4.h>
#include <zstd.h>

#include <string>

#include "formats/bytes.h"

namespace d4r::test {

enum class Encoding { plain, lz4, zstd, unflagged_zstd };

struct EntryPlan {
    std::uint32_t architecture;
    std::string payload;
    Encoding encoding = Encoding::plain;
    std::uint16_t kind = 1;
    std::uint64_t flags = 0;
};

inline Bytes encode_entry(const EntryPlan& plan) {
    constexpr std::size_t header_size = 80;
    const std::string payload = plan.payload + '\0';
    Bytes entry(header_size + 2 * payload.size() + 64);
    auto* stored = reinterpret_cast<char*>(entry.data() + header_size);
    const std::size_t room = entry.size() - header_size;
    std::size_t size = 0;
    std::uint64_t flags = plan.flags | 0x11;
    if (plan.encoding == Encoding::plain) {
        size = payload.copy(stored, room);
    } else if (plan.encoding == Encoding::lz4) {
        size = LZ4_compress_default(payload.data(), stored, static_cast<int>(payload.size()), static_cast<int>(room));
        flags |= 0x2000;
    } else {
        size = ZSTD_compress(stored, room, payload.data(), payload.size(), 1);
        flags |= plan.encoding == Encoding::zstd ? 0x8000 : 0;
    }
    entry.resize(header_size + round_up(size, 8) + 8);
    write_at<std::uint16_t>(entry, 0, plan.kind);
    write_at<std::uint32_t>(entry, 4, header_size);
    write_at<std::uint64_t>(entry, 8, entry.size() - header_size);
    write_at<std::uint32_t>(entry, 16, plan.encoding == Encoding::zstd ? size : 0);
    write_at<std::uint32_t>(entry, 28, plan.architecture);
    write_at<std::uint64_t>(entry, 40, flags);
    write_at<std::uint64_t>(entry, 56, plan.encoding == Encoding::plain ? 0 : payload.size());
    return entry;
}

inline Bytes fatbin_of(const std::vector<EntryPlan>& plans) {
    Bytes image(16);
    for (const EntryPlan& plan : plans) {
        const Bytes entry = encode_entry(plan);
        image.insert(image.end(), entry.begin(), entry.end());
    }
    write_at<std::uint32_t>(image, 0, 0xBA55ED50);
    write_at<std::uint16_t>(image, 4, 1);
    write_at<std::uint16_t>(image, 6, 16);
    write_at<std::uint64_t>(image, 8, image.size() - 16);
    return image;
}

}  // namespace d4r::test

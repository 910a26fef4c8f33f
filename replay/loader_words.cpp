// Finds the address words from a module's outline, and swaps their values.
#include "replay/loader_words.h"

#include <set>

#include "formats/module/outline.h"

namespace d4r::replay {
namespace {

constexpr std::uint64_t word_bytes = sizeof(std::uint64_t);

std::optional<std::uint64_t> relocated(std::uint64_t pointer, std::span<const Placement> placements) {
    std::optional<std::uint64_t> past_an_end;
    for (const Placement& placement : placements) {
        const std::uint64_t offset = pointer - raw(placement.recorded);
        if (offset < placement.size) {
            return raw(placement.actual + offset);
        }
        if (offset == placement.size) {
            past_an_end = raw(placement.actual + offset);
        }
    }
    return past_an_end;
}

}  // namespace

AddressOffsets address_offsets_in(const ModuleCode& code, std::uint32_t compute_capability) {
    std::vector<ByteView> images = {code.image};
    for (const ModuleCode::Input& input : code.link_inputs) {
        images.emplace_back(input.image);
    }
    AddressOffsets offsets;
    for (const ByteView image : images) {
        try {
            for (GlobalOutline& global : outline_module(image, compute_capability).globals) {
                if (!global.address_offsets.empty()) {
                    offsets.try_emplace(global.name, std::move(global.address_offsets));
                }
            }
        } catch (const Error&) {
            // The back end has loaded this code. Without its outline a pointer may fault or differ, but never pass.
            continue;
        }
    }
    return offsets;
}

LoaderWords::LoaderWords(Backend& backend, const Resource& global, std::span<const std::uint64_t> offsets) {
    for (const std::uint64_t offset : std::set(offsets.begin(), offsets.end())) {
        if (fits_within(offset, word_bytes, global.size) &&
            fits_within(offset % chunk_bytes, word_bytes, chunk_bytes)) {
            Word word{offset % chunk_bytes};
            backend.read(global.id, offset, std::as_writable_bytes(std::span(&word.loaded, 1)));
            by_chunk_[offset / chunk_bytes].push_back(word);
        }
    }
}

void LoaderWords::to_device(std::uint64_t chunk, MutableByteView bytes, std::span<const Placement> placements) {
    for (Word& word : by_chunk_.at(chunk)) {
        word.recorded = read_at<std::uint64_t>(bytes, word.offset);
        word.uploaded = word.recorded == 0 ? 0 : relocated(word.recorded, placements).value_or(word.loaded);
        write_at(bytes, word.offset, word.uploaded);
    }
}

void LoaderWords::from_device(std::uint64_t chunk, MutableByteView bytes) const {
    for (const Word& word : by_chunk_.at(chunk)) {
        if (read_at<std::uint64_t>(bytes, word.offset) == word.uploaded) {
            write_at(bytes, word.offset, word.recorded);
        }
    }
}

}  // namespace d4r::replay

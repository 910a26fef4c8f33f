// Gives each of the engine's buffers an id, an address and its first contents.
#include "replay/engine/memory.h"

#include "formats/files.h"

namespace d4r::replay::engine {

const EngineResource& EngineMemory::buffer(const std::string& name, std::optional<std::uint64_t> size,
                                           const std::filesystem::path& file, bool lasting) {
    SharedBytes contents;
    if (!file.empty()) {
        SharedBytes& known = contents_[file];
        contents = known = known ? known : std::make_shared<const Bytes>(read_file(file));
        if (contents->empty()) {
            fail("{} is empty", file.string());
        }
        if (size && *size < contents->size()) {
            fail("{} has {} bytes, and the buffer only {}", file.string(), contents->size(), *size);
        }
    }
    const std::uint64_t bytes = size.value_or(contents ? contents->size() : 0);
    const auto [place, is_new] = buffers_.try_emplace({name, bytes, file, lasting});
    if (is_new) {
        const ResourceId id{first_engine_id + buffers_.size()};
        place->second = {{id, ResourceKind::device_memory, bytes, next_address_}, contents, lasting, name.empty()};
        // With a gap, so that an overrun is a fault on the processor.
        next_address_ = next_address_ + round_up(bytes, chunk_bytes) + chunk_bytes;
    }
    return place->second;
}

std::vector<std::filesystem::path> EngineMemory::files() const {
    std::vector<std::filesystem::path> paths;
    paths.reserve(contents_.size());
    for (const auto& [path, contents] : contents_) {
        paths.push_back(path);
    }
    return paths;
}

}  // namespace d4r::replay::engine

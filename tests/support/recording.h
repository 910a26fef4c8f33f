// Writes archives by hand, for tests that need a recording with a known flaw or result.
#pragma once

#include <map>

#include "formats/archive/writer.h"

namespace d4r::test {

template <typename Value>
Bytes bytes_from(const std::vector<Value>& values) {
    return copy_of(std::as_bytes(std::span(values)));
}

class Recording {
public:
    // The launches belong to module 1, whose image is `code`.
    Recording(const std::string& path, std::string_view code);

    ResourceId add(Resource resource, ByteView contents);
    ResourceId buffer(ByteView contents);
    ResourceId image(const ImageShape& shape);
    ResourceId global(const std::string& name, ByteView contents);
    DeviceAddress address(ResourceId resource) const { return resources_.at(resource).address; }
    // As a write between launches would.
    void overwrite(ResourceId resource, ByteView contents) { states_[resource] = writer.store(contents); }

    // A resource that a launch reaches, and what the launch leaves in it unless that is nothing new.
    struct Effect {
        ResourceId resource{};
        Bytes after;
    };
    // The next launch, of one thread, not yet written. Its arguments are the buffers' addresses and the handles of
    // surfaces over the images, in order.
    Launch next(const std::string& kernel, const std::vector<Effect>& effects);
    void launch(const std::string& kernel, const std::vector<Effect>& effects) { writer.write(next(kernel, effects)); }

    ArchiveWriter writer;
    std::uint64_t frame = 1;

private:
    std::map<ResourceId, Resource> resources_;
    std::map<ResourceId, Content> states_;
    DeviceAddress next_address_{0x5000'0000'0000};
    std::uint64_t launches_ = 0;
};

}  // namespace d4r::test

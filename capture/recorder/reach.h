// Finds everything that a launch can reach, by looking for values that are live addresses or handles.
#pragma once

#include <unordered_set>

#include "capture/recorder/targets.h"

namespace d4r::capture {

struct ReachedResource {
    ResourcePointer resource;
    ResourceUse use;  // without its contents
};

class Reach {
public:
    // Starts from the argument block and the module's globals. Nothing is added beyond `byte_limit`.
    Reach(std::shared_ptr<const ResourceIndex> index, ByteView arguments, const std::vector<ResourcePointer>& globals,
          std::uint64_t byte_limit);

    // Adds what the values in a reached buffer refer to. New resources go to the end of resources().
    void follow(ResourceId holder, std::span<const Reference> references);
    // The same for one value, where it is known which of the two it can be.
    void add_address(std::uint64_t value, const ResourceUse& route);
    void add_handle(std::uint64_t value, const ResourceUse& route);

    const std::shared_ptr<const ResourceIndex>& index() const { return index_; }
    const std::vector<ReachedResource>& resources() const { return resources_; }
    const std::vector<ImageObject>& objects() const { return objects_; }
    // What the launch can reach and the recording will lack.
    const std::vector<std::string>& omissions() const { return omissions_; }

private:
    bool add(const ResourcePointer& resource, ResourceUse use);
    void omit(std::string reason);

    std::shared_ptr<const ResourceIndex> index_;
    std::uint64_t byte_limit_;
    std::uint64_t bytes_ = 0;
    std::vector<ReachedResource> resources_;
    std::vector<ImageObject> objects_;
    std::vector<std::string> omissions_;
    std::unordered_set<const LiveResource*> added_;
    std::vector<bool> seen_buffers_;  // by position in the index
    std::vector<bool> seen_objects_;
};

// "the buffer at 0x7f0000 (4.1 kB)", for messages.
std::string describe(const LiveResource& resource);

}  // namespace d4r::capture

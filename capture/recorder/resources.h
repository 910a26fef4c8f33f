// The program's live allocations, arrays and image objects, and the look-up from a value to what it may refer to.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "formats/driver/cuda_api.h"
#include "formats/launch.h"

namespace d4r::capture {

struct LoadedModule;

struct LiveResource {
    Resource record;
    CUcontext context = nullptr;
    std::vector<CUarray> levels;           // arrays: the driver's array for each mip level
    std::shared_ptr<LoadedModule> module;  // module globals
    // A mapping in a reserved address range: a kernel may index on into the mappings that adjoin it.
    bool joins_neighbours = false;
    // Known only from the textures over it, so it lasts as long as they do.
    bool is_inferred = false;
    std::string obstacle;  // why its contents cannot be recorded, if they cannot
};
using ResourcePointer = std::shared_ptr<const LiveResource>;

struct LiveObject {
    ImageObject record;
    CUcontext context = nullptr;
    ResourcePointer resource;  // null if the object was made over something unknown
    std::string obstacle;      // why it cannot be described, if it cannot
};

struct ArrayLevel {
    ResourcePointer resource;
    std::uint32_t level = 0;
};

// What was alive at one moment. It never changes, so any thread may read it.
struct ResourceIndex {
    std::vector<ResourcePointer> buffers;  // by address
    std::vector<ResourcePointer> arrays;
    std::vector<LiveObject> objects;  // by handle
    std::uint64_t total_bytes = 0;

    // The position in `buffers` of the one that holds the address or, failing that, ends at it.
    std::optional<std::size_t> buffer_at(DeviceAddress address) const;
};

// Not thread-safe: the session's lock guards it.
class ResourceTable {
public:
    // Numbers the resource. Buffers that it overlaps must have been freed unseen, and are dropped.
    ResourcePointer add_buffer(LiveResource resource);
    // `handle` is the CUarray or CUmipmappedArray.
    ResourcePointer add_array(const void* handle, LiveResource resource);
    void add_object(const LiveObject& object);
    // A buffer over at least this range, which takes in the inferred ones that it overlaps. Null if it overlaps
    // another.
    ResourcePointer infer_buffer(DeviceAddress address, std::uint64_t size, CUcontext context);

    // What cuMemMap placed. It is a buffer while it is readable.
    void add_mapping(DeviceAddress address, std::uint64_t size);
    void set_mappings_readable(DeviceAddress address, std::uint64_t size, bool is_readable);
    void remove_mappings(DeviceAddress address, std::uint64_t size);

    void remove_buffers(DeviceAddress address, std::uint64_t size);
    void remove_array(const void* handle);
    void remove_object(ObjectKind kind, ObjectHandle handle, CUcontext context);
    void remove_context(CUcontext context);
    void remove_globals_of(const LoadedModule& module);

    ResourcePointer buffer_at(DeviceAddress address) const;
    // Mappings count, readable or not.
    bool overlaps(DeviceAddress address, std::uint64_t size) const;
    // Finds a mipmapped array by its own handle, as level 0, and by its levels' handles.
    ArrayLevel array(const void* handle) const;
    // Each context counts its handles from 1. Where several have the same one, it means this context's object.
    std::shared_ptr<const ResourceIndex> index(CUcontext context = nullptr);

    // The resources removed since the last call. Those that came and went with no call of this or of index() in
    // between are in no record, and are left out.
    std::vector<ResourceId> take_released();

private:
    ResourcePointer admit(LiveResource resource);
    void note_release(ResourceId resource);
    std::multimap<ObjectHandle, LiveObject>::iterator find_object(ObjectKind kind, ObjectHandle handle,
                                                                  CUcontext context);
    template <typename Predicate>
    void remove_where(const Predicate& matches);

    std::uint64_t last_id_ = 0;
    std::uint64_t last_recordable_id_ = 0;
    std::map<DeviceAddress, ResourcePointer> buffers_;
    std::unordered_map<const void*, ArrayLevel> arrays_;
    std::multimap<ObjectHandle, LiveObject> objects_;
    std::map<DeviceAddress, std::uint64_t> mappings_;  // their sizes
    std::vector<ResourceId> released_;
    std::shared_ptr<const ResourceIndex> index_;  // null after a change
    CUcontext index_context_ = nullptr;
};

}  // namespace d4r::capture

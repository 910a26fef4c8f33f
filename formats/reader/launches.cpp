// The public reader's launches, and the bytes of their resources.
#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "formats/image_window.h"
#include "formats/missing_states.h"
#include "formats/names.h"
#include "formats/reader/boundary.h"
#include "formats/texels.h"

namespace d4r::reader {
namespace {

struct OpenLaunch;

struct OpenImage : d4r_image {
    explicit OpenImage(const ImageShape& shape) : d4r_image{}, texel(shape.texel), texel_name(texel.name()) {
        const LevelExtent extent = shape.extent(0);
        format_name = texel_name.c_str();
        format = raw(texel.format);
        channels = texel.channels;
        texel_size = texel.is_known() ? texel.texel_bytes() : 0;
        width = extent.width;
        height = extent.height;
        slices = extent.slices;
        levels = shape.level_count();
        flags = shape.flags;
    }

    TexelFormat texel;
    std::string texel_name;
};

struct OpenResource : d4r_resource {
    const OpenLaunch* launch = nullptr;
    const ResourceUse* use = nullptr;
    // By moment. They are listed at the first read, so that reading a large resource in pieces walks its tree once.
    mutable std::array<std::vector<ChunkId>, 2> chunks;
};

struct OpenLaunch : d4r_launch {
    std::shared_ptr<const ArchiveReader> file;
    Launch record;
    mutable std::mutex chunks_mutex;

    // What the public fields point into.
    std::string demangled_name;
    std::vector<Resource> reach;
    std::deque<OpenImage> images;
    std::deque<d4r_sampler> samplers;
    PointerList<d4r_parameter> parameter_list;
    PointerList<d4r_resource, OpenResource> resource_list;
    PointerList<d4r_image_object> object_list;
    PointerList<d4r_flaw> flaw_list;
};

d4r_sampler public_sampler(const Sampler& sampler) {
    const auto& modes = sampler.address_modes;
    const auto& border = sampler.border_bits;
    return {.address_modes = {raw(modes[0]), raw(modes[1]), raw(modes[2])},
            .filter = raw(sampler.filter),
            .flags = sampler.flags,
            .max_anisotropy = sampler.max_anisotropy,
            .mip_filter = raw(sampler.mip_filter),
            .mip_bias = sampler.mip_bias,
            .min_mip_level = sampler.min_mip_level,
            .max_mip_level = sampler.max_mip_level,
            .border_bits = {border[0], border[1], border[2], border[3]}};
}

void describe_reach(OpenLaunch& launch) {
    launch.reach = launch.file->checked_resources(launch.record);
    std::map<ResourceId, const d4r_resource*> by_id;
    for (std::size_t position = 0; position < launch.reach.size(); ++position) {
        const Resource& recorded = launch.reach[position];
        OpenResource& resource = launch.resource_list.add();
        resource.launch = &launch;
        resource.use = &launch.record.resources[position];
        resource.id = raw(recorded.id);
        resource.kind = raw(recorded.kind);
        resource.size = recorded.size;
        resource.address = raw(recorded.address);
        resource.name = recorded.name.c_str();
        resource.image = recorded.kind == ResourceKind::array ? &launch.images.emplace_back(recorded.shape) : nullptr;
        const bool is_known = !lacks_state(launch.record, recorded.id, StateMoment::before) &&
                              !lacks_state(launch.record, recorded.id, StateMoment::after);
        resource.changed = is_known && resource.use->before == resource.use->after ? 0 : 1;
        by_id[recorded.id] = &resource;
    }
    launch.resource_count = launch.resource_list.size();
    launch.resources = launch.resource_list.data();

    for (const ImageObject& object : launch.record.objects) {
        const ImageDescription& description = object.description;
        const bool is_texture = description.kind == ObjectKind::texture;
        launch.object_list.add() = {
            .handle = raw(object.handle),
            .resource = by_id.at(object.resource),
            .offset = object.offset,
            .row_pitch = description.row_pitch,
            .image = window_of(description) ? by_id.at(object.resource)->image
                                            : &launch.images.emplace_back(description.shape),
            .sampler = is_texture ? &launch.samplers.emplace_back(public_sampler(description.sampler)) : nullptr};
    }
    launch.image_object_count = launch.object_list.size();
    launch.image_objects = launch.object_list.data();
}

void describe_call(OpenLaunch& launch) {
    const Launch& record = launch.record;
    launch.number = record.index;
    launch.frame = record.frame;
    launch.kernel = record.kernel.c_str();
    launch.demangled_name = demangled(record.kernel);
    launch.demangled_kernel = launch.demangled_name.c_str();
    launch.module_id = raw(record.module);
    std::ranges::copy(std::array{record.shape.grid.x, record.shape.grid.y, record.shape.grid.z}, launch.grid);
    std::ranges::copy(std::array{record.shape.block.x, record.shape.block.y, record.shape.block.z}, launch.block);
    launch.dynamic_shared_size = record.shape.dynamic_shared_bytes;
    launch.is_cooperative = record.shape.cooperative ? 1 : 0;
    launch.stream = record.stream;

    launch.argument_size = record.arguments.size();
    launch.arguments = record.arguments.data();
    for (const Parameter& parameter : record.parameters) {
        launch.parameter_list.add() = {parameter.offset, parameter.size};
    }
    launch.parameter_count = launch.parameter_list.size();
    launch.parameters = launch.parameter_list.data();

    for (const Flaw& flaw : record.flaws) {
        launch.flaw_list.add() = {raw(flaw.kind), flaw.reason.c_str()};
    }
    launch.flaw_count = launch.flaw_list.size();
    launch.flaws = launch.flaw_list.data();
}

const std::vector<ChunkId>& listed_chunks(const OpenResource& resource, bool is_before) {
    const std::lock_guard lock(resource.launch->chunks_mutex);
    std::vector<ChunkId>& chunks = resource.chunks[is_before ? 0 : 1];
    if (chunks.empty()) {
        chunks = resource.launch->file->chunks_of(is_before ? resource.use->before : resource.use->after);
    }
    return chunks;
}

void read_state(const OpenResource& resource, bool is_before, std::uint64_t offset, MutableByteView bytes) {
    const OpenLaunch& launch = *resource.launch;
    const auto place = [&] {
        return text("resource {} {} launch {}", resource.id, is_before ? "before" : "after", launch.number);
    };
    if (!fits_within(offset, bytes.size(), resource.size)) {
        throw Refusal(D4R_ERROR_ARGUMENT, text("{}: {} bytes at offset {} run past its {} bytes", place(), bytes.size(),
                                               offset, resource.size));
    }
    if (lacks_state(launch.record, resource.use->resource, is_before ? StateMoment::before : StateMoment::after)) {
        throw Refusal(D4R_ERROR_NOT_RECORDED, text("{} was not recorded; the launch's flaws say why", place()));
    }
    const std::vector<ChunkId>& chunks = listed_chunks(resource, is_before);
    Bytes whole;
    while (!bytes.empty()) {
        const std::uint64_t index = offset / chunk_bytes;
        if (launch.record.lean && !launch.file->has_chunk(chunks.at(index))) {
            throw Refusal(D4R_ERROR_LEAN, text("{}: this lean archive has only a digest of the bytes from offset {}; "
                                               "make a full one with `d4r-archive expand --launch {}`",
                                               place(), offset, launch.number));
        }
        const std::uint64_t size = chunk_size(resource.size, index);
        const std::uint64_t skipped = offset % chunk_bytes;
        const MutableByteView part = bytes.first(std::min(bytes.size(), size - skipped));
        if (part.size() == size) {
            launch.file->read_chunk(chunks.at(index), part);
        } else {
            whole.resize(size);
            launch.file->read_chunk(chunks.at(index), whole);
            std::ranges::copy(slice(ByteView(whole), skipped, part.size()), part.begin());
        }
        offset += part.size();
        bytes = bytes.subspan(part.size());
    }
}

}  // namespace
}  // namespace d4r::reader

using namespace d4r;
using namespace d4r::reader;

d4r_status d4r_launch_read(const d4r_archive* archive, size_t position, const d4r_launch** launch) {
    return guarded([&] {
        required(launch, "launch") = nullptr;
        const OpenArchive& source = opened(archive);
        if (position >= source.entries.size()) {
            throw Refusal(D4R_ERROR_ARGUMENT, text("there is no position {} in an archive of {}", position,
                                                   counted(source.entries.size(), "launch", "launches")));
        }
        auto result = std::make_unique<OpenLaunch>();
        result->file = source.file;
        try {
            result->record = source.file->launch(source.entries[position]);
            describe_call(*result);
            describe_reach(*result);
        } catch (const Error& error) {
            fail("launch {}: {}", source.entries[position].index, error.what());
        }
        *launch = result.release();
    });
}

void d4r_launch_release(const d4r_launch* launch) {
    delete static_cast<const OpenLaunch*>(launch);
}

d4r_status d4r_resource_read(const d4r_resource* resource, d4r_moment moment, uint64_t offset, size_t size,
                             void* bytes) {
    return guarded([&] {
        auto* const start = static_cast<std::byte*>(bytes);
        read_state(static_cast<const OpenResource&>(required(resource, "resource")), moment == D4R_BEFORE, offset,
                   {size == 0 ? start : &required(start, "bytes"), size});
    });
}

d4r_status d4r_image_decode(const d4r_image* image, const void* texels, size_t texel_count, float* values) {
    return guarded([&] {
        const TexelFormat& texel = static_cast<const OpenImage&>(required(image, "image")).texel;
        if (!texel.is_known()) {
            throw Refusal(D4R_ERROR_ARGUMENT, text("texels of the format {} cannot be decoded", texel.name()));
        }
        if (texel_count != 0) {
            const auto* const start = &required(static_cast<const std::byte*>(texels), "texels");
            decode_texels(texel, {start, texel_count * texel.texel_bytes()},
                          {&required(values, "values"), texel_count * texel.channels});
        }
    });
}

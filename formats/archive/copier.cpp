// Copies each chunk, module and resource once, when a launch first needs it.
#include "formats/archive/copier.h"

#include <array>

#include "formats/parallel.h"
#include "formats/presented.h"
#include "formats/stage_dump.h"

namespace d4r {

std::uint32_t element_bytes_of(const Resource& resource) {
    const bool has_texels = resource.kind == ResourceKind::array && resource.shape.texel.is_known();
    return has_texels ? resource.shape.texel.texel_bytes() : 0;
}

ArchiveCopier::ArchiveCopier(const ArchiveReader& source, ArchiveWriter& writer) : source_(source), writer_(writer) {
    for (auto& transfer : source.transfers()) {
        transfers_.insert(std::move(transfer));
    }
    for (const auto& release : source.releases()) {
        releases_.insert(release);
    }
}

Content ArchiveCopier::store(std::vector<ChunkId> chunks, std::uint64_t size, std::uint32_t element_bytes,
                             const ChunkSource& read) {
    std::vector<std::uint64_t> missing;
    for (std::uint64_t index = 0; index < chunks.size(); ++index) {
        if (!is_constant(chunks[index]) && !stored_.contains(chunks[index])) {
            missing.push_back(index);
        }
    }
    std::vector<ChunkId> copies(missing.size());
    constexpr std::size_t chunks_for_a_thread = 8;
    WorkerPool workers(std::clamp<std::size_t>(missing.size() / chunks_for_a_thread, 1, processor_count()));
    workers.for_each(missing.size(), [&](std::uint64_t item) {
        std::array<std::byte, chunk_bytes> buffer;
        const MutableByteView bytes = MutableByteView(buffer).first(chunk_size(size, missing[item]));
        if (read) {
            read(missing[item], bytes);
        } else {
            source_.read_chunk(chunks[missing[item]], bytes);
        }
        copies[item] = writer_.store_chunk(bytes, element_bytes);
    });
    for (std::size_t item = 0; item < missing.size(); ++item) {
        stored_.emplace(chunks[missing[item]], copies[item]);
    }
    for (ChunkId& id : chunks) {
        id = is_constant(id) ? id : stored_.at(id);
    }
    return writer_.store_tree(chunks, size);
}

Content ArchiveCopier::copy(const Content& content, std::uint32_t element_bytes) {
    return store(source_.chunks_of(content), content.size, element_bytes);
}

void ArchiveCopier::add_chunk(ByteView bytes) {
    const ChunkId id = writer_.store_chunk(bytes);
    stored_.emplace(id, id);
}

void ArchiveCopier::declare(ModuleId module) {
    if (modules_.contains(module)) {
        return;
    }
    Module record = source_.module(module);
    record.image = copy(record.image, 1);
    for (LinkInput& input : record.link_inputs) {
        input.image = copy(input.image, 1);
    }
    writer_.write(record);
    modules_.insert(module);
}

void ArchiveCopier::declare(ResourceId resource) {
    if (resources_.contains(resource)) {
        return;
    }
    const Resource record = source_.resource(resource);
    if (record.kind == ResourceKind::module_global) {
        declare(record.module);
    }
    writer_.write(record);
    resources_.insert(resource);
}

void ArchiveCopier::catch_up(const LaunchEntry& next) {
    auto release = releases_.upper_bound(offset_);
    const auto release_before = [&](std::uint64_t offset) {
        for (; release != releases_.end() && release->first < offset; ++release) {
            if (resources_.contains(release->second)) {
                writer_.write_release(release->second);
            }
        }
    };
    for (auto place = transfers_.upper_bound(offset_); place != transfers_.end() && place->first < next.offset;
         ++place) {
        const Transfer& transfer = place->second;
        release_before(place->first);
        declare(transfer.destination.resource);
        if (transfer.kind == TransferKind::copy) {
            declare(transfer.source.resource);
        }
        writer_.write(transfer);
    }
    release_before(next.offset);
    offset_ = offset_ == UINT64_MAX ? next.offset : std::max(offset_, next.offset);
}

void ArchiveCopier::copy_presented_image(std::uint64_t frame) {
    if (!keeps_presented_ || !frames_.insert(frame).second) {
        return;
    }
    if (std::optional<PresentedImage> image = source_.presented_image(frame)) {
        image->texels = copy(image->texels, image->shape.texel.texel_bytes());
        writer_.write(*image);
    }
}

void ArchiveCopier::write(const LaunchEntry& entry, const Launch& launch) {
    copy_presented_image(entry.frame);
    catch_up(entry);
    declare(launch.module);
    for (const ResourceUse& use : launch.resources) {
        declare(use.resource);
    }
    writer_.write(launch);
}

void ArchiveCopier::copy_launch(const LaunchEntry& entry) {
    Launch launch = source_.launch(entry);
    for (ResourceUse& use : launch.resources) {
        const std::uint32_t element_bytes = element_bytes_of(source_.resource(use.resource));
        use.before = copy(use.before, element_bytes);
        use.after = copy(use.after, element_bytes);
    }
    write(entry, launch);
    for (const StageDump& dump : source_.stage_dumps(entry.index)) {
        writer_.write(dump);
    }
}

void ArchiveCopier::write_hollow(const LaunchEntry& entry, Launch launch, Flaw why) {
    launch.module = {};
    launch.resources.clear();
    launch.objects.clear();
    launch.lean.reset();
    launch.flaws.push_back(std::move(why));
    write(entry, launch);
}

void ArchiveCopier::copy_gaps() {
    for (const std::string& gap : source_.gaps()) {
        writer_.write_gap(gap);
    }
}

}  // namespace d4r

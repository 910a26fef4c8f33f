// Finds the slots in a launch's memory, and moves registers between them and dumps.
#include "replay/probe/slots.h"

#include <algorithm>

#include "formats/archive/recognition.h"
#include "formats/files.h"

namespace d4r::replay::probe {
namespace {

// The resource, and the pointer's offset in it.
std::pair<const Resource*, std::uint64_t> slot_pointer(const SlotLayout& layout, const Launch& launch,
                                                       const Excerpt& excerpt) {
    if (layout.resource != 0) {
        const Reached* reached = excerpt.find(ResourceId{layout.resource});
        if (reached == nullptr) {
            fail("--slots: the launch does not reach resource {}", layout.resource);
        }
        return {&reached->resource, 0};
    }
    if (fits_within(layout.argument, 8, launch.arguments.size())) {
        const auto pointer = read_at<std::uint64_t>(launch.arguments, layout.argument);
        for (const auto& [resource, use] : excerpt.resources) {
            if (resource.kind != ResourceKind::array && pointer - raw(resource.address) < resource.size) {
                return {&resource, pointer - raw(resource.address)};
            }
        }
    }
    fail("--slots: its arguments have no pointer to a buffer at byte {}; set argument or resource", layout.argument);
}

}  // namespace

Slots::Slots(const SlotLayout& layout, const Launch& launch, const Excerpt& excerpt, const StageDump& form)
    : layout_(layout), launch_(launch.index), thread_bytes_(std::uint64_t{form.words_per_thread()} * 4) {
    const Dimensions grid = launch.shape.grid;
    layout_.row = layout.row != 0 ? layout.row : grid.x;
    layout_.size = layout.slot_bytes(form.words_per_thread());
    if (std::min(layout.threads, launch.shape.block.volume()) * thread_bytes_ > layout_.size) {
        fail("--slots: {} of {} bytes do not fit a slot of {}", counted(layout.threads, "thread"), thread_bytes_,
             layout_.size);
    }
    std::vector<bool> is_taken(layout.blocks);
    std::uint64_t slots = 0;
    for (std::uint32_t z = 0; z < (layout.plane == 0 ? 1 : grid.z) && number_of({0, 0, z}) < layout.blocks; ++z) {
        for (std::uint32_t y = 0; y < grid.y && number_of({0, y, z}) < layout.blocks; ++y) {
            for (std::uint32_t x = 0; x < grid.x && number_of({x, y, z}) < layout.blocks; ++x) {
                const std::uint64_t number = number_of({x, y, z});
                if (is_taken[number]) {
                    fail("--slots: two blocks have the number {}; raise row or plane", number);
                }
                is_taken[number] = true;
                slots = std::max(slots, number + 1);
                blocks_.push_back({x, y, z});
            }
        }
    }
    const auto [resource, offset] = slot_pointer(layout, launch, excerpt);
    resource_ = resource->id;
    resource_position_ =
        std::ranges::find(launch.resources, resource_, &ResourceUse::resource) - launch.resources.begin();
    range_ = {offset + layout.base, slots * layout_.size};
    if (!fits_within(range_.offset, range_.size, resource->size)) {
        fail("--slots: they end at byte {} of resource {}, which has {}; lower base or blocks", range_.end(),
             raw(resource_), resource->size);
    }
}

std::uint64_t Slots::number_of(Dimensions block) const {
    return block.x + block.y * layout_.row + block.z * layout_.plane;
}

std::uint64_t Slots::offset_of(Dimensions block, std::uint32_t thread) const {
    return number_of(block) * layout_.size + thread * thread_bytes_;
}

StageDump Slots::storable_part(const StageDump& dump) const {
    const std::size_t width = thread_bytes_ / 4;
    StageDump part = without_samples(dump);
    for (auto sample = dump.samples.begin(); sample != dump.samples.end();) {
        StageSample last{sample->block, 1, sample->step};
        std::map<std::uint32_t, const std::uint32_t*> latest;
        for (; sample != dump.samples.end() && sample->block == last.block; ++sample) {
            for (std::size_t index = 0; index < sample->threads.size() && sample->threads[index] < layout_.threads;
                 ++index) {
                latest[sample->threads[index]] = sample->words.data() + index * width;
                last.execution = sample->execution;
            }
        }
        for (const auto& [thread, words] : latest) {
            last.threads.push_back(thread);
            last.words.insert(last.words.end(), words, words + width);
        }
        if (!latest.empty()) {
            part.samples.push_back(std::move(last));
        }
    }
    return part;
}

Bytes Slots::produce(const StageDump& storable) const {
    Bytes bytes(range_.size);
    for (const StageSample& sample : storable.samples) {
        const ByteView words = std::as_bytes(std::span(sample.words));
        for (std::size_t index = 0; index < sample.threads.size(); ++index) {
            std::ranges::copy(
                slice(words, index * thread_bytes_, thread_bytes_),
                slice(MutableByteView(bytes), offset_of(sample.block, sample.threads[index]), thread_bytes_).begin());
        }
    }
    return bytes;
}

StageDump Slots::read(ByteView bytes, const StageDump& storable) const {
    StageDump dump = storable;
    for (StageSample& sample : dump.samples) {
        const MutableByteView words = std::as_writable_bytes(std::span(sample.words));
        for (std::size_t index = 0; index < sample.threads.size(); ++index) {
            std::ranges::copy(slice(bytes, offset_of(sample.block, sample.threads[index]), thread_bytes_),
                              slice(words, index * thread_bytes_, thread_bytes_).begin());
        }
    }
    return dump;
}

Bytes Slots::bytes_in(const Snapshot& state) const {
    Bytes bytes(range_.size);
    SnapshotEditor(state).read(range_.offset, bytes);
    return bytes;
}

Bytes Slots::bytes_in_file(const std::string& path) const {
    try {
        if (!is_archive(path)) {
            const Bytes whole = read_file(path);
            return whole.size() == range_.size ? whole : copy_of(slice(ByteView(whole), range_.offset, range_.size));
        }
        const ArchiveReader other(path);
        const std::vector<LaunchEntry> entries = other.launches({.launches = {std::to_string(launch_), "--launch"}});
        const std::vector<ResourceUse> uses =
            entries.empty() ? std::vector<ResourceUse>() : other.launch(entries[0]).resources;
        if (resource_position_ >= uses.size()) {
            fail("it has no launch {} with that buffer", launch_);
        }
        return bytes_in(RecordedStates(other).of(uses[resource_position_].after));
    } catch (const Error& error) {
        fail("--slots from={}: {}", path, error.what());
    }
}

}  // namespace d4r::replay::probe

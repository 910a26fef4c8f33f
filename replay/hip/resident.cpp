// Places a resource on the device, and moves its chunks.
#include "replay/hip/resident.h"

#include <numeric>

namespace d4r::replay::hip {
namespace {

// What every driver aligns allocations to. A buffer keeps its recorded offset from it, since kernels test alignment.
constexpr std::uint64_t kept_alignment = 256;

std::uint64_t next_version() {
    static std::uint64_t last = 0;
    return ++last;
}

}  // namespace

Resident::Resident(Device& device, Scanner& scanner, const Resource& resource)
    : device_(device),
      scanner_(scanner),
      resource_(resource),
      skew_(raw(resource.address) % kept_alignment),
      version_(next_version()),
      buffer_(device.allocate(std::max(resource.size, resource.size + skew_))) {
    check(device.runtime().clear(bytes().start, resource.size));
    if (resource.kind == ResourceKind::array) {
        array_.emplace(device, resource.shape).load_from(bytes().start);
    }
    // One chunk is fetched as fast as it is compared.
    Handle shadow = 0;
    if (resource.size > chunk_bytes && scanner.is_available() &&
        !device.runtime().allocate(shadow, resource.size).failed()) {
        shadow_ = {device.runtime(), HandleKind::buffer, shadow};
        check(device.runtime().clear(shadow, resource.size));
    }
}

void Resident::refresh_mirror() {
    if (array_ && std::exchange(mirror_is_stale_, false)) {
        array_->store_to(bytes().start);
    }
}

void Resident::upload(std::span<const std::uint64_t> chunks, const ChunkFiller& fill) {
    if (chunks.empty()) {
        return;
    }
    refresh_mirror();
    version_ = next_version();
    device_.upload(bytes(), shadow_.get(), chunks, fill);
    if (array_) {
        array_->load_from(bytes().start);
    }
}

void Resident::note_possible_write() {
    may_have_changed_ = true;
    mirror_is_stale_ = true;
}

void Resident::download_changes(const ChunkTaker& take) {
    if (!may_have_changed_) {
        return;
    }
    refresh_mirror();
    std::vector<std::uint64_t> chunks;
    if (shadow_) {
        chunks = scanner_.changed_chunks(bytes(), shadow_.get());
    } else {
        chunks.resize(chunk_count(resource_.size));
        std::iota(chunks.begin(), chunks.end(), 0);
    }
    device_.download(bytes(), chunks, take);
    if (shadow_ && !chunks.empty()) {
        const std::uint64_t start = chunks.front() * chunk_bytes;
        const std::uint64_t end = std::min(resource_.size, (chunks.back() + 1) * chunk_bytes);
        device_.copy_within_device(shadow_.get() + start, {bytes().start + start, end - start});
    }
    may_have_changed_ = false;
}

Owned Resident::save() {
    refresh_mirror();
    Owned saved = device_.allocate(resource_.size);
    device_.copy_within_device(saved.get(), bytes());
    return saved;
}

bool Resident::may_differ_from(const Owned& saved) {
    refresh_mirror();
    return !shadow_ || !scanner_.changed_chunks(bytes(), saved.get()).empty();
}

void Resident::restore(const Owned& saved) {
    device_.copy_within_device(bytes().start, {saved.get(), resource_.size});
    if (array_) {
        array_->load_from(bytes().start);
        mirror_is_stale_ = false;
    }
}

}  // namespace d4r::replay::hip

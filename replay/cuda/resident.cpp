// Places a resource on the device, and moves its chunks.
#include "replay/cuda/resident.h"

#include <numeric>

namespace d4r::replay::cuda {
namespace {

// What every driver aligns allocations to. A moved resource keeps its offset from it, since kernels test alignment.
constexpr std::uint64_t kept_alignment = 256;

}  // namespace

Resident::Resident(const Driver& driver, const Resource& resource, RecordedAddresses& addresses)
    : driver_(driver), resource_(resource), address_(raw(resource.address)) {
    if (resource.kind == ResourceKind::array) {
        array_.emplace(driver, resource.shape);
    } else {
        mappings_ = addresses.map(resource.address, resource.size);
    }
    if (mappings_.empty()) {
        const std::uint64_t skew = array_ ? 0 : address_ % kept_alignment;
        buffer_ = allocate_buffer(driver, std::max<std::uint64_t>({resource.size, resource.size + skew, 1}));
        address_ = buffer_.get() + skew;
    }
    D4R_CHECK(driver, cuMemsetD8_v2, address_, 0, resource.size);
    if (array_) {
        array_->load_from(address_);
    }
    add_shadow();
}

Resident::Resident(const Driver& driver, const Resource& resource, CUdeviceptr address)
    : driver_(driver), resource_(resource), address_(address) {
    add_shadow();
}

void Resident::add_shadow() {
    CUdeviceptr shadow = 0;
    // One chunk is fetched as fast as it is compared.
    if (resource_.size > chunk_bytes && D4R_CALL(driver_, cuMemAlloc_v2, &shadow, resource_.size) == CUDA_SUCCESS) {
        shadow_ = {driver_, shadow};
        D4R_CHECK(driver_, cuMemcpyDtoD_v2, shadow, address_, resource_.size);
    }
}

CUDA_RESOURCE_DESC Resident::describe(const ImageObject& object) const {
    return array_ ? array_->describe(object.description.storage, object.offset)
                  : describe_buffer(object.description, address_ + object.offset);
}

void Resident::refresh_mirror() {
    if (array_ && std::exchange(mirror_is_stale_, false)) {
        array_->store_to(address_);
    }
}

void Resident::upload(Staging& staging, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) {
    if (chunks.empty()) {
        return;
    }
    refresh_mirror();
    staging.upload(bytes(), shadow_ ? shadow_.get() : 0, chunks, fill);
    if (array_) {
        array_->load_from(address_);
    }
}

OwnedBuffer Resident::save() {
    refresh_mirror();
    OwnedBuffer saved = allocate_buffer(driver_, std::max<std::uint64_t>(resource_.size, 1));
    D4R_CHECK(driver_, cuMemcpyDtoDAsync_v2, saved.get(), address_, resource_.size, nullptr);
    return saved;
}

void Resident::restore(const OwnedBuffer& saved) {
    if (array_) {
        array_->load_from(saved.get());
    } else {
        D4R_CHECK(driver_, cuMemcpyDtoDAsync_v2, address_, saved.get(), resource_.size, nullptr);
    }
}

void Resident::note_possible_write() {
    may_have_changed_ = true;
    mirror_is_stale_ = true;
}

void Resident::download_changes(Staging& staging, Scanner& scanner, const ChunkTaker& take) {
    if (!may_have_changed_) {
        return;
    }
    refresh_mirror();
    std::vector<std::uint64_t> chunks;
    if (shadow_) {
        chunks = scanner.changed_chunks(bytes(), shadow_.get());
    } else {
        chunks.resize(chunk_count(resource_.size));
        std::iota(chunks.begin(), chunks.end(), 0);
    }
    try {
        staging.download(bytes(), chunks, take);
    } catch (...) {
        drop_shadow();  // It now holds changes that the host has not seen.
        throw;
    }
    may_have_changed_ = false;
}

}  // namespace d4r::replay::cuda

// Entry points that copy and fill memory, with CUDA's rules for when the call returns.
#include <algorithm>

#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

enum class Timing { synchronous, asynchronous };

struct Box {
    std::uint64_t row_bytes = 0;
    std::uint64_t rows = 1;
    std::uint64_t slices = 1;

    bool is_empty() const { return row_bytes == 0 || rows == 0 || slices == 0; }
};

// One end of a copy as the program names it.
struct Place {
    CUmemorytype type{};
    std::uint64_t address = 0;
    CUarray array = nullptr;
    std::uint64_t x_bytes = 0;
    std::uint64_t y = 0;
    std::uint64_t z = 0;
    std::uint64_t row_pitch = 0;
    std::uint64_t slice_rows = 0;
};

// The same, checked and found.
struct Side {
    enum class Kind { device, page_locked, pageable };

    Kind kind = Kind::device;
    SharedBytes first;
    std::uint64_t row_pitch = 0;
    std::uint64_t slice_pitch = 0;
};

Place on_host(const void* pointer) {
    return {CU_MEMORYTYPE_HOST, reinterpret_cast<std::uint64_t>(pointer)};
}

Place on_device(CUdeviceptr address) {
    return {CU_MEMORYTYPE_DEVICE, address};
}

Place anywhere(CUdeviceptr address) {
    return {CU_MEMORYTYPE_UNIFIED, address};
}

Place in_array(CUarray array, std::uint64_t offset) {
    return {.type = CU_MEMORYTYPE_ARRAY, .array = array, .x_bytes = offset};
}

Place described(CUmemorytype type, const void* host, CUdeviceptr device, Place rest) {
    rest.type = type;
    rest.address = type == CU_MEMORYTYPE_HOST ? on_host(host).address : device;
    return rest;
}

std::uint64_t multiply_add(std::uint64_t left, std::uint64_t right, std::uint64_t addend) {
    std::uint64_t result = 0;
    require(!__builtin_mul_overflow(left, right, &result) && !__builtin_add_overflow(result, addend, &result));
    return result;
}

Side find_in_array(const Call& call, const Place& place, const Box& box) {
    const std::shared_ptr<Array> array = call.device.arrays.at(place.array);
    const LevelExtent extent = array->shape.extent(0);
    const std::uint64_t texel_bytes = array->shape.texel.texel_bytes();
    const std::uint64_t row_pitch = extent.width * texel_bytes;
    require(place.x_bytes % texel_bytes == 0 && box.row_bytes % texel_bytes == 0);
    require(fits_within(place.x_bytes, box.row_bytes, row_pitch) && fits_within(place.y, box.rows, extent.height) &&
            fits_within(place.z, box.slices, extent.slices));
    const std::uint64_t offset = (place.z * extent.height + place.y) * row_pitch + place.x_bytes;
    return {Side::Kind::device, offset_into(array->bytes, offset), row_pitch, row_pitch * extent.height};
}

Side find_side(const Call& call, const Place& place, const Box& box) {
    if (place.type == CU_MEMORYTYPE_ARRAY) {
        return find_in_array(call, place, box);
    }
    require(place.type == CU_MEMORYTYPE_HOST || place.type == CU_MEMORYTYPE_DEVICE ||
            place.type == CU_MEMORYTYPE_UNIFIED);
    Side side{.row_pitch = place.row_pitch != 0 ? place.row_pitch : box.row_bytes};
    const std::uint64_t slice_rows = place.slice_rows != 0 ? place.slice_rows : box.rows;
    require(place.row_pitch == 0 || fits_within(place.x_bytes, box.row_bytes, place.row_pitch));
    require(box.slices == 1 || slice_rows >= box.rows);
    side.slice_pitch = multiply_add(side.row_pitch, slice_rows, 0);
    const auto offset_of = [&](std::uint64_t x, std::uint64_t y, std::uint64_t z) {
        return multiply_add(z, side.slice_pitch, multiply_add(y, side.row_pitch, x));
    };
    const std::uint64_t address = multiply_add(1, place.address, offset_of(place.x_bytes, place.y, place.z));
    const std::uint64_t span = offset_of(box.row_bytes, box.rows - 1, box.slices - 1);
    if (const Allocation* allocation = call.device.memory.find(address)) {
        side.kind = allocation->is_page_locked() ? Side::Kind::page_locked : Side::Kind::device;
        side.first = call.device.memory.bytes_at(address, span);
    } else {
        require(place.type != CU_MEMORYTYPE_DEVICE && place.address != 0 && !call.device.memory.is_reserved(address));
        side.kind = Side::Kind::pageable;
        side.first = SharedBytes(SharedBytes(), reinterpret_cast<std::byte*>(address));
    }
    return side;
}

void copy_box(const Side& to, const Side& from, const Box& box) {
    for (std::uint64_t slice = 0; slice < box.slices; ++slice) {
        for (std::uint64_t row = 0; row < box.rows; ++row) {
            std::memmove(to.first.get() + slice * to.slice_pitch + row * to.row_pitch,
                         from.first.get() + slice * from.slice_pitch + row * from.row_pitch, box.row_bytes);
        }
    }
}

// The program may reuse pageable memory as soon as the call returns.
Side staged(const Side& from, const Box& box) {
    const std::uint64_t slice_bytes = box.row_bytes * box.rows;
    Side stage{Side::Kind::page_locked, zeroed_bytes(slice_bytes * box.slices), box.row_bytes, slice_bytes};
    copy_box(stage, from, box);
    return stage;
}

CUDA_MEMCPY3D node_parameters(const Place& to, const Place& from, const Box& box) {
    return {.srcXInBytes = from.x_bytes,
            .srcY = from.y,
            .srcZ = from.z,
            .srcMemoryType = from.type,
            .srcHost = reinterpret_cast<const void*>(from.address),
            .srcDevice = from.address,
            .srcArray = from.array,
            .srcPitch = from.row_pitch,
            .srcHeight = from.slice_rows,
            .dstXInBytes = to.x_bytes,
            .dstY = to.y,
            .dstZ = to.z,
            .dstMemoryType = to.type,
            .dstHost = reinterpret_cast<void*>(to.address),
            .dstDevice = to.address,
            .dstArray = to.array,
            .dstPitch = to.row_pitch,
            .dstHeight = to.slice_rows,
            .WidthInBytes = box.row_bytes,
            .Height = box.rows,
            .Depth = box.slices};
}

CUresult copy(const Place& destination, const Place& source, const Box& box, Timing timing = Timing::synchronous,
              CUstream stream = nullptr) {
    return serve([&](Call& call) {
        const std::shared_ptr<Context> context = call.stream(stream)->context;
        if (box.is_empty() || captures(call, stream, node_parameters(destination, source, box))) {
            return;
        }
        const Side to = find_side(call, destination, box);
        Side from = find_side(call, source, box);
        const bool to_host = to.kind != Side::Kind::device;
        const bool from_host = from.kind != Side::Kind::device;
        const bool waits = to.kind == Side::Kind::pageable || (to_host && from_host) ||
                           (timing == Timing::synchronous && (to_host || from_host));
        if (!waits && from.kind == Side::Kind::pageable) {
            from = staged(from, box);
        }
        const Fence done = call.submit(stream, {[to, from, box] { copy_box(to, from, box); }});
        if (waits) {
            call.wait(context, {done});
        }
    });
}

CUresult copy_2d(const CUDA_MEMCPY2D* given, Timing timing, CUstream stream) {
    if (given == nullptr) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    const Place to{
        .array = given->dstArray, .x_bytes = given->dstXInBytes, .y = given->dstY, .row_pitch = given->dstPitch};
    const Place from{
        .array = given->srcArray, .x_bytes = given->srcXInBytes, .y = given->srcY, .row_pitch = given->srcPitch};
    return copy(described(given->dstMemoryType, given->dstHost, given->dstDevice, to),
                described(given->srcMemoryType, given->srcHost, given->srcDevice, from),
                {given->WidthInBytes, given->Height}, timing, stream);
}

Place destination_of(const CUDA_MEMCPY3D& given) {
    return described(
        given.dstMemoryType, given.dstHost, given.dstDevice,
        {{}, 0, given.dstArray, given.dstXInBytes, given.dstY, given.dstZ, given.dstPitch, given.dstHeight});
}

Place source_of(const CUDA_MEMCPY3D& given) {
    return described(
        given.srcMemoryType, given.srcHost, given.srcDevice,
        {{}, 0, given.srcArray, given.srcXInBytes, given.srcY, given.srcZ, given.srcPitch, given.srcHeight});
}

CUresult copy_3d(const CUDA_MEMCPY3D* given, Timing timing, CUstream stream) {
    if (given == nullptr || given->srcLOD != 0 || given->dstLOD != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return copy(destination_of(*given), source_of(*given), {given->WidthInBytes, given->Height, given->Depth}, timing,
                stream);
}

template <typename Element>
void fill_rows(const Side& to, const CUDA_MEMSET_NODE_PARAMS& clear) {
    for (std::size_t row = 0; row < clear.height; ++row) {
        std::fill_n(reinterpret_cast<Element*>(to.first.get() + row * to.row_pitch), clear.width,
                    static_cast<Element>(clear.value));
    }
}

// Even the synchronous forms return at once, unless the memory is page-locked.
template <typename Element>
CUresult fill(CUdeviceptr address, std::size_t pitch, Element value, std::size_t width, std::size_t rows,
              Timing timing = Timing::synchronous, CUstream stream = nullptr) {
    return serve([&](Call& call) {
        const std::shared_ptr<Stream> target = call.stream(stream);
        if (width == 0 || rows == 0) {
            return;
        }
        capture_or_queue(call, stream, CUDA_MEMSET_NODE_PARAMS{address, pitch, value, sizeof value, width, rows});
        if (timing == Timing::synchronous && required(call.device.memory.find(address)).is_page_locked()) {
            call.wait(target->context, {{target, target->submitted}});
        }
    });
}

}  // namespace

// Unlike a stream's copy, it reads pageable memory only when its turn comes.
void queue(Call& call, CUstream stream, const CUDA_MEMCPY3D& work) {
    const Box box{work.WidthInBytes, work.Height, work.Depth};
    require(!box.is_empty());
    call.submit(stream, {[to = find_side(call, destination_of(work), box), from = find_side(call, source_of(work), box),
                          box] { copy_box(to, from, box); }});
}

void queue(Call& call, CUstream stream, const CUDA_MEMSET_NODE_PARAMS& work) {
    const unsigned size = work.elementSize;
    const Box box{multiply_add(work.width, size, 0), work.height};
    require((size == 1 || size == 2 || size == 4) && !box.is_empty());
    require(work.dst % size == 0 && (work.height == 1 || work.pitch % size == 0));
    const std::size_t pitch = work.height == 1 ? 0 : work.pitch;
    const Side to = find_side(call, {.type = CU_MEMORYTYPE_DEVICE, .address = work.dst, .row_pitch = pitch}, box);
    const auto fill_all = size == 1   ? fill_rows<std::uint8_t>
                          : size == 2 ? fill_rows<std::uint16_t>
                                      : fill_rows<std::uint32_t>;
    call.submit(stream, {[fill_all, to, work] { fill_all(to, work); }});
}

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
    return copy(anywhere(to), anywhere(from), {size});
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return copy(anywhere(to), anywhere(from), {size}, Timing::asynchronous, stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, std::size_t size) {
    return copy(on_device(to), on_host(from), {size});
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
    return copy(on_device(to), on_host(from), {size}, Timing::asynchronous, stream);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, std::size_t size) {
    return copy(on_host(to), on_device(from), {size});
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return copy(on_host(to), on_device(from), {size}, Timing::asynchronous, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
    return copy(on_device(to), on_device(from), {size});
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return copy(on_device(to), on_device(from), {size}, Timing::asynchronous, stream);
}

CUresult cuMemcpyHtoA_v2(CUarray to, std::size_t to_offset, const void* from, std::size_t size) {
    return copy(in_array(to, to_offset), on_host(from), {size});
}

CUresult cuMemcpyHtoAAsync_v2(CUarray to, std::size_t to_offset, const void* from, std::size_t size, CUstream stream) {
    return copy(in_array(to, to_offset), on_host(from), {size}, Timing::asynchronous, stream);
}

CUresult cuMemcpyAtoH_v2(void* to, CUarray from, std::size_t from_offset, std::size_t size) {
    return copy(on_host(to), in_array(from, from_offset), {size});
}

CUresult cuMemcpyAtoHAsync_v2(void* to, CUarray from, std::size_t from_offset, std::size_t size, CUstream stream) {
    return copy(on_host(to), in_array(from, from_offset), {size}, Timing::asynchronous, stream);
}

CUresult cuMemcpyDtoA_v2(CUarray to, std::size_t to_offset, CUdeviceptr from, std::size_t size) {
    return copy(in_array(to, to_offset), on_device(from), {size});
}

CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, std::size_t from_offset, std::size_t size) {
    return copy(on_device(to), in_array(from, from_offset), {size});
}

CUresult cuMemcpyAtoA_v2(CUarray to, std::size_t to_offset, CUarray from, std::size_t from_offset, std::size_t size) {
    return copy(in_array(to, to_offset), in_array(from, from_offset), {size});
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* description) {
    return copy_2d(description, Timing::synchronous, nullptr);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* description) {
    return copy_2d(description, Timing::synchronous, nullptr);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* description, CUstream stream) {
    return copy_2d(description, Timing::asynchronous, stream);
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* description) {
    return copy_3d(description, Timing::synchronous, nullptr);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* description, CUstream stream) {
    return copy_3d(description, Timing::asynchronous, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, std::size_t count) {
    return fill(address, 0, value, count, 1);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, std::size_t count, CUstream stream) {
    return fill(address, 0, value, count, 1, Timing::asynchronous, stream);
}

CUresult cuMemsetD2D8_v2(CUdeviceptr address, std::size_t pitch, unsigned char value, std::size_t width,
                         std::size_t rows) {
    return fill(address, pitch, value, width, rows);
}

CUresult cuMemsetD2D8Async(CUdeviceptr address, std::size_t pitch, unsigned char value, std::size_t width,
                           std::size_t rows, CUstream stream) {
    return fill(address, pitch, value, width, rows, Timing::asynchronous, stream);
}

CUresult cuMemsetD16_v2(CUdeviceptr address, unsigned short value, std::size_t count) {
    return fill(address, 0, value, count, 1);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, std::size_t count, CUstream stream) {
    return fill(address, 0, value, count, 1, Timing::asynchronous, stream);
}

CUresult cuMemsetD2D16_v2(CUdeviceptr address, std::size_t pitch, unsigned short value, std::size_t width,
                          std::size_t rows) {
    return fill(address, pitch, value, width, rows);
}

CUresult cuMemsetD2D16Async(CUdeviceptr address, std::size_t pitch, unsigned short value, std::size_t width,
                            std::size_t rows, CUstream stream) {
    return fill(address, pitch, value, width, rows, Timing::asynchronous, stream);
}

CUresult cuMemsetD32_v2(CUdeviceptr address, unsigned value, std::size_t count) {
    return fill(address, 0, value, count, 1);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, std::size_t count, CUstream stream) {
    return fill(address, 0, value, count, 1, Timing::asynchronous, stream);
}

CUresult cuMemsetD2D32_v2(CUdeviceptr address, std::size_t pitch, unsigned value, std::size_t width, std::size_t rows) {
    return fill(address, pitch, value, width, rows);
}

CUresult cuMemsetD2D32Async(CUdeviceptr address, std::size_t pitch, unsigned value, std::size_t width, std::size_t rows,
                            CUstream stream) {
    return fill(address, pitch, value, width, rows, Timing::asynchronous, stream);
}

}  // extern "C"

}  // namespace d4r::software

// Addresses surfaces, and converts what a formatted store writes.
#include "replay/cpu/texture/surface.h"

#include <cstring>
#include <mutex>

#include "replay/cpu/block.h"
#include "replay/cpu/observer.h"
#include "replay/cpu/texture/channels.h"

namespace d4r::cpu::texture {
namespace {

[[gnu::noinline, noreturn]] void fault_on_place(Warp& warp, const Operation& operation, unsigned lane,
                                                const ImageView& view, const std::array<std::int32_t, 3>& place,
                                                bool misaligned) {
    const auto& access = operation.data<SurfaceAccess>();
    const std::string where =
        text("{} ({}, {}, {})", access.formatted ? "texel" : "byte", place[0], place[1], place[2]);
    const std::string name = view.description->shape.name();
    if (misaligned) {
        warp.fault(
            operation, lane, KernelFault::Kind::misaligned_address,
            text("{} of the surface ({}) is not aligned to {} bytes", where, name, access.rows * access.bytes_in_row));
    }
    warp.fault(operation, lane, KernelFault::Kind::illegal_address,
               text("{} is outside the surface ({}), and the instruction says .trap", where, name));
}

// Sets the pointers of the lanes that reach the surface, and returns those lanes.
LaneMask locate_texels(Warp& warp, const Operation& operation, const Slot* address, const ImageView& view,
                       LaneMask lanes, Intent intent, PerLane<std::byte*>& pointers) {
    const auto& access = operation.data<SurfaceAccess>();
    if (!can_access(access.geometry, view.geometry)) {
        fault_on_geometry(warp, operation, lanes, view, access.geometry);
    }
    const Level level = view.levels[0];
    const std::uint32_t size = access.formatted ? view.texel_bytes : access.rows * access.bytes_in_row;
    const int size_shift = std::countr_zero(size);
    const int x_shift = access.formatted ? 0 : size_shift;
    const std::array<std::int32_t, 3> limits = {
        static_cast<std::int32_t>(std::uint64_t{view.texel_bytes} * level.size[0] >> size_shift), level.size[1],
        level.size[2]};
    // The instruction has room for 16 bits of a layer.
    const bool layered = is_layered(access.geometry);
    const std::uint32_t slice_mask = layered ? 0xffff : ~0U;
    const std::uint32_t* const rows[] = {warp.row(address[2]), warp.row(address[3]),
                                         warp.row(address[layered ? 1 : 4])};
    LaneMask misaligned = 0;
    LaneMask outside = 0;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const auto x = static_cast<std::int32_t>(rows[0][lane]) >> x_shift;
        const auto y = static_cast<std::int32_t>(rows[1][lane]);
        const auto slice = static_cast<std::int32_t>(rows[2][lane] & slice_mask);
        const std::uint32_t near_x = std::max(std::min(x, limits[0] - 1), 0);
        const std::uint32_t near_y = std::max(std::min(y, limits[1] - 1), 0);
        const std::uint32_t near_slice = std::max(std::min(slice, limits[2] - 1), 0);
        misaligned |= static_cast<LaneMask>((rows[0][lane] & ((1U << x_shift) - 1)) != 0) << lane;
        outside |= static_cast<LaneMask>(((x ^ near_x) | (y ^ near_y) | (slice ^ near_slice)) != 0) << lane;
        pointers[lane] =
            level.texels + near_slice * level.slice_bytes + near_y * level.row_bytes + std::uint64_t{size} * near_x;
    }
    // An access that is wider than a row has nowhere to be clamped to.
    const bool has_room = limits[0] != 0;
    outside = has_room ? outside : all_lanes;
    if (const LaneMask faulting = lanes & (misaligned | (access.out_of_range == OutOfRange::trap ? outside : 0));
        faulting != 0) {
        const unsigned lane = *Lanes(faulting);
        const std::array place = {rows[0][lane], rows[1][lane], rows[2][lane] & slice_mask};
        fault_on_place(warp, operation, lane, view, std::bit_cast<std::array<std::int32_t, 3>>(place),
                       (misaligned >> lane & 1) != 0);
    }
    const LaneMask reaching = access.out_of_range == OutOfRange::clamp && has_room ? lanes : lanes & ~outside;
    if (AccessWatcher* const watcher = warp.block().launch().options.watcher) {
        for (const unsigned lane : Lanes(reaching)) {
            watcher->accessed({pointers[lane], size}, intent != Intent::write);
        }
    }
    if (Observer* const observer = warp.block().launch().options.observer) {
        const unsigned channel_bytes = access.formatted ? size / view.description->shape.texel.channels : 0;
        for (const unsigned lane : Lanes(reaching)) {
            observer->accessed({warp.block().position(), warp, lane, ptx::Space::global, 0,
                                ByteView(pointers[lane], size), intent, channel_bytes});
        }
    }
    return reaching;
}

void run_surface_load(Warp& warp, const Operation& operation) {
    const auto& access = operation.data<SurfaceAccess>();
    const Slot* const address = operation.slots + access.rows;
    Results results{};
    for_each_image(warp, operation, address[0], ObjectKind::surface, [&](const ImageView& view, LaneMask lanes) {
        PerLane<std::byte*> pointers;
        for (const unsigned lane :
             Lanes(locate_texels(warp, operation, address, view, lanes, Intent::read, pointers))) {
            for (unsigned row = 0; row < access.rows; ++row) {
                const std::byte* const element = pointers[lane] + row * access.bytes_in_row;
                switch (access.bytes_in_row) {
                    case 1: std::memcpy(&results[row][lane], element, 1); break;
                    case 2: std::memcpy(&results[row][lane], element, 2); break;
                    default: std::memcpy(&results[row][lane], element, 4);
                }
            }
        }
    });
    for (unsigned row = 0; row < access.rows; ++row) {
        std::memcpy(warp.row(operation.slots[row]), results[row].data(), row_bytes);
    }
}

template <typename Convert>
void convert_row(const std::uint32_t* values, PerLane<std::uint32_t>& converted, Convert convert) {
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        converted[lane] = convert(values[lane]);
    }
}

// Bits above the channel's are left for the caller to drop.
void convert_for_store(Encoding encoding, unsigned channel, const std::uint32_t* values,
                       PerLane<std::uint32_t>& converted) {
    const bool has_sign = is_signed(encoding);
    const unsigned bits = stored_bits(encoding) - (has_sign ? 1 : 0);
    const std::uint32_t top = ~0U >> (32 - bits);
    if (encoding == Encoding::float16) {
        convert_row(values, converted, [](std::uint32_t value) { return to_float16(value); });
    } else if (encoding == Encoding::float32 || (is_integer(encoding) && !has_sign)) {
        convert_row(values, converted, [top](std::uint32_t value) { return std::min(value, top); });
    } else if (is_integer(encoding)) {
        convert_row(values, converted,
                    [top](std::uint32_t value) { return std::clamp<std::int32_t>(value, ~top, top); });
    } else {
        convert_row(values, converted, [=](std::uint32_t value) { return to_normalised(value, bits, has_sign); });
    }
    if (encoding == Encoding::unorm10 && channel == 3) {
        // The 2-bit channel is rounded a second time, from the top 4 of 10 bits.
        convert_row(converted.data(), converted, [](std::uint32_t value) { return ((value >> 6) + 2) / 5; });
    }
}

// Each lane's bytes, as words. A formatted store writes zeros to the channels that it has no values for.
Results words_to_store(Warp& warp, const Operation& operation, const ImageView& view) {
    const auto& access = operation.data<SurfaceAccess>();
    const unsigned bits = access.formatted ? stored_bits(view.encoding) : 8 * access.bytes_in_row;
    Results words{};
    for (unsigned row = 0; row < (access.formatted ? std::min(access.rows, view.channels) : access.rows); ++row) {
        const std::uint32_t* values = warp.row(operation.slots[SurfaceAccess::address_slots + row]);
        PerLane<std::uint32_t> converted;
        if (access.formatted) {
            convert_for_store(view.encoding, row, values, converted);
            values = converted.data();
        }
        PerLane<std::uint32_t>& holder = words[row * bits / 32];
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            holder[lane] |= (values[lane] & ~0U >> (32 - bits)) << row * bits % 32;
        }
    }
    return words;
}

template <unsigned Size>
void store_words(const Results& words, const PerLane<std::byte*>& pointers, LaneMask lanes) {
    for (const unsigned lane : Lanes(lanes)) {
        for (unsigned index = 0; 4 * index < Size; ++index) {
            std::memcpy(pointers[lane] + 4 * index, &words[index][lane], std::min(Size, 4U));
        }
    }
}

void run_surface_store(Warp& warp, const Operation& operation) {
    const auto& access = operation.data<SurfaceAccess>();
    for_each_image(warp, operation, operation.slots[0], ObjectKind::surface,
                   [&](const ImageView& view, LaneMask lanes) {
                       PerLane<std::byte*> pointers;
                       const LaneMask reaching =
                           locate_texels(warp, operation, operation.slots, view, lanes, Intent::write, pointers);
                       const Results words = words_to_store(warp, operation, view);
                       switch (access.formatted ? view.texel_bytes : access.rows * access.bytes_in_row) {
                           case 1: store_words<1>(words, pointers, reaching); break;
                           case 2: store_words<2>(words, pointers, reaching); break;
                           case 4: store_words<4>(words, pointers, reaching); break;
                           case 8: store_words<8>(words, pointers, reaching); break;
                           default: store_words<16>(words, pointers, reaching);
                       }
                   });
}

// `sign_bit` is that of signed operands, else 0.
std::uint64_t reduced(Reduction reduction, std::uint64_t old, std::uint64_t value, std::uint64_t sign_bit) {
    const bool is_less = (value ^ sign_bit) < (old ^ sign_bit);
    switch (reduction) {
        case Reduction::add: return old + value;
        case Reduction::min: return is_less ? value : old;
        case Reduction::max: return is_less ? old : value;
        case Reduction::bitwise_and: return old & value;
        default: return old | value;
    }
}

// Blocks run on several threads, and an image's bytes need not be aligned for the processor's atomic instructions.
std::mutex surface_reduction_mutex;

void run_surface_reduction(Warp& warp, const Operation& operation) {
    const auto& access = operation.data<SurfaceAccess>();
    const unsigned size = access.rows * access.bytes_in_row;
    const Slot* const values = operation.slots + SurfaceAccess::address_slots;
    for_each_image(warp, operation, operation.slots[0], ObjectKind::surface,
                   [&](const ImageView& view, LaneMask lanes) {
                       if (access.formatted && view.texel_bytes != size) {
                           warp.fault(operation, *Lanes(lanes), KernelFault::Kind::illegal_instruction,
                                      text("sured.p needs texels of {} bytes, but the surface is {}", size,
                                           view.description->shape.name()));
                       }
                       const bool has_sign = access.formatted ? is_signed(view.encoding) : access.is_signed;
                       PerLane<std::byte*> pointers;
                       const LaneMask reaching =
                           locate_texels(warp, operation, operation.slots, view, lanes, Intent::atomic, pointers);
                       const std::lock_guard lock(surface_reduction_mutex);
                       for (const unsigned lane : Lanes(reaching)) {
                           const std::uint64_t high = access.rows == 2 ? warp.row(values[1])[lane] : 0;
                           std::uint64_t stored = 0;
                           std::memcpy(&stored, pointers[lane], size);
                           stored = reduced(access.reduction, stored, high << 32 | warp.row(values[0])[lane],
                                            has_sign ? std::uint64_t{1} << (8 * size - 1) : 0);
                           std::memcpy(pointers[lane], &stored, size);
                       }
                   });
}

}  // namespace

// An instruction with no layer takes the first slice, and a cube's faces are layers.
bool can_access(Geometry given, Geometry actual) {
    const bool is_line = actual == Geometry::line || actual == Geometry::lines;
    switch (given) {
        case Geometry::line:
        case Geometry::lines: return is_line;
        case Geometry::plane: return !is_line;
        case Geometry::planes: return !is_line && actual != Geometry::volume;
        default: return actual == Geometry::volume;
    }
}

Handler surface_load_handler() {
    return plain<run_surface_load>();
}

Handler surface_store_handler() {
    return vectorised<run_surface_store>();
}

Handler surface_reduction_handler() {
    return plain<run_surface_reduction>();
}

}  // namespace d4r::cpu::texture

// Moves, loads, stores, copies and atomics, in whichever space an address turns out to lie.
#include <functional>

#include "replay/cpu/windows.h"
#include "replay/translate/convergence.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

// Takes "global", "shared", "local" or "argument", and the place in it.
using Access = std::function<void(std::string_view space, const Code& place)>;

Code address_code(Writer& writer, const ptx::Operand& address, unsigned width) {
    if (address.elements.empty()) {
        return literal_code(address.value, width);
    }
    ptx::Operand base = address.elements[0];
    base.type = width == 64 ? ptx::Type::b64 : ptx::Type::b32;
    const std::uint64_t distance = address.offset() < 0 ? 0 - address.value : address.value;
    return writer.value(base) +
           (distance == 0 ? "" : text(" {} {}", address.offset() < 0 ? '-' : '+', literal_code(distance, width)));
}

std::uint32_t tag_of(ptx::Space space) {
    return raw(space == ptx::Space::shared  ? cpu::WindowTag::shared
               : space == ptx::Space::local ? cpu::WindowTag::local
                                            : cpu::WindowTag::param);
}

void access_in(Writer& writer, ptx::Space space, const ptx::Operand& address, unsigned size, const Access& access) {
    const Origin origin = writer.origins.of(address);
    const Code tail = text("{}u, {}", size, writer.line());
    if (space == ptx::Space::param && origin.kind == Origin::Kind::parameter && origin.index % size == 0 &&
        fits_within(origin.index, size, writer.kernel.argument_bytes)) {
        access("argument", literal_code(origin.index, 32));
    } else if (space == ptx::Space::param) {
        access("argument", text("in_arguments({}, {})", address_code(writer, address, 32), tail));
    } else if (space == ptx::Space::shared || space == ptx::Space::local) {
        access(ptx::name_of(space),
               text("in_{}({}, {})", ptx::name_of(space), address_code(writer, address, 32), tail));
    } else if (writer.request.has_recorded_addresses &&
               (origin.kind == Origin::Kind::argument || origin.kind == Origin::Kind::variable)) {
        access("global",
               text("in_window({}u, {}, {})", writer.window_for(origin), address_code(writer, address, 64), tail));
    } else {
        access("global", text("in_global({}, {})", address_code(writer, address, 64), tail));
    }
}

void for_each_space(Writer& writer, const ptx::Operand& address, unsigned size, bool writes, const Access& access) {
    ptx::Space space = writer.instruction().space();
    const Origin::Kind origin = writer.origins.of(address).kind;
    // The parameters of calls are in local memory.
    const bool is_open = space == ptx::Space::generic || space == ptx::Space::param;
    if (is_open && (origin == Origin::Kind::local || origin == Origin::Kind::shared)) {
        space = origin == Origin::Kind::local ? ptx::Space::local : ptx::Space::shared;
    } else if (is_open && origin == Origin::Kind::parameter) {
        space = ptx::Space::param;
    }
    if (space == ptx::Space::param && writes) {
        writer.refuse("to a parameter that cannot be told from the kernel's own");
    }
    const bool may_be_any =
        space == ptx::Space::generic && origin != Origin::Kind::argument && origin != Origin::Kind::variable;
    bool has_branches = false;
    for (const ptx::Space other : {ptx::Space::shared, ptx::Space::local, ptx::Space::param}) {
        const bool is_possible =
            other == ptx::Space::shared ||
            (other == ptx::Space::local ? writer.instruction().family != ptx::Family::atomic : !writes);
        if (may_be_any && is_possible && writer.generic_spaces.contains(other)) {
            writer.write(text("{}if (high_word({}) == {:#x}u) {{", has_branches ? "} else " : "",
                              address_code(writer, address, 64), tag_of(other)));
            access_in(writer, other, address, size, access);
            has_branches = true;
        }
    }
    if (has_branches) {
        writer.write("} else {");
    }
    access_in(writer, space, address, size, access);
    if (has_branches) {
        writer.write("}");
    }
}

// Ordinary accesses between fences do what volatile, acquiring and releasing ones do.
void write_fence_if_strong(Writer& writer) {
    if (has_fence(writer.instruction())) {
        const bool is_of_block = writer.instruction().space() == ptx::Space::shared || writer.has(ptx::Modifier::cta);
        writer.write(is_of_block ? "fence_block();" : "fence_device();");
    }
}

void write_transfer(Writer& writer) {
    const unsigned bits = ptx::bits_of(writer.instruction().type()) * writer.instruction().vector_size();
    if (bits > 128) {
        writer.refuse();
    }
    write_fence_if_strong(writer);
    if (writer.instruction().opcode == ptx::Opcode::st) {
        const Code stored = vector_code(writer.words(writer.operand(1)));
        for_each_space(writer, writer.operand(0), bits / 8, true, [&](std::string_view space, const Code& place) {
            writer.write(text("store_{}_{}({}, {});", space, bits, place, stored));
        });
    } else {
        for_each_space(writer, writer.operand(1), bits / 8, false, [&](std::string_view space, const Code& place) {
            writer.assign_words(writer.operand(0), text("load_{}_{}({})", space, bits, place), (bits + 31) / 32);
        });
    }
    write_fence_if_strong(writer);
}

// It completes at once. What is not read becomes zeros.
void write_async_copy(Writer& writer) {
    const auto size = static_cast<unsigned>(writer.operand(2).value);
    const Code held = text("words.{}", std::string_view("xyzw", std::min(size / 4, 4U)));
    const auto load = [&](std::string_view /*space*/, const Code& place) {
        writer.write(text("{} = load_global_{}({});", held, 8 * size, place));
    };
    if (size != 4 && size != 8 && size != 16) {
        writer.refuse("of that size");
    }
    if (writer.instruction().operands.size() < (writer.has(ptx::Modifier::l2_cache_hint) ? 5 : 4)) {
        access_in(writer, ptx::Space::global, writer.operand(1), size, load);
    } else {
        const Code count = writer.operand(3).type == ptx::Type::pred
                               ? text("choose({}, 0u, {}u)", writer.value(3), size)
                               : text("min({}, {}u)", writer.value(3), size);
        writer.write("words = uvec4(0);");
        writer.write(text("if ({} == {}u) {{", count, size));
        access_in(writer, ptx::Space::global, writer.operand(1), size, load);
        writer.write(text("}} else if ({} != 0u) {{", count));
        access_in(writer, ptx::Space::global, writer.operand(1), 1, [&](std::string_view /*space*/, const Code& place) {
            writer.write(text("words = load_first_bytes({}, {});", place, count));
        });
        writer.write("}");
    }
    access_in(writer, ptx::Space::shared, writer.operand(0), size, [&](std::string_view /*space*/, const Code& place) {
        writer.write(text("store_shared_{}({}, {});", 8 * size, place, held));
    });
}

// The new value of an atomic, from `old`, `b` and `c`. Global memory has an adder of its own.
Code atomic_update(const Writer& writer, ptx::Modifier operation, bool is_shared) {
    using enum ptx::Modifier;
    const ptx::Type type = writer.instruction().type();
    switch (type) {
        case ptx::Type::f32: return is_shared ? "add_f32(old, b)" : "add_f32_as(old, b, NEAREST, true)";
        case ptx::Type::f64:
            return is_shared ? "add_f64(b, old)"
                             : "choose(is_nan_f64(b), b, choose(is_nan_f64(old), old, add_f64(old, b)))";
        case ptx::Type::f16:
        case ptx::Type::f16x2: return text("{}_f16x2(old, b)", ptx::name_of(operation));
        case ptx::Type::bf16:
        case ptx::Type::bf16x2:
            return text(
                "join_halves(bf16_from_f32({0}_f32(old << 16, b << 16)), bf16_from_f32({0}_f32(old >> 16 << 16, b >> "
                "16 << 16)))",
                ptx::name_of(operation));
        default: break;
    }
    switch (operation) {
        case inc: return "choose(old >= b, 0u, old + 1u)";
        case dec: return "choose(old - 1u >= b, b, old - 1u)";
        case cas: return "choose(old == b, c, old)";
        default:
            return text("{1}({0}({2}(old), {2}(b)))", ptx::name_of(operation),
                        type == ptx::Type::s64 ? "uint64_t" : "uint", type == ptx::Type::s64 ? "int64_t" : "int");
    }
}

// What Vulkan has no atomic for is a loop of compare-and-swap.
std::string define_atomic_loop(Writer& writer, ptx::Modifier operation, std::string_view space) {
    const ptx::Type type = writer.instruction().type();
    const unsigned bits = ptx::bits_of(type);
    std::string name = text("atom_{}_{}_{}", space, ptx::name_of(operation), ptx::name_of(type));
    const char* const word = bits == 64 ? "uint64_t" : "uint";
    const Code update = atomic_update(writer, operation, space == "shared");
    writer.library.add(text(R"({0} {1}({2} place, {0} b, {0} c) {{
    const int shift = int(uint(place) & 2u) * 8;
    {0} seen = {3}_{4}(place - (place & 2u));
    {0} whole, old;
    do {{
        whole = seen;
        old = {5};
        seen = atomicCompSwap({3}_{4}(place - (place & 2u)), whole, {6});
    }} while (seen != whole);
    return old;
}})",
                            word, name, space == "shared" ? "uint" : "uint64_t", space, bits == 64 ? "pair" : "word",
                            bits == 16 ? "whole >> shift & 0xffffu" : "whole",
                            bits == 16 ? text("bitfieldInsert(whole, {}, shift, 16)", update) : update));
    return name;
}

}  // namespace

Code shared_address(Writer& writer, const ptx::Operand& address) {
    return address_code(writer, address, 32);
}

void write_move(Writer& writer) {
    const ptx::Space space = writer.instruction().space();
    if (writer.instruction().opcode == ptx::Opcode::isspacep) {
        if (space == ptx::Space::constant) {
            writer.refuse();
        }
        const auto is_in = [&](ptx::Space other) {
            return text("high_word({}) == {:#x}u", writer.value(1), tag_of(other));
        };
        writer.assign(space == ptx::Space::global
                          ? text("!({} || {})", is_in(ptx::Space::shared), is_in(ptx::Space::local))
                          : is_in(space));
    } else if (writer.instruction().opcode == ptx::Opcode::cvta && space != ptx::Space::global &&
               space != ptx::Space::constant) {
        if (writer.instruction().type() != ptx::Type::u64) {
            writer.refuse();
        }
        writer.assign(text("join_words(low_word({}), {:#x}u)", writer.value(1),
                           writer.has(ptx::Modifier::to) ? 0 : tag_of(space)));
    } else if (parts_of(writer.operand(0)).size() == 1 && parts_of(writer.operand(1)).size() == 1) {
        writer.assign(writer.value(parts_of(writer.operand(1))[0]));
    } else {
        const std::vector<Code> words = writer.words(writer.operand(1));
        writer.assign_words(writer.operand(0), vector_code(words), words.size());
    }
}

void write_memory(Writer& writer) {
    switch (writer.instruction().opcode) {
        case ptx::Opcode::ld:
        case ptx::Opcode::ldu:
        case ptx::Opcode::st: return write_transfer(writer);
        case ptx::Opcode::cp_async: return write_async_copy(writer);
        case ptx::Opcode::createpolicy: return writer.assign("0ul");
        case ptx::Opcode::cp_async_commit_group:
        case ptx::Opcode::cp_async_wait_group:
        case ptx::Opcode::cp_async_wait_all:
        case ptx::Opcode::prefetch:
        case ptx::Opcode::prefetchu:
        case ptx::Opcode::applypriority:
        case ptx::Opcode::discard: return;
        default: writer.refuse();
    }
}

void write_atomic(Writer& writer) {
    using enum ptx::Modifier;
    const ptx::Instruction& instruction = writer.instruction();
    const std::size_t first = instruction.opcode == ptx::Opcode::atom ? 1 : 0;
    const ptx::Type type = instruction.type();
    const unsigned bits = ptx::bits_of(type);
    if (instruction.vector_size() != 1 || bits > 64) {
        writer.refuse();
    }
    constexpr std::pair<ptx::Modifier, std::string_view> functions[] = {
        {and_, "And"}, {or_, "Or"},        {xor_, "Xor"},     {add, "Add"}, {min, "Min"},
        {max, "Max"},  {exch, "Exchange"}, {cas, "CompSwap"}, {inc, ""},    {dec, ""}};
    const auto& found = *std::find_if(std::begin(functions), std::end(functions),
                                      [&](const auto& each) { return writer.has(each.first); });
    const ptx::Modifier operation = found.first;
    const bool needs_loop =
        found.second.empty() || ptx::is_float(type) || bits == 16 || (ptx::is_signed(type) && operation != add);
    const Code operands = writer.value(first + 1) + (operation == cas ? ", " + writer.value(first + 2)
                                                     : needs_loop     ? ", 0u"
                                                                      : "");
    write_fence_if_strong(writer);
    for_each_space(writer, writer.operand(first), bits / 8, true, [&](std::string_view space, const Code& place) {
        if (space == "local") {
            writer.refuse("on local memory");
        }
        writer.has_wide_shared_atomics = writer.has_wide_shared_atomics || (space == "shared" && bits == 64);
        const Code call = needs_loop ? text("{}({}, {})", define_atomic_loop(writer, operation, space), place, operands)
                                     : text("atomic{}({}_{}({}), {})", found.second, space,
                                            bits == 64 ? "pair" : "word", place, operands);
        if (first == 1 && writer.operand(0).is_register()) {
            writer.assign(call);
        } else {
            writer.write(call + ";");
        }
    });
    write_fence_if_strong(writer);
}

}  // namespace d4r::translate

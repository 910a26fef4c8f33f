// Every form of mma and wmma, and the instructions that load, store and transpose their fragments.
#include <map>

#include "ptx/instruction_table.h"
#include "tests/hardware/frame/case.h"
#include "tests/hardware/frame/matrix_inputs.h"

namespace d4r::hardware::matrices_family {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

constexpr std::uint32_t lanes = 32;

// The registers %NAME0, %NAME1 ... of one operand, which a thread keeps side by side in the buffer NAME.
struct Registers {
    Registers(std::string_view buffer, const ptx::OperandForm& form)
        : name(buffer), count(form.count), bits(form.type == Type::f64 ? 64 : 32) {}

    std::uint32_t lane_bytes() const { return count * bits / 8; }
    std::string declare() const { return text(".reg .b{} %{}<{}>;\n", bits, name, count); }

    // With `distinct` less than the count, registers repeat.
    std::string list(unsigned distinct = 8) const {
        std::string result;
        for (unsigned index = 0; index < count; ++index) {
            result += text("{}%{}{}", index == 0 ? "{" : ", ", name, index % distinct);
        }
        return result + "}";
    }
    std::string load() const {
        std::string result = declare();
        for (unsigned index = 0; index < count; ++index) {
            result += text("ld.b{0} %{1}{2}, [%{1}+{3}];\n", bits, name, index, index * bits / 8);
        }
        return result;
    }
    std::string store() const {
        std::string result;
        for (unsigned index = 0; index < count; ++index) {
            result += text("st.b{0} [%{1}+{3}], %{1}{2};\n", bits, name, index, index * bits / 8);
        }
        return result;
    }

    std::string_view name;
    unsigned count;
    unsigned bits;
};

// Forms that differ only in layout, rounding or saturation share their inputs.
using InputCache = std::map<std::string, std::array<Data, 3>>;

const std::array<Data, 3>& product_inputs(const Cases& cases, InputCache& cache, const ptx::Form& form,
                                          std::uint32_t warps) {
    const auto& types = form.types;
    const std::array<Type, 3> elements =
        types[2] == Type::none ? std::array{Type::f16, Type::f16, types[1]} : std::array{types[1], types[2], types[3]};
    std::array<std::uint32_t, 3> sizes{};
    std::string label = text("{} warps", warps);
    for (std::size_t index = 0; index < 3; ++index) {
        sizes[index] = lanes * Registers("", form.operands[index + 1]).lane_bytes();
        label += text(" {} {}", ptx::name_of(elements[index]), sizes[index]);
    }
    const auto [entry, is_new] = cache.try_emplace(label);
    if (is_new) {
        Random random = cases.random(label);
        std::array<Bytes, 3> bytes{Bytes(warps * sizes[0]), Bytes(warps * sizes[1]), Bytes(warps * sizes[2])};
        for (std::uint32_t warp = 0; warp < warps; ++warp) {
            const auto part = [&](std::size_t index) {
                return FragmentBytes{elements[index],
                                     MutableByteView(bytes[index]).subspan(warp * sizes[index], sizes[index])};
            };
            fill_fragments(random, warp, part(0), part(1), part(2));
        }
        entry->second = {bytes[0], bytes[1], bytes[2]};
    }
    return entry->second;
}

// With `overlapping`, C repeats its first register, and D is registers of A and C in another order.
void add_product(Cases& cases, InputCache& cache, const ptx::Form& form, std::uint32_t warps, bool overlapping) {
    const Registers d("d", form.operands[0]);
    const Registers a("a", form.operands[1]);
    const Registers b("b", form.operands[2]);
    const Registers c("c", form.operands[3]);
    const auto& inputs = product_inputs(cases, cache, form, warps);
    Case& added = cases.add(form.text + (overlapping ? " overlapping" : ""), warps * lanes);
    added.arguments = {input("a", inputs[0], a.bits / 8), input("b", inputs[1], b.bits / 8),
                       input("c", inputs[2], c.bits / 8), output("d", added.items * d.lane_bytes(), d.bits / 8)};
    added.body = item_prologue(added) + a.load() + b.load() + c.load() + d.declare();
    if (!overlapping) {
        added.body += text("{} {}, {}, {}, {};\n{}", form.text, d.list(), a.list(), b.list(), c.list(), d.store());
        return;
    }
    std::string targets;
    std::string moves;
    for (unsigned index = 0; index < d.count; ++index) {
        const std::string target = index == 0 ? "%a0" : text("%c{}", d.count - 1 - index);
        targets += (index == 0 ? "" : ", ") + target;
        moves += text("mov.b{} %d{}, {};\n", d.bits, index, target);
    }
    added.body +=
        text("{} {{{}}}, {}, {}, {};\n{}{}", form.text, targets, a.list(), b.list(), c.list(1), moves, d.store());
}

void generate_products(Cases& cases, Opcode opcode, std::uint32_t float_warps) {
    InputCache cache;
    for (const ptx::Form& form : ptx::legal_forms(opcode)) {
        const bool is_float = ptx::is_float(form.type());
        add_product(cases, cache, form,
                    (!is_float                  ? 4
                     : form.type() == Type::f64 ? 18
                                                : float_warps) *
                        cases.scale(),
                    false);
        const bool usual_layout = form.layouts[0] == Modifier::row && form.layouts[1] == Modifier::col;
        if (is_float && usual_layout && form.rounding() == Modifier::none &&
            form.operands[0].count == form.operands[3].count) {
            add_product(cases, cache, form, 2, true);
        }
    }
}

constexpr std::uint32_t memory_bytes = 4096;

// One warp runs `statements` with %base at the start of the buffer `memory`, or of a copy of it in shared memory.
std::string with_memory(const Case& test_case, ptx::Space space, bool in_shared, const std::string& statements) {
    std::string body = item_prologue(test_case) + ".reg .u64 %base, %own;\n.reg .b64 %word;\n";
    if (!in_shared) {
        return body + "ld.param.u64 %base, [memory];\n" +
               (space == ptx::Space::global ? "cvta.to.global.u64 %base, %base;\n" : "") + statements;
    }
    constexpr std::uint32_t share = memory_bytes / lanes;
    body += text(".shared .align 128 .b8 tile[{}];\nmov.u64 %base, tile;\nmad.wide.u32 %own, %item, {}, %base;\n",
                 memory_bytes, share);
    std::string copy_back;
    for (std::uint32_t offset = 0; offset < share; offset += 8) {
        body += text("ld.b64 %word, [%memory+{0}]; st.shared.b64 [%own+{0}], %word;\n", offset);
        copy_back += text("ld.shared.b64 %word, [%own+{0}]; st.b64 [%memory+{0}], %word;\n", offset);
    }
    return body + (space == ptx::Space::generic ? "cvta.shared.u64 %base, %base;\n" : "") + "bar.sync 0;\n" +
           statements + "bar.sync 0;\n" + (test_case.arguments[0].is_output ? copy_back : "");
}

// `setup` leaves the address in %base, and `extra` is any operand after the first two.
void add_transfer(Cases& cases, const ptx::Form& form, const std::string& name, bool in_shared,
                  const std::string& setup, const std::string& extra) {
    const bool loads = form.operands[0].written;
    const Registers fragment("r", form.operands[loads ? 0 : 1]);
    Random random = cases.random("memory");
    const Bytes memory = random.bytes(memory_bytes);
    Case& added = cases.add(name, lanes);
    if (loads) {
        added.arguments = {input("memory", memory), output("r", lanes * fragment.lane_bytes())};
    } else {
        added.arguments = {input_output("memory", memory), input("r", random.bytes(lanes * fragment.lane_bytes()))};
    }
    const std::string transfer =
        loads ? text("{}{} {}, [%base+32]{};\n{}", fragment.declare(), form.text, fragment.list(), extra,
                     fragment.store())
              : text("{}{} [%base+32], {}{};\n", fragment.load(), form.text, fragment.list(), extra);
    added.body = with_memory(added, form.space(), in_shared, setup + transfer);
}

// Each instruction has a stride of its own, in elements, that is a multiple of 32 bytes and longer than a line.
unsigned padded_stride(const ptx::Form& form) {
    const unsigned bits = ptx::bits_of(form.type());
    const bool long_lines = form.has(Modifier::m8n32k16) || form.has(Modifier::m32n8k16);
    const bool along_long_side = form.has(Modifier::row) == form.has(Modifier::m8n32k16);
    return (bits == 32 && long_lines && along_long_side ? 160 : 96) * 8 / bits;
}

void generate_transfers(Cases& cases) {
    for (const Opcode opcode : {Opcode::ldmatrix, Opcode::stmatrix}) {
        for (const ptx::Form& form : ptx::legal_forms(opcode)) {
            add_transfer(cases, form, form.text, true,
                         ".reg .u32 %line; mad.lo.u32 %line, %item, 37, 11; and.b32 %line, %line, 127;\n"
                         "mad.wide.u32 %base, %line, 16, %base;\n",
                         "");
        }
    }
    for (const Opcode opcode : {Opcode::wmma_load, Opcode::wmma_store}) {
        for (const ptx::Form& form : ptx::legal_forms(opcode)) {
            // Each state space shows one way to give the stride.
            const std::string stride = text(".reg .u32 %stride; mov.u32 %stride, {};\n", padded_stride(form));
            switch (form.space()) {
                case ptx::Space::generic: add_transfer(cases, form, form.text, false, "", ""); break;
                case ptx::Space::shared: add_transfer(cases, form, form.text, true, stride, ", %stride"); break;
                default: add_transfer(cases, form, form.text, false, "", text(", {}", padded_stride(form))); break;
            }
        }
    }
    Case& added = cases.add("movmatrix.sync.aligned.m8n8.trans.b16", 4 * lanes);
    added.arguments = {input_output("r", cases.random("tile").bytes(4 * added.items))};
    added.body = item_prologue(added) + text(".reg .b32 %x; ld.b32 %x, [%r]; {} %x, %x; st.b32 [%r], %x;", added.name);
}

const Family mma_family("mma", [](Cases& cases) { generate_products(cases, Opcode::mma, 120); });
const Family wmma_family("wmma", [](Cases& cases) { generate_products(cases, Opcode::wmma_mma, 20); });
const Family transfers_family("matrix_transfers", generate_transfers);

}  // namespace
}  // namespace d4r::hardware::matrices_family

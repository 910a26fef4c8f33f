// Statements that store registers in d4r's debug slots.
#include "ptx/splice/slot_dump.h"

#include <algorithm>

namespace d4r::ptx::splice {

std::string slot_dump(const Module& module, const Function& kernel, FunctionPrinter& printer, const SlotLayout& slots,
                      std::span<const RegisterIndex> registers) {
    const auto holds_pointer = [&](const Operand& parameter) {
        const Variable& variable = module.variables[parameter.index];
        return !is_opaque(variable.type) && slots.argument >= variable.argument_offset &&
               fits_within(slots.argument - variable.argument_offset, 8, variable.size);
    };
    const auto parameter = std::find_if(kernel.parameters.begin(), kernel.parameters.end(), holds_pointer);
    if (parameter == kernel.parameters.end() || slots.argument % 8 != 0) {
        fail("{} has no pointer at byte {} of its {} of arguments; set \"argument\"", kernel.name, slots.argument,
             counted(kernel.argument_bytes, "byte"));
    }
    Statements statements(printer.names());
    std::vector<std::string> words;
    for (const RegisterIndex index : registers) {
        const Register& dumped = kernel.registers[index];
        const unsigned bits = field_for(dumped.type, {}, std::string(dumped.name)).bits;
        const std::string value = statements.widened({printer.names().of_register(index), bits_of(dumped.type)}, bits);
        words.push_back(bits == 64 ? statements.temporary("b32") : value);
        if (bits == 64) {
            words.push_back(statements.temporary("b32"));
            statements.add("mov.b64 {{{}, {}}}, {}", words[words.size() - 2], words.back(), value);
        }
    }
    const std::uint64_t thread_bytes = 4 * words.size();
    const std::uint64_t slot_bytes = slots.slot_bytes(words.size());
    if (words.empty()) {
        fail("there is no register to dump");
    }
    if (slot_bytes < slots.threads * thread_bytes) {
        fail("{} of {} bytes do not fit a slot of {}", counted(slots.threads, "thread"), thread_bytes, slot_bytes);
    }

    const std::string block = statements.temporary("b32");
    const std::string position = statements.temporary("b32");
    const std::string row = statements.temporary("b32");
    const std::string stores = statements.temporary("pred");
    const std::string address = statements.temporary("b64");
    const std::string thread = statements.thread_index();
    const Variable& holder = module.variables[parameter->index];
    statements.add("mov.u32 {}, {}", row, slots.row != 0 ? text("{}", slots.row) : "%nctaid.x");
    statements.add("mov.u32 {}, %ctaid.x", block);
    statements.add("mov.u32 {}, %ctaid.y", position);
    statements.add("mad.lo.u32 {0}, {1}, {2}, {0}", block, position, row);
    statements.add("mov.u32 {}, %ctaid.z", position);
    // Without planes, a block with another z gets a number that is too high.
    statements.add("mad.lo.u32 {0}, {1}, {2}, {0}", block, position, slots.plane != 0 ? slots.plane : slots.blocks);
    statements.add("setp.lt.u32 {}, {}, {}", stores, block, slots.blocks);
    statements.add("setp.lt.and.u32 {0}, {1}, {2}, {0}", stores, thread, slots.threads);
    statements.add("ld.param.u64 {}, [{}+{}]", address, holder.name, slots.argument - holder.argument_offset);
    statements.add("add.u64 {0}, {0}, {1}", address, slots.base);
    statements.add("mad.wide.u32 {0}, {1}, {2}, {0}", address, block, slot_bytes);
    statements.add("mad.wide.u32 {0}, {1}, {2}, {0}", address, thread, thread_bytes);
    statements.add("cvta.to.global.u64 {0}, {0}", address);
    for (std::size_t word = 0; word < words.size(); ++word) {
        statements.add("@{} st.global.b32 [{}+{}], {}", stores, address, 4 * word, words[word]);
    }
    return statements.scope();
}

}  // namespace d4r::ptx::splice

// Reads the notation of ptx/forms.def, matches mnemonics against it and enumerates its forms.
#include "ptx/instruction_table.h"

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "formats/module/ptx_lexer.h"

namespace d4r::ptx {
namespace {

struct TableRow {
    enum class Kind : std::uint8_t { choice, form, refusal };

    Kind kind;
    std::string_view head;  // a choice's name, a form's mnemonic, a refusal's words
    std::string_view tail;  // its words, its operands, what is refused
    Family family = Family::invalid;
    unsigned minimum_sm = 0;
};

constexpr TableRow table_rows[] = {
#define D4R_CHOICE(name, words) {TableRow::Kind::choice, #name, words},
#define D4R_FORM(family, sm, mnemonic, operands) {TableRow::Kind::form, mnemonic, operands, Family::family, sm},
#define D4R_REFUSED(words, what) {TableRow::Kind::refusal, words, what},
#include "ptx/forms.def"
#undef D4R_CHOICE
#undef D4R_FORM
#undef D4R_REFUSED
};

// One suffix of a mnemonic: a type or a modifier.
struct Suffix {
    Type type = Type::none;
    Modifier modifier = Modifier::none;

    bool is_layout() const { return modifier == Modifier::row || modifier == Modifier::col; }
    std::string_view name() const { return type != Type::none ? name_of(type) : name_of(modifier); }

    friend bool operator==(const Suffix&, const Suffix&) = default;
};

struct SuffixSlot {
    std::vector<Suffix> choices;
    bool optional = false;
};

struct OperandPattern {
    OperandForm form;
    std::string_view type = "T";
    std::string_view count;
    std::vector<Suffix> condition;
};

struct FormPattern {
    Opcode opcode = Opcode::invalid;
    const TableRow* row = nullptr;
    std::vector<SuffixSlot> slots;
    std::vector<OperandPattern> operands;
};

// Removes and returns what stands before the first of the delimiters.
std::string_view take_until(std::string_view& rest, std::string_view delimiters) {
    const std::string_view taken = rest.substr(0, rest.find_first_of(delimiters));
    rest.remove_prefix(taken.size());
    return taken;
}

bool take_prefix(std::string_view& rest, std::string_view prefix) {
    const bool present = rest.starts_with(prefix);
    rest.remove_prefix(present ? prefix.size() : 0);
    return present;
}

Suffix suffix_named(std::string_view word) {
    if (word == "shared::cta" || word == "param::entry" || word == "param::func") {
        word = word.substr(0, word.find(':'));
    }
    const Type type = type_named(word);
    return {type, type == Type::none ? modifier_named(word) : Modifier::none};
}

void expand_choices(std::string_view words, std::vector<Suffix>& choices) {
    do {
        const std::string_view word = take_until(words, "|");
        if (const Suffix suffix = suffix_named(word); suffix != Suffix{}) {
            choices.push_back(suffix);
            continue;
        }
        const auto* const named = std::find_if(std::begin(table_rows), std::end(table_rows), [&](const TableRow& row) {
            return row.kind == TableRow::Kind::choice && row.head == word;
        });
        if (named == std::end(table_rows)) {
            throw std::logic_error(text("ptx/forms.def: '{}' is no type, modifier or choice", word));
        }
        expand_choices(named->tail, choices);
    } while (take_prefix(words, "|"));
}

// Removes the longest opcode from the front of a mnemonic.
Opcode take_opcode(std::string_view& mnemonic) {
    constexpr int most_words = 4;
    Opcode found = Opcode::invalid;
    std::size_t found_size = 0;
    std::size_t size = 0;
    for (int words = 0; words < most_words && size < mnemonic.size(); ++words) {
        size = std::min(mnemonic.find_first_of(".{", size + 1), mnemonic.size());
        if (const Opcode opcode = opcode_named(mnemonic.substr(0, size)); opcode != Opcode::invalid) {
            found = opcode;
            found_size = size;
        }
    }
    mnemonic.remove_prefix(found_size);
    return found;
}

OperandPattern read_operand_pattern(std::string_view notation) {
    OperandPattern pattern;
    pattern.form.written = take_prefix(notation, "=");
    const std::string_view name = take_until(notation, ":*|?@");
    if (name == "label" || name == "labels") {
        pattern.form.role = name == "label" ? OperandRole::label : OperandRole::labels;
    } else if (name[0] == '#') {
        pattern.form.role = OperandRole::constant;
    } else if (name[0] == '[' || name[0] == '<') {
        pattern.form.role = name[0] == '[' ? OperandRole::address : OperandRole::image;
    }
    if (take_prefix(notation, ":")) {
        pattern.type = take_until(notation, "*|?@");
    }
    if (take_prefix(notation, "*")) {
        pattern.count = take_until(notation, "|?@");
    }
    pattern.form.pairs = take_prefix(notation, "|p") || take_prefix(notation, "|q");
    pattern.form.optional = take_prefix(notation, "?");
    if (take_prefix(notation, "@")) {
        expand_choices(notation, pattern.condition);
    }
    return pattern;
}

FormPattern read_form_pattern(const TableRow& row) {
    std::string_view mnemonic = row.head;
    FormPattern pattern{take_opcode(mnemonic), &row, {}, {}};
    while (!mnemonic.empty()) {
        SuffixSlot& slot = pattern.slots.emplace_back();
        slot.optional = take_prefix(mnemonic, "{");
        take_prefix(mnemonic, ".");
        expand_choices(take_until(mnemonic, ".{}"), slot.choices);
        take_prefix(mnemonic, "}");
    }
    for (std::string_view operands = row.tail; !operands.empty(); take_prefix(operands, ", ")) {
        pattern.operands.push_back(read_operand_pattern(take_until(operands, ",")));
    }
    return pattern;
}

// An opcode's rows are read when it is first met, so a small module does not pay for the whole table.
const std::vector<FormPattern>& patterns_of(Opcode opcode) {
    static std::array<std::once_flag, 256> once;
    static std::array<std::vector<FormPattern>, 256> patterns;
    const auto index = static_cast<std::size_t>(opcode);
    std::call_once(once[index], [&] {
        for (const TableRow& row : table_rows) {
            std::string_view mnemonic = row.head;
            if (row.kind == TableRow::Kind::form && mnemonic.starts_with(name_of(opcode)) &&
                take_opcode(mnemonic) == opcode) {
                patterns[index].push_back(read_form_pattern(row));
            }
        }
    });
    return patterns[index];
}

Type widened_type(Type type) {
    switch (type) {
        case Type::u16: return Type::u32;
        case Type::s16: return Type::s32;
        case Type::u32: return Type::u64;
        default: return Type::s64;
    }
}

Type resolve_type(std::string_view notation, const Mnemonic& mnemonic) {
    if (notation[0] == 'T') {
        return mnemonic.types[notation.size() == 1 ? 0 : notation[1] - '1'];
    }
    return notation == "W" ? widened_type(mnemonic.type()) : type_named(notation);
}

unsigned resolve_count(std::string_view notation, const Mnemonic& mnemonic) {
    if (notation.empty()) {
        return 1;
    }
    switch (notation[0]) {
        case 'V': return mnemonic.vector_size();
        case 'G':
            if (mnemonic.has(Modifier::dim_1d)) {
                return 1;
            }
            return mnemonic.has(Modifier::dim_2d) || mnemonic.has(Modifier::a1d) ? 2 : 4;
        case 'D':
            if (mnemonic.has(Modifier::dim_1d) || mnemonic.has(Modifier::a1d)) {
                return 1;
            }
            return mnemonic.which({Modifier::dim_3d, Modifier::cube, Modifier::acube}) == Modifier::none ? 2 : 4;
        default: return notation[0] - '0';
    }
}

// The few rules that tie one slot of a row to another.
bool is_coherent(const Mnemonic& mnemonic) {
    const Type type = mnemonic.type();
    if (mnemonic.opcode == Opcode::tex) {
        return mnemonic.has(Modifier::v2) == (type == Type::f16x2);
    }
    if (mnemonic.opcode == Opcode::wmma_mma && mnemonic.types[2] != Type::none) {
        return mnemonic.types[1] == mnemonic.types[2];
    }
    if (mnemonic.family == Family::atomic && mnemonic.has(Modifier::shared)) {
        return !mnemonic.has(Modifier::l2_cache_hint);
    }
    return mnemonic.vector_size() * bits_of(type) <= 128;
}

// Returns a form with an invalid opcode if the suffixes do not go together.
Form build_form(const FormPattern& pattern, const std::vector<Suffix>& suffixes) {
    Form form;
    form.opcode = pattern.opcode;
    form.family = pattern.row->family;
    form.text = name_of(pattern.opcode);
    std::size_t types = 0;
    std::size_t layouts = 0;
    for (const Suffix& suffix : suffixes) {
        form.text.append(".").append(suffix.name());
        if (suffix.type != Type::none) {
            form.types.at(types++) = suffix.type;
            continue;
        }
        form.modifiers.add(suffix.modifier);
        if (suffix.is_layout()) {
            form.layouts.at(layouts++) = suffix.modifier;
        }
    }
    if (!is_coherent(form)) {
        return {};
    }
    const bool relaxed_barrier = form.family == Family::barrier && form.has(Modifier::relaxed);
    form.minimum_sm = form.has(Modifier::cluster) || relaxed_barrier ? 90 : pattern.row->minimum_sm;
    for (const OperandPattern& operand : pattern.operands) {
        const auto is_present = [&form](const Suffix& suffix) { return form.has(suffix.modifier); };
        if (!operand.condition.empty() &&
            std::none_of(operand.condition.begin(), operand.condition.end(), is_present)) {
            continue;
        }
        OperandForm& added = form.operands.emplace_back(operand.form);
        added.type = resolve_type(operand.type, form);
        added.count = static_cast<std::uint8_t>(resolve_count(operand.count, form));
        added.braced = added.count > 1 || (!operand.count.empty() && operand.count != "V");
    }
    return form;
}

bool fills_slots(const FormPattern& pattern, const std::vector<Suffix>& suffixes) {
    std::uint32_t filled = 0;
    for (const Suffix& suffix : suffixes) {
        std::size_t index = 0;
        for (; index < pattern.slots.size(); ++index) {
            const std::vector<Suffix>& choices = pattern.slots[index].choices;
            if ((filled >> index & 1) != 0) {
                continue;
            }
            if (std::find(choices.begin(), choices.end(), suffix) != choices.end()) {
                break;
            }
            // Types and layouts may not pass over a slot of their own kind.
            if ((suffix.type != Type::none && choices[0].type != Type::none) ||
                (suffix.is_layout() && choices[0].is_layout())) {
                return false;
            }
        }
        if (index == pattern.slots.size()) {
            return false;
        }
        filled |= 1U << index;
    }
    for (std::size_t index = 0; index < pattern.slots.size(); ++index) {
        if ((filled >> index & 1) == 0 && !pattern.slots[index].optional) {
            return false;
        }
    }
    return true;
}

void enumerate_forms(const FormPattern& pattern, std::size_t slot, std::vector<Suffix>& chosen,
                     std::vector<Form>& forms) {
    if (slot == pattern.slots.size()) {
        if (Form form = build_form(pattern, chosen); form.opcode != Opcode::invalid) {
            forms.push_back(std::move(form));
        }
        return;
    }
    if (pattern.slots[slot].optional) {
        enumerate_forms(pattern, slot + 1, chosen, forms);
    }
    for (const Suffix& choice : pattern.slots[slot].choices) {
        chosen.push_back(choice);
        enumerate_forms(pattern, slot + 1, chosen, forms);
        chosen.pop_back();
    }
}

std::string explain_mismatch(std::string_view mnemonic, Opcode opcode, std::string_view unknown_word) {
    const std::string dotted = text(".{}.", mnemonic);
    for (const TableRow& row : table_rows) {
        if (row.kind == TableRow::Kind::refusal && dotted.find(text(".{}.", row.head)) != std::string::npos) {
            return text("{} is not supported: {} run only on an NVIDIA GPU", excerpt(mnemonic), row.tail);
        }
    }
    if (opcode == Opcode::invalid) {
        return text("{} is not a known instruction", excerpt(mnemonic));
    }
    if (!unknown_word.empty()) {
        return text("{} is not supported: .{} is not a known modifier or type", excerpt(mnemonic),
                    excerpt(unknown_word));
    }
    return text("{} is not supported: no form of {} has these modifiers and types", excerpt(mnemonic), name_of(opcode));
}

}  // namespace

std::string_view name_of(Family family) {
    constexpr std::string_view names[] = {"invalid",       "integer",    "bits",       "floating", "half",
                                          "approximation", "comparison", "conversion", "video",    "move",
                                          "memory",        "atomic",     "async_copy", "barrier",  "warp",
                                          "matrix",        "texture",    "surface",    "control"};
    static_assert(std::size(names) == static_cast<std::size_t>(Family::control) + 1);
    return names[static_cast<std::size_t>(family)];
}

Space Mnemonic::space() const {
    switch (which({Modifier::shared, Modifier::shared_cluster, Modifier::global, Modifier::param, Modifier::local,
                   Modifier::const_})) {
        case Modifier::shared_cluster:
        case Modifier::shared: return Space::shared;
        case Modifier::global: return Space::global;
        case Modifier::param: return Space::param;
        case Modifier::local: return Space::local;
        case Modifier::const_: return Space::constant;
        default: return Space::generic;
    }
}

Modifier Mnemonic::rounding() const {
    return which({Modifier::rn, Modifier::rz, Modifier::rm, Modifier::rp, Modifier::rna, Modifier::rni, Modifier::rzi,
                  Modifier::rmi, Modifier::rpi});
}

unsigned Mnemonic::vector_size() const {
    if (has(Modifier::v2)) {
        return 2;
    }
    if (has(Modifier::v4)) {
        return 4;
    }
    return has(Modifier::v8) ? 8 : 1;
}

FormLookup find_form(std::string_view mnemonic) {
    std::string_view rest = mnemonic;
    const Opcode opcode = take_opcode(rest);
    std::vector<Suffix> suffixes;
    while (opcode != Opcode::invalid && take_prefix(rest, ".")) {
        const std::string_view word = take_until(rest, ".");
        const Suffix suffix = suffix_named(word);
        if (suffix == Suffix{}) {
            return {{}, explain_mismatch(mnemonic, opcode, word)};
        }
        suffixes.push_back(suffix);
    }
    for (const FormPattern& pattern : patterns_of(opcode)) {
        if (fills_slots(pattern, suffixes)) {
            if (Form form = build_form(pattern, suffixes); form.opcode != Opcode::invalid) {
                return {std::move(form), {}};
            }
        }
    }
    return {{}, explain_mismatch(mnemonic, opcode, {})};
}

std::vector<Form> legal_forms(Opcode opcode) {
    std::vector<Form> forms;
    std::vector<Suffix> chosen;
    for (const FormPattern& pattern : patterns_of(opcode)) {
        enumerate_forms(pattern, 0, chosen, forms);
    }
    return forms;
}

std::vector<Opcode> all_opcodes() {
    return {
#define D4R_OPCODE(name, spelling) Opcode::name,
#include "ptx/opcodes.def"
#undef D4R_OPCODE
    };
}

}  // namespace d4r::ptx

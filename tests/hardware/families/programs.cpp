// Random programs of many instructions, rich in the unrounded multiplications and additions that ptxas may fuse.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::programs_family {
namespace {

constexpr std::uint32_t items = 32;
constexpr std::uint32_t variables = 6;  // of each kind, in 8-byte slots: the floats, then the integers

struct Precision {
    std::string_view type;
    std::string_view holder;  // the type of its registers
    FloatFormat format;
    unsigned lanes;
};

constexpr Precision f32{"f32", "b32", f32_format, 1};
constexpr Precision precisions[] = {f32,
                                    f32,
                                    f32,
                                    {"f64", "b64", f64_format, 1},
                                    {"f16", "b16", f16_format, 1},
                                    {"f16x2", "b32", f16_format, 2},
                                    {"bf16", "b16", bf16_format, 1},
                                    {"bf16x2", "b32", bf16_format, 2}};

// Each has all that those before it have.
enum class Style { straight, guards, branches, loops, unrollable };

std::uint64_t draw_float(Random& random, const Precision& precision) {
    const std::uint64_t low = random.finite_float(precision.format, -1, 0);
    return precision.lanes == 1 ? low : low | random.finite_float(precision.format, -1, 0) << 16;
}

class ProgramWriter {
public:
    ProgramWriter(Random& random, const Precision& precision, Style style)
        : random_(random), precision_(precision), style_(style) {}

    std::string write() {
        emit(text(".reg .{0} %f<{1}>, %t<400>; .reg .b32 %i<{1}>, %n<40>; .reg .pred %p<100>", precision_.holder,
                  variables));
        for (std::uint32_t index = 0; index < variables; ++index) {
            emit(text("ld.global.{0} %f{1}, [%in+{2}]; ld.global.b32 %i{1}, [%in+{3}]", precision_.holder, index,
                      8 * index, 8 * (variables + index)));
        }
        write_statements(random_.between(12, 30), 0);
        for (std::uint32_t index = 0; index < variables; ++index) {
            emit(text("st.global.{0} [%out+{2}], %f{1}; st.global.b32 [%out+{3}], %i{1}", precision_.holder, index,
                      8 * index, 8 * (variables + index)));
        }
        return body_;
    }

private:
    void emit(const std::string& statement) { body_ += statement + ";\n"; }

    std::string float_variable() { return text("%f{}", random_.below(variables)); }
    std::string integer_variable() { return text("%i{}", random_.below(variables)); }
    std::string new_temporary() { return text("%t{}", temporaries_++); }

    std::string constant() {
        constexpr double round_numbers[] = {1, -1, 2, 0.5};
        std::uint64_t bits = draw_float(random_, precision_);
        if (random_.one_in(4)) {
            bits = encode_float(precision_.format, random_.pick(round_numbers)) * (precision_.lanes == 2 ? 0x10001 : 1);
        }
        std::string name = new_temporary();
        if (random_.one_in(3)) {
            emit(text("ld.param.{} {}, [scales+{}]", precision_.holder, name, 8 * random_.below(2)));
        } else {
            emit(text("mov.{} {}, {}", precision_.holder, name, bits));
        }
        return name;
    }

    std::string term() {
        if (!products_.empty() && !random_.one_in(3)) {
            return products_[products_.size() - 1 - random_.below(std::min<std::size_t>(products_.size(), 3))];
        }
        return random_.one_in(6) ? constant() : float_variable();
    }

    std::string condition() {
        std::string name = text("%p{}", predicates_++);
        const bool is_integer = precision_.lanes == 2 || random_.one_in(2);
        const std::string left = is_integer ? integer_variable() : float_variable();
        std::string right = left;
        while (right == left) {
            right = is_integer ? integer_variable() : float_variable();
        }
        emit(text("setp.lt.{} {}, {}, {}", is_integer ? "s32" : precision_.type, name, left, right));
        return name;
    }

    std::string guard() { return style_ >= Style::guards && random_.one_in(6) ? "@" + condition() + " " : ""; }

    void write_product() {
        const std::string left = random_.one_in(8) ? term() : float_variable();
        const std::string right = random_.one_in(3) ? constant() : float_variable();
        const bool is_kept = random_.one_in(6);
        const std::string prefix = is_kept ? guard() : "";
        const std::string result = is_kept ? float_variable() : new_temporary();
        emit(text("{}mul{}.{} {}, {}, {}", prefix, random_.one_in(16) ? ".rn" : "", precision_.type, result, left,
                  right));
        if (!is_kept) {
            products_.push_back(result);
        }
    }

    void write_sum() {
        const std::string left = term();
        const std::string right = term();
        const std::string prefix = guard();
        const std::string result = float_variable();
        const char* const operation = random_.one_in(3) ? "sub" : "add";
        emit(text("{}{}{}.{} {}, {}, {}", prefix, operation, random_.one_in(16) ? ".rn" : "", precision_.type, result,
                  left, right));
        if (!products_.empty() && random_.one_in(2)) {
            products_.pop_back();
        }
    }

    void write_unary() {
        const std::string source = term();
        const std::string result = new_temporary();
        const std::uint32_t choice = random_.below(5);
        if (choice == 0) {
            emit(text("mov.{} {}, {}", precision_.holder, result, source));
        } else {
            emit(text("{}.{} {}, {}", choice == 1 ? "abs" : "neg", precision_.type, result, source));
        }
        products_.push_back(result);
    }

    void write_integer() {
        constexpr std::string_view operations[] = {"add.s32", "sub.s32", "mul.lo.s32", "mul.hi.u32", "xor.b32",
                                                   "or.b32",  "shr.s32", "min.s32",    "max.u32",    "mul24.lo.s32"};
        const std::string_view operation = random_.pick(operations);
        const std::string left = integer_variable();
        const std::string right = random_.one_in(3) ? text("{}", random_.between(1, 9)) : integer_variable();
        const std::string prefix = guard();
        const std::string result = integer_variable();
        if (precision_.lanes == 1 && random_.one_in(4)) {
            emit(text("{}cvt.rni.s32.{} {}, {}", prefix, precision_.type, result, term()));
        } else {
            emit(text("{}{} {}, {}, {}", prefix, operation, result, left, right));
        }
    }

    void write_selection_or_store() {
        const std::string predicate = condition();
        const std::string first = term();
        const std::string second = float_variable();
        if (random_.one_in(2)) {
            emit(text("selp.{} {}, {}, {}, {}", precision_.holder, float_variable(), first, second, predicate));
        } else {
            emit(text("@{} st.global.{} [%out+{}], {}", predicate, precision_.holder,
                      8 * (2 * variables + random_.below(4)), second));
        }
    }

    // A product that a branch may skip is not read after the branch.
    void write_nested(unsigned depth) {
        const std::vector<std::string> outer = products_;
        write_statements(random_.between(2, 6), depth + 1);
        products_ = outer;
    }

    void write_branch(unsigned depth) {
        const unsigned label = labels_++;
        emit(text("@{} bra else{}", condition(), label));
        write_nested(depth);
        if (random_.one_in(2)) {
            body_ += text("bra end{0};\nelse{0}:\n", label);
            write_nested(depth);
            body_ += text("end{}:\n", label);
        } else {
            body_ += text("else{}:\n", label);
        }
    }

    void write_loop(unsigned depth) {
        const unsigned label = labels_++;
        const std::string counter = text("%n{}", label);
        const bool may_unroll = style_ == Style::unrollable;
        if (may_unroll && random_.one_in(2)) {
            emit(text("mov.u32 {}, {}", counter, random_.between(1, 3)));
        } else {
            emit(text("and.b32 {}, {}, 3", counter, integer_variable()));
        }
        body_ += text("loop{}:\n{}", label, may_unroll ? "" : ".pragma \"nounroll\";\n");
        write_statements(random_.between(3, 7), depth + 1);
        emit(text("sub.s32 {0}, {0}, 1; setp.ge.s32 %p{1}, {0}, 0; @%p{1} bra loop{2}", counter, predicates_++, label));
    }

    void write_statements(int count, unsigned depth) {
        constexpr unsigned most_labels = 6;
        for (int statement = 0; statement < count; ++statement) {
            const std::uint32_t choice = random_.below(24);
            const bool may_nest = depth < 2 && labels_ < most_labels;
            if (choice < 2) {
                write_unary();
            } else if (choice < 4) {
                write_integer();
            } else if (choice < 6 && style_ >= Style::guards) {
                write_selection_or_store();
            } else if (choice >= 6 && choice < 8 && style_ >= Style::branches && may_nest) {
                write_branch(depth);
            } else if (choice >= 8 && choice < 10 && style_ >= Style::loops && may_nest) {
                write_loop(depth);
            } else if (choice % 2 == 0) {
                write_product();
            } else {
                write_sum();
            }
        }
    }

    Random& random_;
    const Precision& precision_;
    Style style_;
    std::string body_;
    std::vector<std::string> products_;  // temporaries that later statements may read
    unsigned temporaries_ = 0;
    unsigned predicates_ = 0;
    unsigned labels_ = 0;
};

void add_program(Cases& cases, const std::string& name, Style style) {
    Random random = cases.random(name);
    const Precision& precision = random.pick(precisions);
    std::vector<std::uint64_t> slots(2 * variables * items);
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        slots[slot] = slot / variables % 2 == 0 ? draw_float(random, precision) : random.bits(32);
    }
    std::vector<std::uint64_t> scales(2);
    for (std::uint64_t& scale : scales) {
        scale = draw_float(random, precision);
    }
    Case& added = cases.add(text("{} {}", name, precision.type), items);
    added.arguments = {input("in", slots, 8), output("out", 8 * (2 * variables + 4) * items, 8),
                       value("scales", scales)};
    added.body = item_prologue(added) + ProgramWriter(random, precision, style).write();
}

void generate(Cases& cases) {
    constexpr std::pair<Style, std::string_view> styles[] = {{Style::straight, "straight"},
                                                             {Style::guards, "guards"},
                                                             {Style::branches, "branches"},
                                                             {Style::loops, "loops"},
                                                             {Style::unrollable, "unrollable"}};
    for (const auto& [style, name] : styles) {
        for (std::uint32_t number = 0; number < 300 * cases.scale(); ++number) {
            add_program(cases, text("{} {}", name, number), style);
        }
    }
}

const Family family("programs", generate);

}  // namespace
}  // namespace d4r::hardware::programs_family

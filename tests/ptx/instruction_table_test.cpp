// The table against itself, against the parser, and against ptxas.
#include <filesystem>
#include <utility>

#include "formats/files.h"
#include "tests/ptx/modules.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::ptx {
namespace {

std::string sample_register(const Form& form, Type type) {
    if (type == Type::pred || type == Type::f32) {
        return type == Type::pred ? "%p0" : "%f0";
    }
    return text("b{}", std::max(bits_of(type), form.opcode == Opcode::cvt ? 8U : 16U));
}

std::string sample_operand(const Form& form, const OperandForm& operand) {
    std::string value = sample_register(form, operand.type);
    for (unsigned more = 1; more < operand.count; ++more) {
        value += ", " + sample_register(form, operand.type);
    }
    switch (operand.role) {
        case OperandRole::constant:
            return form.family == Family::memory ? "128" : form.opcode == Opcode::pmevent ? "1" : "16";
        case OperandRole::address: return "[b64]";
        case OperandRole::label: return "start";
        case OperandRole::labels: return "targets";
        case OperandRole::image:
            // An array's layer is an integer.
            return text("[b64, {{{}}}]", operand.count == 1 ? value : "b32" + value.substr(value.find(',')));
        default: return (operand.braced ? "{" + value + "}" : value) + (operand.pairs ? "|%p1" : "");
    }
}

// The table reads .shared::cta as .shared, but for these ptxas takes only the long spelling.
std::string spelling_of(const Form& form) {
    std::string spelling = form.text;
    if (form.has(Modifier::shared) && (form.opcode == Opcode::cp_async_bulk || form.has(Modifier::async))) {
        spelling.insert(spelling.find(".shared") + std::string_view(".shared").size(), "::cta");
    }
    return spelling;
}

// One statement for each form that needs at most this sm; of the thousands for loads and stores, one in seven.
std::string module_of_forms(unsigned sm) {
    std::string statements =
        ".reg .b8 b8; .reg .b16 b16; .reg .b32 b32; .reg .b64 b64; .reg .b128 b128; start: targets: .branchtargets "
        "start;\n";
    for (const Opcode opcode : all_opcodes()) {
        const std::vector<Form> forms = legal_forms(opcode);
        for (std::size_t index = 0; index<forms.size(); index += forms.size()> 3000 ? 7 : 1) {
            const Form& form = forms[index];
            const bool is_legacy = (opcode == Opcode::shfl || opcode == Opcode::vote) && !form.has(Modifier::sync);
            if (opcode == Opcode::call || is_legacy || std::max(form.minimum_sm, 89U) != sm) {
                continue;
            }
            statements += spelling_of(form);
            const char* separator = " ";
            for (const OperandForm& operand : form.operands) {
                if (!operand.optional) {
                    statements += std::exchange(separator, ", ") + sample_operand(form, operand);
                }
            }
            statements += ";\n";
        }
    }
    std::string source = kernel_text(statements);
    return source.replace(0, source.find('\n'), text(".version 8.7 .target sm_{} .address_size 64", sm));
}

TEST(InstructionTable, EveryOpcodeHasFormsThatAreFoundAgain) {
    for (const Opcode opcode : all_opcodes()) {
        const std::vector<Form> forms = legal_forms(opcode);
        EXPECT_FALSE(forms.empty()) << name_of(opcode);
        for (const Form& form : forms) {
            const Form found = find_form(form.text).form;
            ASSERT_TRUE(found.opcode == opcode && found.family == form.family && found.types == form.types &&
                        found.modifiers == form.modifiers && found.operands.size() == form.operands.size())
                << form.text;
        }
    }
}

TEST(InstructionTable, OnlyTypesAndLayoutsHaveAnOrder) {
    EXPECT_EQ(find_form("fma.rn.f16x2.relu").form.modifiers, find_form("fma.relu.rn.f16x2").form.modifiers);
    EXPECT_EQ(find_form("ld.f32.v2.shared::cta.volatile").form.space(), Space::shared);
    EXPECT_EQ(find_form("cvt.f32.rn.s64").form.types[1], Type::s64);
    EXPECT_EQ(find_form("mma.sync.aligned.m8n8k4.col.row.f16.f16.f16.f16").form.layouts[0], Modifier::col);
    EXPECT_NE(find_form("mma.sync.aligned.m16n8k8.col.row.f16.f16.f16.f16").problem, "");
    EXPECT_NE(find_form("cvt.rn.s64.f32").problem, "");
    EXPECT_NE(find_form("add.rn.rz.f32").problem, "");
}

TEST(InstructionTable, TheParserTakesTheOperandsThatEachFormLists) {
    for (const unsigned sm : {89U, 90U}) {
        const Module module = parse_module(module_of_forms(sm));
        EXPECT_GT(module.functions.at(0).instructions.size(), 2000U);
        EXPECT_EQ(first_problem(module, module.functions[0]).value_or(Problem{}).message, "");
    }
}

TEST(InstructionTable, PtxasTakesEveryForm) {
    const std::filesystem::path ptxas = test::build_path("tests/ptx/ptxas");
    if (!std::filesystem::exists(ptxas)) {
        GTEST_SKIP() << "ptxas is not installed";
    }
    const test::ScratchFolder folder;
    for (const unsigned sm : {89U, 90U}) {
        // One fault at the end makes ptxas check all that stands before it and generate nothing.
        write_file(folder / "forms.ptx", bytes_of(module_of_forms(sm) + ".entry last() { .reg .b32 r; popc.b32 r; }"));
        const std::string errors = test::run_process({ptxas, text("-arch=sm_{}", sm), folder / "forms.ptx"}).errors;
        if (errors.find("Unsupported .version") != std::string::npos) {
            GTEST_SKIP() << "this ptxas is older than PTX 8.7";
        }
        const std::size_t first = errors.find("; error");
        ASSERT_NE(first, std::string::npos) << errors;
        EXPECT_THAT(errors.substr(first, errors.find('\n', first) - first), testing::HasSubstr("'popc'"))
            << errors.substr(0, 2000);
    }
}

}  // namespace
}  // namespace d4r::ptx

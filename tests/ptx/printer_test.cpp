// The printer against the parser, and against ptxas.
#include "ptx/printer.h"

#include "formats/files.h"
#include "formats/module/elf.h"
#include "tests/ptx/modules.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::ptx {
namespace {

using testing::HasSubstr;

std::vector<std::string> printed_files() {
    std::vector<std::string> files{"examples/kernels/exposure.ptx", "examples/kernels/input.ptx",
                                   "examples/kernels/network.ptx", "examples/kernels/output.ptx",
                                   "tests/replay/cpu/kernels/library.ptx"};
    for (const auto& entry : std::filesystem::directory_iterator(test::source_path("tests/ptx/corpus"))) {
        if (entry.path().extension() == ".ptx") {
            files.push_back("tests/ptx/corpus/" + entry.path().filename().string());
        }
    }
    std::sort(files.begin(), files.end());
    return files;
}

// Every section that a GPU loads: code, constants and initial values.
std::map<std::string, std::string> machine_code(const std::string& source, const Module& module) {
    const test::ScratchFolder folder;
    write_file(folder / "module.ptx", bytes_of(source));
    const std::string target = module.sm >= 80 ? std::string(module.target) : "sm_80";
    const test::ProcessResult result = test::run_process(
        {test::build_path("tests/ptx/ptxas"), "-arch=" + target, folder / "module.ptx", "-o", folder / "module.cubin"});
    if (result.status != 0) {
        fail("ptxas: {}", result.errors);
    }
    const Bytes cubin = read_file(folder / "module.cubin");
    const ElfReader elf(cubin);
    std::map<std::string, std::string> sections;
    for (const Elf64_Shdr& section : elf.sections()) {
        if ((section.sh_flags & SHF_ALLOC) != 0) {
            sections[std::string(elf.name_of(section))] = section.sh_type == SHT_NOBITS
                                                              ? text("{} bytes", section.sh_size)
                                                              : characters_of(elf.contents(section));
        }
    }
    return sections;
}

class Printed : public testing::TestWithParam<std::string> {
protected:
    const std::string source{characters_of(read_file(test::source_path(GetParam())))};
    const Module module = parse_module(source);
    const std::string printed = print_module(module);
};

TEST_P(Printed, ParsesToTheSameInstructionsAndPrintsTheSameAgain) {
    const Module again = parse_module(printed);
    ASSERT_EQ(again.functions.size(), module.functions.size());
    for (std::size_t index = 0; index < module.functions.size(); ++index) {
        EXPECT_EQ(again.functions[index].problems.size(), module.functions[index].problems.size());
        EXPECT_EQ(again.functions[index].instructions.size(), module.functions[index].instructions.size());
    }
    const std::string twice = print_module(again);
    EXPECT_TRUE(print_module(parse_module(twice)) == twice);
}

TEST_P(Printed, GivesTheSameMachineCode) {
    if (!std::filesystem::exists(test::build_path("tests/ptx/ptxas"))) {
        GTEST_SKIP() << "ptxas is not installed";
    }
    std::map<std::string, std::string> expected;
    try {
        expected = machine_code(source, module);
    } catch (const Error& error) {
        ASSERT_THAT(error.what(), HasSubstr("Unsupported .version"));
        GTEST_SKIP() << "this ptxas is older than the module";
    }
    const std::map<std::string, std::string> actual = machine_code(printed, module);
    ASSERT_FALSE(expected.empty());
    ASSERT_EQ(actual.size(), expected.size());
    for (const auto& [name, contents] : expected) {
        EXPECT_TRUE(actual.contains(name) && actual.at(name) == contents) << name;
    }
}

INSTANTIATE_TEST_SUITE_P(Corpus, Printed, testing::ValuesIn(printed_files()),
                         [](const auto& file) { return std::filesystem::path(file.param).stem().string(); });

TEST(Printer, GivesScopedNamesOnesOfTheirOwn) {
    const ParsedKernel parsed("{ .reg .b32 t; x: mov.b32 t, 1; } { .reg .b16 t, g; x: mov.b16 t, g; bra x; }",
                              ".global .b32 g;");
    const std::string printed = FunctionPrinter(parsed.module, parsed.kernel).print();
    EXPECT_THAT(printed, HasSubstr("x:\n\tmov.b32 t, 1;\nx_2:\n\tmov.b16 t_2, g_2;\n\tbra x_2;\n"));
}

TEST(Printer, PutsInsertionsAfterLabelsAndAroundInstructions) {
    const ParsedKernel parsed("top: mov.b32 %r0, -1; .pragma \"nounroll\"; add.f32 %f0, %f1, 0.5; end:");
    const Insertions insertions{"D\n", {{0, "B\n"}, {2, "E\n"}}, {{1, "I\n"}}, {{0, "A\n"}}};
    EXPECT_THAT(FunctionPrinter(parsed.module, parsed.kernel).print(insertions),
                testing::EndsWith("D\n\ntop:\nB\n\tmov.b32 %r0, -1;\nA\n\t.pragma \"nounroll\";\nI\nend:\nE\n}"));
}

}  // namespace
}  // namespace d4r::ptx

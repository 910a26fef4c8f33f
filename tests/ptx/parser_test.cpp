// What the parser makes of legal spellings, and how it names the rest.
#include "tests/ptx/modules.h"

namespace d4r::ptx {
namespace {

using testing::HasSubstr;

std::string problem_in(std::string_view statements) {
    const Module module = parse_module(kernel_text(statements));
    const std::optional<Problem> problem = first_problem(module, *module.find_kernel("k"));
    return problem ? text("line {}: {}", problem->line, problem->message) : "none";
}

std::string error_in(std::string_view source) {
    try {
        parse_module(source);
    } catch (const Error& error) {
        return error.what();
    }
    return "none";
}

TEST(Parser, KeepsLinesTextAndSourceLocationsInAnyLayout) {
    const std::string source =
        "\xEF\xBB\xBF.version 8.7\r\n.target sm_90a, debug\r\n.file 2 \"C:\\work\\a.cu\"\r\n/* one\r\ntwo */\r\n"
        ".entry k() { .reg.pred p; .reg.b32 a;\r\n.loc 2 31 7, function_name $s+4, inlined_at 2 9 1\r\n"
        "@!p add // comment\r\n .u32 a,\r\n a, 1; last: }\r\n.section .debug_str { $s: .b8 1, 0 }";
    const Module module = parse_module(source + '\0' + "junk after the end");
    EXPECT_EQ(module.version, 87U);
    EXPECT_EQ(module.sm, 90U);
    EXPECT_TRUE(module.is_debug);
    EXPECT_EQ(module.files.at(0).path, "C:\\work\\a.cu");
    const Function& kernel = module.functions.at(0);
    ASSERT_EQ(kernel.instructions.size(), 1U);
    const Instruction& add = kernel.instructions[0];
    EXPECT_EQ(add.mnemonic, "add.u32");
    EXPECT_EQ(add.line, 8U);
    EXPECT_EQ(module.text_of(add.text), "@!p add // comment\r\n .u32 a,\r\n a, 1;");
    EXPECT_TRUE(add.guard_negated);
    EXPECT_EQ(add.location.file, 2U);
    EXPECT_EQ(add.location.line, 31U);
    EXPECT_EQ(add.location.column, 7U);
    EXPECT_EQ(kernel.labels.at(0).instruction, 1U);
}

TEST(Parser, ResolvesRegistersAndLabelsByScope) {
    const ParsedKernel parsed(
        "mov.b32 %r1, 0; { .reg .b16 %r1; mov.b16 %r1, 0; mov.b32 %r2, 0; bra out; out: } "
        "{ .reg .b64 %r<2>; mov.b64 %r1, 0; mov.b32 %r2, 0; bra out; } mov.b32 %r1, 0; out:");
    const auto index = [&](std::size_t instruction) { return parsed.operand(instruction, 0).index; };
    EXPECT_EQ(parsed.kernel.registers.size(), 4U);
    EXPECT_EQ(index(7), index(0));
    EXPECT_EQ(index(5), index(2));
    EXPECT_EQ(parsed.kernel.registers[index(1)].type, Type::b16);
    EXPECT_EQ(parsed.kernel.registers[index(4)].type, Type::b64);
    EXPECT_EQ(parsed.operand(3, 0).value, 4U);
    EXPECT_EQ(parsed.operand(6, 0).value, 8U);
}

TEST(Parser, GivesHugeRegisterRangesNoStorage) {
    EXPECT_EQ(ParsedKernel(".reg .b32 x<2000000000>; mov.b32 x1999999999, 0;").kernel.registers.size(), 1U);
}

TEST(Parser, FindsARangeOfLabelsWithALongName) {
    const std::string label(200, 'L');
    EXPECT_TRUE(ParsedKernel(text(".reg .b32 i; list: .branchtargets {0}<2>; brx.idx i, list; {0}0: {0}1: ret;", label))
                    .kernel.problems.empty());
}

TEST(Parser, EvaluatesConstantsAsPtxasDoes) {
    const std::pair<std::string_view, std::uint64_t> integers[] = {
        {"+-32", -32},       {"WARP_SZ * 2 + 1", 65}, {"0x10U | 0b1 | 010", 25}, {"-7 / 2", -3},
        {"-7 % 3", 0},       {"-8 >> 1", -4},         {"~0 >> 60", 15},          {"(.u64)-1 > 0 ? 5 : 6", 5},
        {"-1 > 0 || !3", 0}, {"1 + 2 << 3", 24},      {"1.5 < 2.0", 1},          {"-9223372036854775808 / -1", 0}};
    for (const auto& [spelling, value] : integers) {
        EXPECT_EQ(ParsedKernel(text("mov.u64 %d0, {};", spelling)).operand(0, 1).value, value) << spelling;
    }
    EXPECT_EQ(ParsedKernel("mov.f32 %f0, .5e1;").operand(0, 1).value, 0x40A00000U);
    EXPECT_EQ(ParsedKernel("mov.f32 %f0, 0d3FF0000010000001;").operand(0, 1).value, 0x3F800001U);
    EXPECT_EQ(ParsedKernel("mov.f32 %f0, 0f7F800001;").operand(0, 1).value, 0x7F800001U);
    EXPECT_EQ(ParsedKernel("mov.pred %p0, -1;").operand(0, 1).value, 1U);
}

TEST(Parser, GivesOperandsTheirShapesTypesAndDirections) {
    const ParsedKernel parsed(
        ".reg .v2 .b32 v; setp.lt.and.s32 %p0|%p1, %r0, v.y, !%p2; ld.global.v2.b32 v, [%d0+-8];"
        "mov.b32 {%h0, _}, %r0; ld.b32 {%r0}, [%d0]; mad.wide.s16 %r0, %h0, %h1, %r1;"
        "tex.1d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%d0, %f4], %f5; vadd.u32.u32.u32 %r0, %r1.b2, %r2.h1;");
    EXPECT_EQ(parsed.operand(0, 0).kind, OperandKind::pair);
    EXPECT_TRUE(parsed.operand(0, 0).elements[1].written);
    EXPECT_EQ(parsed.operand(0, 2).index, parsed.register_named("v.y"));
    EXPECT_TRUE(parsed.operand(0, 3).negated);
    EXPECT_EQ(parsed.operand(1, 0).elements[1].index, parsed.register_named("v.y"));
    EXPECT_EQ(parsed.operand(1, 1).offset(), -8);
    EXPECT_EQ(parsed.operand(2, 0).elements[0].type, Type::b16);
    EXPECT_EQ(parsed.operand(2, 0).elements[1].kind, OperandKind::sink);
    EXPECT_TRUE(parsed.operand(3, 0).is_register());
    EXPECT_EQ(parsed.operand(4, 1).type, Type::s16);
    EXPECT_EQ(parsed.operand(4, 3).type, Type::s32);
    EXPECT_EQ(parsed.operand(5, 1).elements[1].elements.size(), 1U);
    EXPECT_EQ(parsed.operand(5, 2).type, Type::f32) << "a depth reference, not an offset";
    EXPECT_EQ(parsed.operand(6, 1).selector.digits[0], 2);
    EXPECT_EQ(parsed.operand(6, 2).selector.bits, 16);
}

TEST(Parser, ReadsInitialisersWithAddresses) {
    const ParsedKernel parsed(
        "",
        ".func f() {} .const .u16 a[][2] = {{1}, {2, -1}}; .extern .shared .align 16 .b8 s[];"
        ".global .u64 b[3] = {generic(a) + 2, f}; .global .u8 c[2] = {0xFF00(b), 0xFF00(0x1234)};");
    const std::vector<Variable>& variables = parsed.module.variables;
    EXPECT_EQ(variables[0].size, 8U);
    EXPECT_EQ(characters_of(variables[0].initializer), std::string_view("\1\0\2\0\xFF\xFF", 6));
    EXPECT_EQ(variables[1].size, 0U);
    EXPECT_EQ(variables[1].alignment, 16U);
    ASSERT_EQ(variables[2].addresses.size(), 2U);
    EXPECT_TRUE(variables[2].addresses[0].generic);
    EXPECT_EQ(variables[2].addresses[0].addend, 2);
    EXPECT_TRUE(variables[2].addresses[1].is_function);
    EXPECT_EQ(variables[2].addresses[1].offset, 8U);
    EXPECT_EQ(variables[3].addresses.at(0).shift, 8);
    EXPECT_EQ(variables[3].initializer.at(1), std::byte{0x12});
}

TEST(Parser, FollowsAliasesAndIndirectCalls) {
    const ParsedKernel parsed(
        "call other; mov.u64 %d0, taken; { shape: .callprototype _ (); list: .calltargets taken; call %d0, (), shape; "
        "}",
        ".func real() {} .func other(); .alias other, real; .func taken(); .func unused() { bogus; } .func taken() {}");
    std::vector<std::string_view> names;
    for (const FunctionIndex index : reachable_functions(parsed.module, parsed.kernel)) {
        names.push_back(parsed.module.functions[index].name);
    }
    EXPECT_THAT(names, testing::ElementsAre("k", "real", "taken"));
}

TEST(Parser, AFaultSpoilsOnlyTheFunctionsThatReachIt) {
    const Module module = parse_module(
        ".version 8.7\n.func bad() {\n frobnicate.b32 {a, b}, [c];\n ret; }\n.entry calls() { call bad; }\n"
        ".entry sound() { ret; }\n.entry clustered()\n.reqnctapercluster 2 { ret; }");
    const std::optional<Problem> problem = first_problem(module, *module.find_kernel("calls"));
    EXPECT_EQ(problem.value_or(Problem{}).line, 3U);
    EXPECT_EQ(problem.value_or(Problem{}).message, "frobnicate.b32 is not a known instruction");
    EXPECT_EQ(module.functions[0].instructions.at(1).opcode, Opcode::ret);
    EXPECT_FALSE(first_problem(module, *module.find_kernel("sound")));
    EXPECT_EQ(first_problem(module, *module.find_kernel("clustered")).value_or(Problem{}).line, 8U);
}

TEST(Parser, NamesWhatIsWrongWithAStatement) {
    const std::pair<std::string_view, std::string_view> faults[] = {
        {"\nwgmma.fence.sync.aligned;", "line 5: wgmma.fence.sync.aligned is not supported: warpgroup"},
        {"mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f0};", "sparse matrix"},
        {"cp.async.bulk.commit_group;", "tensor copies and bulk transfers"},
        {"ld.shared::cluster.u32 %r0, [%r1];", "clusters"},
        {"mov.u32 %r0, %cluster_ctarank;", "%cluster_ctarank is not supported"},
        {"add.fast.f32 %f0, %f0, %f0;", ".fast is not a known modifier"},
        {"add.ftz.u32 %r0, %r0, %r0;", "no form of add"},
        {"add.u32 %r0, %r0;", "add.u32 takes 3 operands, not 2"},
        {"add.u32 %r0, %r0, %r10;", "%r10 is not declared"},
        {"add.u32 %r0, %d0, 1;", "operand 2 of add.u32 must be .u32, but %d0 is .b64"},
        {"add.u32 1, %r0, 1;", "operand 1 of add.u32 must be a register"},
        {"add.f32 %f0, %f0, 1;", "not an integer"},
        {"ld.v4.b32 {%r0, %r1}, [%d0];", "a vector of 4, not 2"},
        {"ld.b32 %r0, %d0;", "an address in brackets"},
        {"@%r0 ret;", "a guard must be a predicate"},
        {"bra nowhere;", "label nowhere is not defined"},
        {"a: a: ret;", "label a is defined twice"},
        {"mov.u32 %r0, 1 / 0;", "divides by zero"},
        {"list: .branchtargets L<2000000>;", "indexed branch targets"},
        {"ret", "expected an operand"}};
    for (const auto& [statement, message] : faults) {
        EXPECT_THAT(problem_in(statement), HasSubstr(std::string(message)));
    }
}

TEST(Parser, RejectsABrokenModuleWithItsLine) {
    const std::pair<std::string, std::string_view> faults[] = {
        {"", "line 1: expected PTX"},
        {".version 8.7\n.entry k() {\nret;", "line 2: the body of k is never closed"},
        {".version 8.7\n\n/* open", "line 3: this comment is never closed"},
        {".version 8.7 .entry k() {} .entry k() {}", "k is defined twice"},
        {".version 8.7 .global .u8 a[1] = {1, 2};", "more initial values than elements"},
        {".version 8.7 .global .u64 a[1 << 30][1 << 30];", "is larger than"},
        {".version 8.7 .global .align 3 .u8 a;", "not a power of two"},
        {".version 8.7 .entry k(.param .b8 a[70000]) {}", "take more than 65536 bytes"},
        {".version 8.7 .global .u8 a<2000000>;", "more than 1048576 variables"},
        {".version 8.7 .global .u8 a = " + std::string(100000, '('), "nested more than 100 deep"},
        {".version 8.7 .global .u8 a[] = " + std::string(100000, '{'), "nested more than 32 deep"},
        {".version 8.7 .entry k() " + std::string(100000, '{'), "nested more than 1000 deep"}};
    for (const auto& [source, message] : faults) {
        EXPECT_THAT(error_in(source), HasSubstr(std::string(message)));
    }
}

}  // namespace
}  // namespace d4r::ptx

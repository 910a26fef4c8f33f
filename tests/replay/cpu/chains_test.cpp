// Chains must compute what the portable handlers do, whatever has to leave their registers on the way.
#include <random>

#include "tests/replay/cpu/harness.h"

namespace d4r::cpu::test {
namespace {

constexpr std::uint32_t chain_values = 24;
constexpr std::uint32_t chain_threads = 40;

// {0} is the result, {1} to {3} are values, and {4} is a small number.
constexpr const char* chained_statements[] = {
    "mov.b32 {0}, {1};",
    "add.u32 {0}, {1}, {2};",
    "sub.u32 {0}, {1}, {2};",
    "mul.lo.u32 {0}, {1}, {2};",
    "mad.lo.u32 {0}, {1}, {2}, {3};",
    "and.b32 {0}, {1}, {2};",
    "or.b32 {0}, {1}, {2};",
    "xor.b32 {0}, {1}, {2};",
    "shl.b32 {0}, {1}, {4};",
    "shr.u32 {0}, {1}, {4};",
    "shr.s32 {0}, {1}, {4};",
    "cvt.rn.f32.s32 {0}, {1};",
    "add.rn.f32 {0}, {1}, {2};",
    "sub.rn.f32 {0}, {1}, {2};",
    "mul.rn.f32 {0}, {1}, {2};",
    "fma.rn.f32 {0}, {1}, {2}, {3};",
    "set.eq.u32.u32 {0}, {1}, {2};",
    "set.ge.u32.s32 {0}, {1}, {2};",
    "set.lt.u32.u32 {0}, {1}, {2};",
    "set.le.u32.u32 {0}, {1}, {2};",
    "set.neu.u32.f32 {0}, {1}, {2};",
    "set.le.u32.f32 {0}, {1}, {2};",
    "setp.lt.f32 %p0, {1}, {2}; selp.b32 {0}, {2}, {3}, %p0;",
    "setp.lt.s32 %p1, {1}, {2}; @%p1 add.u32 {0}, {3}, {2}; @%p1 shl.b32 {0}, {0}, 1; @%p1 or.b32 {0}, {0}, 1;",
    "brev.b32 {0}, {1};",
};

// Each result is added into one of the values, which are loaded first and stored last.
std::string random_kernel(std::mt19937& random) {
    constexpr std::uint32_t length = 80;
    std::string body =
        text(".reg .b32 %v<{}>; mad.wide.u32 %own, %thread, {}, %data;\n", chain_values + length, 4 * chain_values);
    for (std::uint32_t index = 0; index < chain_values; ++index) {
        body += text("ld.b32 %v{}, [%own+{}];\n", index, 4 * index);
    }
    for (std::uint32_t result = chain_values; result < chain_values + length; ++result) {
        std::array<std::string, 5> operands = {text("%v{}", result), "", "", "", text("{}", random() % 32)};
        for (unsigned input = 1; input <= 3; ++input) {
            operands[input] = text("%v{}", random() % result);
        }
        body += format_text(chained_statements[random() % std::size(chained_statements)],
                            fmt::make_format_args(operands[0], operands[1], operands[2], operands[3], operands[4]));
        body += text(" add.u32 %v{0}, %v{0}, {1};\n", random() % chain_values, operands[0]);
    }
    for (std::uint32_t index = 0; index < chain_values; ++index) {
        body += text("st.b32 [%own+{}], %v{};\n", 4 * index, index);
    }
    return kernel_with(body);
}

Words run_on_path(const char* portable, const std::string& module, const Words& inputs) {
    setenv("D4R_CPU_PORTABLE", portable, 1);
    Machine machine({module});
    const std::uint64_t data = machine.add_buffer(inputs);
    machine.run("test", {{1}, {chain_threads}}, {data});
    unsetenv("D4R_CPU_PORTABLE");
    return machine.read(data);
}

TEST(Chains, AgreeWithThePortableHandlers) {
    constexpr std::uint32_t edges[] = {0, 1, 0x80000000, 0x7f800000, 0xff800000, 0x7fc00001, 0xffffffff, 0x3f800000};
    std::mt19937 random(1);
    for (int trial = 0; trial < 200; ++trial) {
        const std::string module = random_kernel(random);
        Words inputs(chain_values * chain_threads);
        for (std::uint32_t& input : inputs) {
            input = random() % 2 == 0 ? edges[random() % std::size(edges)] : random();
        }
        const Words expected = run_on_path("1", module, inputs);
        ASSERT_NE(expected, inputs);
        ASSERT_EQ(run_on_path("0", module, inputs), expected) << module;
    }
}

}  // namespace
}  // namespace d4r::cpu::test

// Spliced kernels run beside the kernels that they were made from.
#include <bit>
#include <cmath>
#include <random>

#include "ptx/parser.h"
#include "ptx/places.h"
#include "ptx/splice/splice.h"
#include "tests/hardware/frame/case.h"
#include "tests/hardware/frame/cpu.h"
#include "tests/ptx/splice/fixture.h"

namespace d4r::test {
namespace {

namespace splice = ptx::splice;
using hardware::Case;

Case spliced_case(Case original, const splice::Step& step) {
    const ptx::Module module = ptx::parse_module(hardware::module_text({&original}));
    const auto kernel = static_cast<ptx::FunctionIndex>(module.find_kernel(hardware::kernel_name(original, 0)) -
                                                        module.functions.data());
    original.kernel = module.functions[kernel].name;
    original.ptx = splice::apply_recipe(module, {&kernel, 1}, {.steps = {step}, .keeps_originals = true}).ptx;
    original.body.clear();
    return original;
}

std::deque<Case> cases_of(std::string_view name) {
    for (const hardware::Family* const family : hardware::Family::all()) {
        if (family->name() == name) {
            return family->generate({});
        }
    }
    fail("no family {}", name);
}

// Liveness, kept statements and the original callee, on code with every kind of control flow.
TEST(SplicedPrograms, RandomCutsOfRandomAndRealKernelsChangeNoResult) {
    std::mt19937 random(1);
    std::size_t cuts = 0;
    std::size_t refusals = 0;
    for (const auto& [family, stride, trials] : {std::tuple("programs", 10, 4), {"control", 3, 4}, {"corpus", 1, 8}}) {
        const std::deque<Case> cases = cases_of(family);
        for (std::size_t index = 0; index < cases.size(); index += stride) {
            const Case& original = cases[index];
            const hardware::Outcome expected = hardware::run_on_cpu(original);
            const ptx::Module module = ptx::parse_module(hardware::module_text({&original}));
            const ptx::Function& kernel = *module.find_kernel(hardware::kernel_name(original, 0));
            for (int trial = 0; trial < trials; ++trial) {
                const auto first = static_cast<std::uint32_t>(random() % kernel.instructions.size());
                const auto last = std::min<std::uint32_t>(first + random() % 30, kernel.instructions.size() - 1);
                if (kernel.instructions[first].synthetic || kernel.instructions[last].synthetic) {
                    continue;
                }
                splice::CutStep cut{splice::CutStep::Extent::tail, ptx::describe_place(kernel, {first, false})};
                if (trial % 4 != 0) {
                    cut = {splice::CutStep::Extent::range,
                           cut.where + " to " + ptx::describe_place(kernel, {last, true})};
                }
                SCOPED_TRACE(text("{} {}: {}", family, original.name, cut.where));
                try {
                    const hardware::Outcome actual =
                        hardware::run_on_cpu(spliced_case(original, {"step", cut, "callee"}));
                    ASSERT_EQ(actual.failure, expected.failure);
                    ASSERT_TRUE(actual.outputs == expected.outputs);
                    ++cuts;
                } catch (const Error& error) {
                    ASSERT_THAT(error.what(),
                                testing::ContainsRegex(
                                    "branches (into|out of)|ends the thread|runs through|only some threads"));
                    ++refusals;
                }
            }
        }
    }
    EXPECT_GT(cuts, 500U);
    EXPECT_GT(refusals, 50U);
}

TEST(SplicedPrograms, TheRoundingSequenceEqualsTheIdiomAtEveryEdge) {
    std::vector<float> edges;
    for (const float magnitude : {0.0F, 1e-45F, 1.2e-38F, 1e-10F, 0.25F, 0.5F, 1.0F, 1.5F, 2.5F, 1023.5F, 4194303.5F,
                                  8388608.0F, 16777216.0F, 3.4028235e38F, INFINITY, NAN}) {
        for (const float each : {std::nextafter(magnitude, 0.0F), magnitude, std::nextafter(magnitude, INFINITY)}) {
            edges.insert(edges.end(), {each, -each});
        }
    }
    std::vector<float> pairs;
    for (const float left : edges) {
        for (const float right : edges) {
            pairs.insert(pairs.end(), {left, right});
        }
    }
    for (const std::string_view flush : {"", ".ftz"}) {
        hardware::Cases cases({});
        Case& idiom = cases.add("idiom", static_cast<std::uint32_t>(pairs.size() / 2));
        idiom.arguments = {hardware::input("a", pairs), hardware::output("d", 2 * pairs.size())};
        idiom.body = hardware::item_prologue(idiom) + text(
                                                          ".reg .f32 %x, %y; ld.v2.f32 {{%x, %y}}, [%a]; add.rz{}.f32 "
                                                          "%x, %x, %y; cvt.rzi.f32.f32 %x, %x; st.f32 [%d], %x;",
                                                          flush);
        const Case exact = spliced_case(idiom, {"step", splice::RewriteStep{splice::RewriteStep::Kind::rounding}});
        EXPECT_THAT(exact.ptx, Not(HasSubstr("add.rz")));
        const hardware::Outcome expected = hardware::run_on_cpu(idiom);
        ASSERT_EQ(expected.failure, "");
        EXPECT_TRUE(hardware::run_on_cpu(exact).outputs == expected.outputs) << flush;
    }
}

TEST(SplicedPrograms, ASumThatIsReadUnroundedIsNoRoundingIdiom) {
    hardware::Cases cases({});
    Case& other = cases.add("other", 32);
    other.arguments = {hardware::output("d", 256)};
    other.body =
        hardware::item_prologue(other) +
        ".reg .f32 %x, %y; ld.f32 %x, [%d]; add.rz.f32 %x, %x, 0.5; cvt.rzi.f32.f32 %y, %x; st.v2.f32 [%d], {%x, %y};";
    EXPECT_THROW(spliced_case(other, {"step", splice::RewriteStep{splice::RewriteStep::Kind::rounding}}), Error);
}

// The example of d4r's own layout: block 2, lane 3 and register 1, with 48 registers, lie 16,964 bytes past the base.
TEST(SplicedPrograms, ADumpLandsInD4rsSlots) {
    hardware::Cases cases({});
    Case& dumped = cases.add("dumped");
    dumped.shape = {{3, 2, 1}, {64, 1, 1}};
    dumped.arguments = {hardware::output("d", 1000 + 4 * 8192)};
    dumped.body =
        ".reg .b32 %r<49>; mov.u32 %r48, %ctaid.x; mov.u32 %r0, %tid.x; mad.lo.u32 %r0, %r48, 1000, %r0; mul.lo.u32 "
        "%r0, %r0, 100;";
    for (int index = 1; index < 48; ++index) {
        dumped.body += text("add.u32 %r{}, %r0, {};", index, index);
    }
    const splice::DumpStep dump{"after the last add", {"%r0-%r47"}, {.argument = 0, .base = 1000}};
    const hardware::Outcome outcome = hardware::run_on_cpu(spliced_case(dumped, {"step", dump}));
    ASSERT_EQ(outcome.failure, "");
    EXPECT_EQ(read_at<std::uint32_t>(outcome.outputs, 1000 + 16'964), 200'301U);
    // Neither the second warp nor the second row of blocks has a place.
    EXPECT_EQ(read_at<std::uint32_t>(outcome.outputs, 1000 + 32 * 48 * 4), 0xcdcdcdcd);
    EXPECT_EQ(read_at<std::uint32_t>(outcome.outputs, 1000 + 3 * 8192), 0xcdcdcdcd);
}

}  // namespace
}  // namespace d4r::test

// Which instructions the alignment of two functions pairs.
#include "ptx/analysis/alignment.h"

#include <gmock/gmock.h>

#include "ptx/parser.h"

namespace d4r::test {
namespace {

constexpr std::uint32_t unpaired = ptx::no_index;

std::vector<std::uint32_t> partners_in(const std::string& original, const std::string& edited) {
    const auto parse = [](const std::string& body) {
        return ptx::parse_module(
            ".version 8.0\n.target sm_89\n.address_size 64\n.entry k(.param .u64 p) {\n"
            ".reg .b32 %r<9>, %s<9>; .reg .b64 %a; .reg .pred %p;\nld.param.u64 %a, [p];\n" +
            body + "\n}");
    };
    const ptx::Module one = parse(original);
    const ptx::Module other = parse(edited);
    return ptx::align(one, one.functions[0], other, other.functions[0]).edited_of;
}

const std::string two_products = R"(ld.u32 %r0, [%a]; ld.u32 %r1, [%a+4];
    mul.lo.s32 %r2, %r0, 3; mul.lo.s32 %r3, %r1, 3; sub.s32 %r4, %r2, %r3; st.u32 [%a], %r4;)";

}  // namespace

TEST(Alignment, InstructionsOfOneShapeAreToldApartByTheirValuesNotTheirOrder) {
    EXPECT_THAT(partners_in(two_products, R"(ld.u32 %s5, [%a+4]; ld.u32 %s4, [%a];
        mul.lo.s32 %s3, 3, %s5; mul.lo.s32 %s2, %s4, 3; sub.s32 %s1, %s2, %s3; st.u32 [%a], %s1;)"),
                testing::ElementsAre(0, 2, 1, 4, 3, 5, 6));
}

TEST(Alignment, ASplitInstructionIsPairedWithThePartThatGivesItsResult) {
    EXPECT_THAT(partners_in(two_products, R"(ld.u32 %r0, [%a]; ld.u32 %r1, [%a+4];
        mul.lo.s32 %s0, %r0, 2; add.s32 %r2, %s0, %r0; mul.lo.s32 %r3, %r1, 3; sub.s32 %r4, %r2, %r3; st.u32 [%a], %r4;)"),
                testing::ElementsAre(0, 1, 2, 4, 5, 6, 7));
}

TEST(Alignment, ARemovedInstructionHasNoPartnerAndAChangedStoreHasOne) {
    EXPECT_THAT(partners_in(two_products, R"(ld.u32 %r0, [%a]; ld.u32 %r1, [%a+4];
        mul.lo.s32 %r3, %r1, 3; sub.s32 %r4, %r0, %r3; st.u16 [%a+8], %r4;)"),
                testing::ElementsAre(0, 1, 2, unpaired, 3, 4, 5));
}

}  // namespace d4r::test

// The outline of PTX text: parameters and globals, whatever the code is.
#include <gmock/gmock.h>

#include "formats/module/outline.h"

namespace d4r {
namespace {

using testing::ElementsAre;

TEST(OutlinePtx, LaysOutParametersAndSkipsAnyCode) {
    const ModuleOutline outline = outline_ptx(R"(.version 9.9
.target sm_200
// .entry commented() {}
.extern .entry elsewhere(.param .u32 a);
.func helper(.param .b32 a) { .global .u32 inner; }
.visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 256 b, .param .align 16 .b8 c[2 * 10], .param .f32 d)
.maxntid 128, 1, 1 .future 3
{ future.instruction {a, {b}}, "}"; }
.entry bare { ret; })");
    ASSERT_EQ(outline.kernels.size(), 2U);
    EXPECT_THAT(outline.kernels.at("k"),
                ElementsAre(Parameter{0, 1}, Parameter{8, 8}, Parameter{16, 20}, Parameter{36, 4}));
    EXPECT_TRUE(outline.kernels.at("bare").empty());
    EXPECT_TRUE(outline.globals.empty());
}

// The offsets are those of ptxas 13.0.
TEST(OutlinePtx, GivesReferencesToImagesNoBytes) {
    const ModuleOutline outline = outline_ptx(R"(.version 8.0
.entry k(.param .texref t, .param .u32 a, .param .surfref s, .param .u32 b, .param .samplerref p, .param .u64 c) {})");
    EXPECT_THAT(outline.kernels.at("k"), ElementsAre(Parameter{0, 0}, Parameter{0, 4}, Parameter{4, 0}, Parameter{4, 4},
                                                     Parameter{8, 0}, Parameter{8, 8}));
}

TEST(OutlinePtx, ListsDefinedGlobalsWithTheirAddressWords) {
    const ModuleOutline outline = outline_ptx(R"(.version 8.7
.extern .global .u32 elsewhere;
.shared .u32 tile[4];
.global .texref picture;
.visible .const .v2 .f32 table[] = {{1.0, 2.0}, {3.0, 4.0}};
.global .u64 pointers[3] = {7, generic(table) + 8, table};
.global .u8 packed[9] = {1, 0xFF(table), 0xFF00(table), 0xFF0000(table)};)");
    ASSERT_EQ(outline.globals.size(), 3U);
    EXPECT_EQ(outline.globals[0].name, "table");
    EXPECT_EQ(outline.globals[0].size, 16U);
    EXPECT_THAT(outline.globals[1].address_offsets, ElementsAre(8, 16));
    EXPECT_THAT(outline.globals[2].address_offsets, ElementsAre(1));
}

TEST(OutlinePtx, RejectsOtherTextAndCutText) {
    EXPECT_THROW(outline_ptx("int main() {}"), Error);
    EXPECT_THROW(outline_ptx(".version 8.7 .entry k() { ret;"), Error);
}

}  // namespace
}  // namespace d4r

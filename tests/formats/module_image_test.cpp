// Fatbins in every encoding, and the outlines of cubins.
#include <gmock/gmock.h>

#include "formats/files.h"
#include "formats/module/image.h"
#include "formats/module/outline.h"
#include "tests/support/fatbin.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r {
namespace {

using test::Encoding;
using test::fatbin_of;
using test::run_process;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

}  // namespace

TEST(Fatbin, MegabytesOfPtxComeBackFromEveryEncodingWithoutPadding) {
    std::string ptx;
    for (int line = 0; ptx.size() < 3'000'000; ++line) {
        ptx += "add.s32 %r" + std::to_string(line) + ", %r1, 7;\n";
    }
    for (const Encoding encoding : {Encoding::plain, Encoding::lz4, Encoding::zstd, Encoding::unflagged_zstd}) {
        EXPECT_TRUE(ptx_for(fatbin_of({{89, ptx, encoding}}), 90) == ptx) << static_cast<int>(encoding);
    }
}

TEST(Fatbin, TheHighestTargetThatRunsIsChosen) {
    const Bytes image = fatbin_of({{120, "for 120"},
                                   {75, "for 75", Encoding::lz4},
                                   {90, "for 90a", Encoding::plain, 1, 0x100000},
                                   {86, "code for 86", Encoding::zstd, 2},
                                   {89, "for 89", Encoding::zstd}});
    EXPECT_EQ(ptx_for(image, 86), "for 75");
    EXPECT_EQ(ptx_for(image, 89), "for 89");
    EXPECT_EQ(ptx_for(image, 90), "for 90a");
    EXPECT_EQ(ptx_for(image, 100), "for 89");
    EXPECT_EQ(ptx_for(image, 61), "for 75");
    EXPECT_THAT(std::string(characters_of(cubin_for(image, 89).value_or(Bytes()))), HasSubstr("code for 86"));
    EXPECT_EQ(cubin_for(image, 90), std::nullopt);
    EXPECT_EQ(ptx_for(fatbin_of({{80, "code", Encoding::plain, 2}}), 90), std::nullopt);
}

TEST(Fatbin, AFamilysCodeRunsOnItsLaterChipsAndOneChipsOnNoOther) {
    const Bytes image = fatbin_of({{89, "for 89"},
                                   {100, "for 100f", Encoding::plain, 1, 0x200000},
                                   {100, "for 100a", Encoding::plain, 1, 0x100000},
                                   {100, "code for 100a", Encoding::plain, 2, 0x100000}});
    EXPECT_EQ(ptx_for(image, 100), "for 100a");
    EXPECT_EQ(ptx_for(image, 103), "for 100f");
    EXPECT_EQ(ptx_for(image, 120), "for 89");
    EXPECT_NE(cubin_for(image, 100), std::nullopt);
    EXPECT_EQ(cubin_for(image, 103), std::nullopt);
}

TEST(Fatbin, ACutOrDamagedEntryIsAClearError) {
    const Bytes image = fatbin_of({{75, "first", Encoding::lz4}, {89, std::string(500, 'x'), Encoding::zstd}});
    for (std::size_t size = 4; size < image.size(); ++size) {
        EXPECT_THAT([&] { ptx_for(ByteView(image).first(size), 89); }, ThrowsMessage<Error>(HasSubstr("cut short")));
    }
    Bytes cut(image.begin(), image.end() - 16);
    write_at<std::uint64_t>(cut, 8, cut.size() - 16);
    EXPECT_THAT([&] { ptx_for(cut, 89); }, ThrowsMessage<Error>(HasSubstr("entry 2 of the fatbin is cut short")));

    Bytes overstated = image;
    write_at<std::uint64_t>(overstated, 16 + 56, 5000);
    EXPECT_THAT([&] { ptx_for(overstated, 75); }, ThrowsMessage<Error>(HasSubstr("LZ4 entry")));
    write_at<std::uint64_t>(overstated, 16 + 56, std::uint64_t{1} << 50);
    EXPECT_THAT([&] { ptx_for(overstated, 75); }, ThrowsMessage<Error>(HasSubstr("the limit is")));
}

TEST(ModuleImage, EndsWhereItsHeaderSays) {
    const Bytes image = fatbin_of({{89, "text"}});
    const struct {
        std::uint32_t magic = 0x466243b1;
        std::uint32_t version = 1;
        const void* fatbin = nullptr;
    } wrapper{.fatbin = image.data()};
    EXPECT_EQ(copy_of(image_at(&wrapper)), image);
    EXPECT_EQ(characters_of(image_at("//\0more")), "//");
}

TEST(ModuleImage, CubinAndPtxOfOneSourceHaveTheSameOutline) {
    if (run_process({"ptxas", "--version"}).status != 0) {
        GTEST_SKIP() << "ptxas is not on the PATH";
    }
    const test::ScratchFolder folder;
    write_file(folder / "module.ptx", bytes_of(R"(
        .version 8.1
        .target sm_80
        .address_size 64
        .visible .global .align 4 .u32 counts[3];
        .visible .const .align 8 .u64 places[2] = {0, generic(counts)};
        .visible .entry small(.param .u8 a, .param .align 8 .b8 b[40], .param .u32 c) { ret; }
        .visible .entry large(.param .align 4 .b8 a[8000], .param .u64 b) { ret; }
        .visible .entry none() { ret; })"));
    for (const char* target : {"-arch=sm_80", "-arch=sm_90"}) {
        ASSERT_EQ(run_process({"ptxas", target, folder / "module.ptx", "-o", folder / "module.cubin"}).status, 0);
        const Bytes cubin = read_file(folder / "module.cubin");
        EXPECT_EQ(image_at(cubin.data()).size(), cubin.size());
        ModuleOutline outline = outline_module(cubin, 90);
        EXPECT_EQ(outline.kernels, outline_module(read_file(folder / "module.ptx"), 90).kernels);
        EXPECT_THAT(outline.kernels["small"], ElementsAre(Parameter{0, 1}, Parameter{8, 40}, Parameter{48, 4}));
        ASSERT_EQ(outline.globals.size(), 2U);
        const GlobalOutline& places = outline.globals[outline.globals[0].name == "places" ? 0 : 1];
        EXPECT_EQ(places.size, 16U);
        EXPECT_THAT(places.address_offsets, ElementsAre(8));
        EXPECT_THAT([&] { outline_cubin(ByteView(cubin).first(cubin.size() / 2)); },
                    ThrowsMessage<Error>(HasSubstr("the cubin is damaged")));
    }
}

TEST(ModuleImage, ACubinWithLineInformationGivesItsPtxAndItsOptions) {
    if (run_process({"ptxas", "--version"}).status != 0) {
        GTEST_SKIP() << "ptxas is not on the PATH";
    }
    const test::ScratchFolder folder;
    write_file(folder / "module.ptx", bytes_of(".version 8.1\n.target sm_80\n.address_size 64\n.file 1 \"a.py\"\n"
                                               ".visible .entry none()\n{\n.loc 1 1 0\nret; // the end\n}\n"));
    const auto compile = [&](const char* option) {
        run_process({"ptxas", "-arch=sm_90", option, folder / "module.ptx", "-o", folder / "module.cubin"});
        return read_file(folder / "module.cubin");
    };
    EXPECT_EQ(ptx_for(compile("--suppress-debug-info"), 90), std::nullopt);
    EXPECT_EQ(ptx_for(compile("-lineinfo"), 90),
              ".version 8.1\n.target sm_80\n.address_size 64\n\n.visible .entry none()\n{\n\nret; // the end\n}\n");
    if (characters_of(compile("-O3")).find(".note.nv.tkinfo") != std::string_view::npos) {
        EXPECT_FALSE(was_compiled_unfused(compile("-lineinfo"), 90));
        EXPECT_TRUE(was_compiled_unfused(compile("--fmad=false"), 90));
        EXPECT_TRUE(was_compiled_unfused(compile("--opt-level=0"), 90));
    }
}

}  // namespace d4r

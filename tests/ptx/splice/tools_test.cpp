// d4r-ptx extract and stats, as a user runs them.
#include <lz4.h>
#include <zstd.h>

#include "formats/text_files.h"
#include "tests/ptx/splice/fixture.h"

namespace d4r::test {
namespace {

std::string kernel_named(std::string_view name, unsigned sm) {
    return text("// by a compiler\n.version 8.0\n.target sm_{}\n.address_size 64\n.visible .entry {}() {{ ret; }}\n",
                sm, name);
}

enum class Packing : std::uint64_t { plain = 0x11, lz4 = 0x2011, zstd = 0x8011 };

std::string fatbin_entry(const std::string& ptx, Packing packing) {
    std::string payload = ptx;
    if (packing != Packing::plain) {
        payload.resize(2 * ptx.size() + 64);
        payload.resize(packing == Packing::zstd
                           ? ZSTD_compress(payload.data(), payload.size(), ptx.data(), ptx.size(), 1)
                           : LZ4_compress_default(ptx.data(), payload.data(), static_cast<int>(ptx.size()),
                                                  static_cast<int>(payload.size())));
    }
    Bytes header(64);
    write_at(header, 0, std::uint16_t{1});
    write_at(header, 4, std::uint32_t{64});
    write_at(header, 8, std::uint64_t{round_up(payload.size(), 8)});
    write_at(header, 16, static_cast<std::uint32_t>(payload.size()));
    write_at(header, 40, packing);
    write_at(header, 56, std::uint64_t{ptx.size()});
    payload.resize(round_up(payload.size(), 8));
    return std::string(characters_of(header)) + payload;
}

std::string fatbin_of(const std::string& entries) {
    Bytes header(16);
    write_at(header, 0, std::uint64_t{0x0010'0001'BA55'ED50});
    write_at(header, 8, std::uint64_t{entries.size()});
    return std::string(characters_of(header)) + entries;
}

using PtxTools = PtxCommand;

TEST_F(PtxTools, ExtractFindsEveryKindOfEntryInADll) {
    const std::string gap("\0\x01\0", 3);
    const std::string dll = "MZ" + gap +
                            fatbin_of(fatbin_entry(kernel_named("one", 80), Packing::lz4) +
                                      fatbin_entry(kernel_named("one", 89), Packing::zstd)) +
                            gap + fatbin_of(fatbin_entry(kernel_named("two", 89), Packing::plain)) + gap +
                            kernel_named("three", 75) + gap;
    write("nvngx.dll", dll);
    ASSERT_THAT(run("d4r-ptx", {"extract", path("nvngx.dll"), "-o", path("all")}), EndsWithStatus(0));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path("all")), {}), 4);
    for (const auto& [name, sm] : {std::pair("one", 80), {"one", 89}, {"two", 89}, {"three", 75}}) {
        EXPECT_EQ(contents(text("all/{}.sm_{}.ptx", name, sm)), kernel_named(name, sm));
    }
    EXPECT_THAT(run("d4r-ptx", {"stats", path("nvngx.dll"), "--kernel", "one", "--target", "sm_86"}).output,
                AllOf(HasSubstr("sm_80"), Not(HasSubstr("sm_89"))));

    write("cut.dll", dll + fatbin_of(fatbin_entry(kernel_named("four", 89), Packing::zstd)).substr(0, 90));
    const ProcessResult cut = run("d4r-ptx", {"extract", path("cut.dll"), "-o", path("some")});
    EXPECT_THAT(cut, EndsWithStatus(2));
    EXPECT_THAT(cut.output, HasSubstr(text("at byte {}: the fatbin is cut short", dll.size())));
    EXPECT_EQ(contents("some/two.sm_89.ptx"), kernel_named("two", 89));
}

TEST_F(PtxTools, ExtractReadsArchivesAndProgramsAndSaysWhenThereIsNothing) {
    ASSERT_THAT(
        run("d4r-ptx", {"extract", build_path("bin/d4r-example"), "--kernel", "^adapt$", "-o", path("program")}),
        EndsWithStatus(0));
    EXPECT_EQ(contents("program/adapt.sm_89.ptx"), read_text_file(source_path("examples/kernels/exposure.ptx")));
    const ProcessResult triton =
        run("d4r-ptx", {"extract", source_path("tests/hardware/recordings/triton.d4r"), "-o", path("triton")});
    EXPECT_THAT(triton, EndsWithStatus(0));
    EXPECT_THAT(triton.output, HasSubstr("softmax.sm_90a.ptx"));
    write("notes.txt", "the .version of this");
    const ProcessResult nothing = run("d4r-ptx", {"extract", path("notes.txt"), "-o", path("none")});
    EXPECT_THAT(nothing, EndsWithStatus(2));
    EXPECT_THAT(nothing.output, HasSubstr("found no PTX"));
    EXPECT_FALSE(std::filesystem::exists(path("none")));
}

TEST_F(PtxTools, StatsCountsRegistersMemoryAndBarriers) {
    write("small.ptx", R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry small(.param .u32 count, .param .u64 data) {
    .reg .b64 %rd<9>; .reg .f32 %f<9>; .shared .align 8 .b8 tile[100]; .shared .b8 unused[7];
    ld.param.u64 %rd1, [data];
    ld.global.v2.f32 {%f1, %f2}, [%rd1];
    mul.f32 %f3, %f1, %f2;
    st.shared.f32 [tile], %f3;
    bar.sync 0;
    st.global.f32 [%rd1], %f3;
})");
    const ProcessResult result = run("d4r-ptx", {"stats", path("small.ptx"), "--json"});
    ASSERT_THAT(result, EndsWithStatus(0));
    const replay::engine::Node kernel = replay::engine::parse_document(result.output).at("kernels").items().at(0);
    EXPECT_EQ(kernel.at("parameters").items().at(1).at("offset").spelling, "8");
    EXPECT_EQ(kernel.at("sites").items().at(0).at("kind").spelling, "pointer");
    EXPECT_EQ(kernel.at("classes").at("memory").spelling, "4");
    EXPECT_EQ(kernel.at("registers").at("f32").at("virtual").spelling, "3");
    EXPECT_EQ(kernel.at("registers").at("f32").at("peak_live").spelling, "2");
    EXPECT_EQ(kernel.at("peak_live_words").spelling, "4");
    EXPECT_EQ(kernel.at("peak_line").spelling, "8");
    EXPECT_EQ(kernel.at("shared_bytes").spelling, "100");
    EXPECT_EQ(kernel.at("barriers").at("block").spelling, "1");
    EXPECT_TRUE(kernel.at("backends").at("vulkan").at("runs").boolean());
}

TEST_F(PtxTools, StatsOfAnArchiveCountsWhatRuns) {
    const ProcessResult result = run("d4r-ptx", {"stats", example, "--kernel", "guide", "--json"});
    ASSERT_THAT(result, EndsWithStatus(0));
    const replay::engine::Node kernel = replay::engine::parse_document(result.output).at("kernels").items().at(0);
    EXPECT_EQ(kernel.at("mma_phases").items().at(0).at("last").spelling, "4");
    // A warp has a window of 8x8 pixels, and there are 128x72.
    EXPECT_EQ(kernel.at("executed").at("classes").at("matrix").at("warps").spelling, text("{}", 4 * 16 * 9));
    EXPECT_EQ(kernel.at("executed").at("classes").at("surface").at("threads").spelling, text("{}", 2 * 128 * 72));
    EXPECT_TRUE(kernel.at("backends").at("vulkan").at("runs").boolean());
}

TEST_F(PtxTools, StatsTakesASurfaceToSuitItsStores) {
    write("raw.ptx", R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry raw(.param .u64 image) {
    .reg .b64 %image; .reg .b32 %r; .reg .b16 %h;
    ld.param.u64 %image, [image]; mov.b32 %r, 0; mov.b16 %h, 0;
    sust.b.2d.v4.b8.trap [%image, {%r, %r}], {%h, %h, %h, %h};
    sust.b.2d.v4.b16.zero [%image, {%r, %r}], {%h, %h, %h, %h};
})");
    EXPECT_THAT(run("d4r-ptx", {"stats", path("raw.ptx")}).output, HasSubstr("vulkan: yes"));
}

TEST_F(PtxTools, StatsNamesWhatABackEndRefuses) {
    const ProcessResult result = run("d4r-ptx", {"stats", source_path("tests/ptx/corpus/refused_triton_wgmma.ptx")});
    EXPECT_THAT(result, EndsWithStatus(0));
    EXPECT_THAT(result.output, AllOf(testing::ContainsRegex("cpu: no; [^\n]*wgmma"),
                                     testing::ContainsRegex("vulkan: no; [^\n]*wgmma"), HasSubstr("cuda: yes")));
}

}  // namespace
}  // namespace d4r::test

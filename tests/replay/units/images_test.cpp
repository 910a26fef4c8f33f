// Textures and surfaces beyond the stored hardware cases: faults, refusals, rare limits and Numerics::ieee.
#include <gtest/gtest.h>

#include "replay/cpu/executor.h"

namespace d4r::cpu {
namespace {

constexpr std::uint64_t bound_handle = 5;

using Words4 = std::array<std::uint32_t, 4>;

// Runs statements in two threads, with one image bound, and returns the second thread's %o0 to %o3.
struct ImageKernel {
    ImageDescription description;
    Bytes texels;
    Numerics numerics = Numerics::hopper;
    std::array<std::uint64_t, 2> handles{bound_handle, bound_handle};

    template <typename Channel>
    ImageKernel(ImageShape shape, const std::vector<Channel>& channels)
        : description{.shape = shape}, texels(copy_of(std::as_bytes(std::span(channels)))) {
        description.sampler.address_modes.fill(d4r::AddressMode::clamp);
    }

    Words4 run(std::string_view statements) {
        const Program program({text(R"(.version 8.1
.target sm_89
.address_size 64
.visible .entry test(.param .u64 results, .param .u64 first, .param .u64 second) {{
.reg .b32 %o<4>; .reg .b64 %t, %d; .reg .pred %second;
mov.u32 %o0, %tid.x; setp.ne.u32 %second, %o0, 0;
ld.param.u64 %t, [first]; @%second ld.param.u64 %t, [second];
mov.b32 %o0, 7; mov.b32 %o1, 7; mov.b32 %o2, 7; mov.b32 %o3, 7;
{};
ld.param.u64 %d, [results]; @%second st.global.v4.b32 [%d], {{%o0, %o1, %o2, %o3}};
}})",
                                    statements)},
                              {.numerics = numerics});
        Words4 results{};
        constexpr DeviceAddress address{0x10000};
        AddressSpace memory;
        memory.map(address, std::as_writable_bytes(std::span(results)));
        memory.bind(ObjectHandle{bound_handle}, description, texels);
        const std::uint64_t arguments[] = {raw(address), handles[0], handles[1]};
        program.run("test", {{1}, {2}}, std::as_bytes(std::span(arguments)), memory, {.threads = 1});
        return results;
    }

    float read_at(float x, float y) {
        return std::bit_cast<float>(run(text("tex.2d.v4.f32.f32 {{%o0, %o1, %o2, %o3}}, [%t, {{0f{:08x}, 0f{:08x}}}]",
                                             std::bit_cast<std::uint32_t>(x), std::bit_cast<std::uint32_t>(y)))[0]);
    }

    ::testing::AssertionResult fails_with(std::string_view statements, std::string_view expected) {
        try {
            run(statements);
        } catch (const Error& error) {
            if (std::string_view(error.what()).find(expected) != std::string_view::npos) {
                return ::testing::AssertionSuccess();
            }
            return ::testing::AssertionFailure() << error.what();
        }
        return ::testing::AssertionFailure() << "it ran";
    }
};

ImageKernel square_of(const std::vector<float>& values) {
    return {{.texel = {ChannelFormat::float32, 1}, .width = 2, .height = 2}, values};
}

constexpr std::string_view read_plane = "tex.2d.v4.f32.f32 {%o0, %o1, %o2, %o3}, [%t, {1.5, 0.5}]";

TEST(Images, AHandleMustNameAnObjectOfTheRightKind) {
    ImageKernel kernel = square_of({1, 2, 3, 4});
    EXPECT_TRUE(kernel.fails_with("suld.b.2d.b32.zero {%o0}, [%t, {0, 0}]", "0x5 is not the handle of a surface"));
    kernel.handles[1] = 6;
    EXPECT_TRUE(kernel.fails_with(read_plane, "thread (1, 0, 0): 0x6 is not the handle of a texture"));
    EXPECT_EQ(kernel.run(text("@!%second {}", read_plane)), (Words4{7, 7, 7, 7}));
}

TEST(Images, TheNullHandleReadsZerosAndDropsStoresInItsOwnLanes) {
    ImageKernel kernel = square_of({1, 2, 3, 4});
    kernel.handles = {0, bound_handle};
    EXPECT_EQ(kernel.read_at(1.5F, 0.5F), 2);
    kernel.handles = {bound_handle, 0};
    EXPECT_EQ(kernel.run(read_plane), Words4{});
    kernel.description.kind = ObjectKind::surface;
    const Bytes before = kernel.texels;
    kernel.run("@%second sust.b.2d.b32.trap [%t, {0, 0}], {%o0}");
    EXPECT_EQ(kernel.texels, before);
}

TEST(Images, AWrongGeometryNamesTheRightOne) {
    ImageKernel kernel = square_of({1, 2, 3, 4});
    EXPECT_TRUE(kernel.fails_with("tex.3d.v4.f32.f32 {%o0, %o1, %o2, %o3}, [%t, {0.0, 0.0, 0.0, 0.0}]", "needs .2d"));
    kernel.description.kind = ObjectKind::surface;
    EXPECT_TRUE(kernel.fails_with("suld.b.1d.b32.zero {%o0}, [%t, {0}]", "needs .2d"));
}

TEST(Images, SurfacesFaultWhereAGpuDoes) {
    ImageKernel kernel = square_of({1, 2, 3, 4});
    kernel.description.kind = ObjectKind::surface;
    EXPECT_TRUE(kernel.fails_with("suld.b.2d.b32.trap {%o0}, [%t, {8, 0}]", "byte (8, 0, 0) is outside the surface"));
    EXPECT_TRUE(kernel.fails_with("sust.p.2d.b32.trap [%t, {0, -1}], {%o0}", "texel (0, -1, 0) is outside"));
    EXPECT_TRUE(kernel.fails_with("suld.b.2d.b32.zero {%o0}, [%t, {101, 0}]", "not aligned to 4 bytes"));
}

TEST(Images, ImpossibleDescriptionsAreFaults) {
    ImageKernel kernel = square_of({1, 2, 3, 4});
    kernel.description.view = ResourceView{.format = 24};
    EXPECT_TRUE(kernel.fails_with(read_plane, "rgba32f, which has another size"));
    kernel.description.view = ResourceView{.format = 22, .first_level = 1, .last_level = 3};
    EXPECT_TRUE(kernel.fails_with(read_plane, "has no levels"));
    kernel.description.view = ResourceView{.format = 25};
    EXPECT_TRUE(kernel.fails_with(read_plane, "block-compressed"));
    kernel.description.view.reset();
    kernel.description.shape.flags = ImageShape::cubemap;
    EXPECT_TRUE(kernel.fails_with(read_plane, "six square faces"));
}

TEST(Images, WhatIsNotModelledIsRefusedByName) {
    ImageKernel kernel = square_of({1, 2, 3, 4});
    EXPECT_TRUE(kernel.fails_with("tex.2dms.v4.f32.s32 {%o0, %o1, %o2, %o3}, [%t, {0, 0, 0, 0}]", "multisample"));
    EXPECT_TRUE(kernel.fails_with("txq.channel_order.b32 %o0, [%t]", "txq.channel_order.b32 is not supported"));
    kernel.description.sampler.max_anisotropy = 4;
    EXPECT_TRUE(kernel.fails_with(
        "tex.grad.2d.v4.f32.f32 {%o0, %o1, %o2, %o3}, [%t, {0.0, 0.0}], {1.0, 0.0}, {0.0, 0.1}", "anisotropic"));
}

// Measured on an H100, like the next two.
TEST(Images, CoordinatesKeepAnotherBitInADeepVolume) {
    const auto column_read = [](std::uint32_t depth) {
        std::vector<std::uint32_t> columns(7 * depth);
        for (std::uint32_t index = 0; index < columns.size(); ++index) {
            columns[index] = index % 7;
        }
        ImageKernel kernel({{ChannelFormat::unsigned32, 1}, 7, 1, depth}, columns);
        kernel.description.sampler.flags = Sampler::normalized_coordinates;
        return kernel.run("tex.3d.v4.u32.f32 {%o0, %o1, %o2, %o3}, [%t, {0f3edb6dba, 0.5, 0.5, 0.0}]")[0];
    };
    EXPECT_EQ(column_read(2300), 2U);
    EXPECT_EQ(column_read(2301), 3U);
}

TEST(Images, AnOffsetCanBringBackACoordinateThatWasLimited) {
    ImageKernel kernel({{ChannelFormat::unsigned32, 1}, 1, 1}, std::vector<std::uint32_t>{9});
    kernel.description.sampler.flags = Sampler::normalized_coordinates;
    kernel.description.sampler.address_modes[0] = d4r::AddressMode::border;
    EXPECT_EQ(kernel.run("tld4.r.2d.v4.u32.f32 {%o0, %o1, %o2, %o3}, [%t, {1e38, 0.25}], {-32, 0}"),
              (Words4{0, 9, 9, 0}));
}

TEST(Images, AnisotropyFiltersAPointReadExceptInAVolume) {
    ImageKernel kernel({{ChannelFormat::float32, 1}, 1, 1}, std::vector<std::uint32_t>{0x7f800001});
    kernel.description.sampler.max_anisotropy = 4;
    EXPECT_EQ(kernel.run(read_plane)[0], 0x7fffffffU);
    kernel.description.shape.depth = 1;
    EXPECT_EQ(kernel.run("tex.3d.v4.f32.f32 {%o0, %o1, %o2, %o3}, [%t, {0.5, 0.5, 0.5, 0.0}]")[0], 0x7f800001U);
}

TEST(Images, IeeeWeightsAreProducts) {
    ImageKernel kernel = square_of({0, 0, 0, 1});
    kernel.description.sampler.filter = FilterMode::linear;
    constexpr float near_first = 0.5F + 3.0F / 256;
    EXPECT_EQ(kernel.read_at(near_first, near_first), 0);
    kernel.numerics = Numerics::ieee;
    EXPECT_EQ(kernel.read_at(near_first, near_first), 9.0F / 65536);
}

TEST(Images, IeeeSumsLoseNothingAndRoundOnce) {
    const auto mean = [](const std::vector<float>& values) {
        ImageKernel kernel = square_of(values);
        kernel.description.sampler.filter = FilterMode::linear;
        kernel.numerics = Numerics::ieee;
        return kernel.read_at(1, 1);
    };
    EXPECT_EQ(mean({0x1p127F, -0x1p-140F, -0x1p127F, 0}), -0x1p-142F);
    EXPECT_EQ(mean({4, 0x1p-22F, 0, 0}), 1);
    EXPECT_EQ(mean({-4, -0x1p-22F, -0x1p-120F, 0}), -1 - 0x1p-23F);
    EXPECT_EQ(mean({0x1.fffffep127F, 0x1.fffffep127F, 0x1.fffffep127F, 0x1.fffffep127F}), 0x1.fffffep127F);
}

TEST(Images, IeeeNormalisedSumsAreNotCutToSixteenBits) {
    ImageKernel kernel({.texel = {ChannelFormat::snorm8x1, 1}, .width = 2, .height = 1},
                       std::vector<std::int8_t>{-128, 2});
    kernel.description.sampler.filter = FilterMode::linear;
    kernel.numerics = Numerics::ieee;
    EXPECT_EQ(kernel.read_at(1, 0.5F), -62.5F / 127);
}

}  // namespace
}  // namespace d4r::cpu

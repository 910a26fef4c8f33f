// The test layer itself: when its launches take effect, and what it says of misuse.
#include <gmock/gmock.h>

#include "tests/support/vulkan/environment.h"
#include "tests/support/vulkan/rig.h"

namespace d4r::test::vulkan {
namespace {

constexpr std::string_view digits_ptx = R"(.version 7.8
.target sm_89
.address_size 64
.global .u32 calls = 100;
.visible .entry append(.param .u32 digit, .param .u64 number) {
    .reg .b32 %digit, %value;
    .reg .b64 %number;
    ld.param.u32 %digit, [digit];
    ld.param.u64 %number, [number];
    ld.global.u32 %value, [%number];
    mad.lo.u32 %value, %value, 10, %digit;
    st.global.u32 [%number], %value;
    atom.global.add.u32 %value, [calls], 1;
    st.global.u32 [%number + 4], %value;
    ret;
}
)";

// Each launch appends a decimal digit to a number, which so tells their order.
struct Digits {
    explicit Digits(const RigOptions& options = {}) : rig(options) { std::memset(number.mapped, 0, number.size); }

    void append(VkCommandBuffer commands, std::uint32_t digit, ArgumentStyle style = ArgumentStyle::block) const {
        rig.launch(commands, kernel, {}, Arguments(digit, number.address), style);
        rig.barrier(commands);
    }
    VkCommandBuffer appending(std::uint32_t digit, std::uint32_t queue = 0,
                              VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
        VkCommandBuffer commands = rig.begin(queue, level);
        append(commands, digit);
        rig.end(commands);
        return commands;
    }
    std::uint32_t word(std::size_t index) const {
        return read_at<std::uint32_t>({number.mapped, number.size}, 4 * index);
    }

    Rig rig;
    Buffer number = rig.host_buffer(8);
    VkCuModuleNVX module = rig.module(bytes_of(digits_ptx));
    VkCuFunctionNVX kernel = rig.function(module, "append");
};

class NvxLayer : public testing::Test {
protected:
    void SetUp() override { adopt_environment(nvx_environment()); }
    void TearDown() override {
        for (const std::string& variable : nvx_environment()) {
            unsetenv(variable.substr(0, variable.find('=')).c_str());
        }
    }
};

TEST_F(NvxLayer, LaunchesRunInCommandOrderAtEverySubmission) {
    Digits digits;
    VkCommandBuffer secondary = digits.appending(2, 0, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    VkCommandBuffer commands = digits.rig.begin();
    digits.append(commands, 1, ArgumentStyle::pointers);
    D4R_VK(digits.rig, vkCmdExecuteCommands)(commands, 1, &secondary);
    digits.append(commands, 3);
    digits.rig.end(commands);
    EXPECT_EQ(digits.word(0), 0);

    digits.rig.submit({commands, commands});
    digits.rig.submit({commands});
    digits.rig.wait_idle();
    EXPECT_EQ(digits.word(0), 123123123);
    EXPECT_EQ(digits.word(1), 108) << "the module's variable lasts";
    EXPECT_LT(digits.number.address, UINT32_MAX);
}

TEST_F(NvxLayer, AWaitingQueueStopsNoOther) {
    Digits digits({.several_queues = true});
    ASSERT_EQ(digits.rig.queues.size(), 3);
    VkSemaphore turn = digits.rig.timeline();
    digits.rig.submit({digits.appending(3)}, 0, {{turn, 3}}, {{turn, 4}});
    digits.rig.submit({digits.appending(2, 2)}, 2, {{turn, 2}}, {{turn, 3}});
    digits.rig.submit({digits.appending(1, 1)}, 1, {}, {{turn, 1}});
    digits.rig.wait({turn, 1});
    EXPECT_EQ(digits.word(0), 1);

    digits.rig.signal({turn, 2});
    digits.rig.wait_idle();
    EXPECT_EQ(digits.word(0), 123);
}

TEST_F(NvxLayer, HandlesHaveTheShapeOfAnH100s) {
    Rig rig;
    VkImageView view = rig.view(rig.image(image_info(VK_FORMAT_R32_SFLOAT, 4, 4)));
    VkSampler nearest = rig.sampler(sampler_info());
    VkSampler linear = rig.sampler(sampler_info(VK_FILTER_LINEAR));
    EXPECT_EQ(rig.handle(view, nearest), 0x100008);
    EXPECT_EQ(rig.handle(view), 9);
    EXPECT_EQ(rig.handle64(view, linear), 0x200000008);
    EXPECT_EQ(rig.handle(view, rig.sampler(sampler_info())), 0x100008);
}

TEST_F(NvxLayer, BadCodeIsAnError) {
    Digits digits;
    EXPECT_THROW(digits.rig.module(bytes_of(".version 7.8\n.nonsense")), Error);
    EXPECT_THROW(digits.rig.function(digits.module, "absent"), Error);
}

TEST_F(NvxLayer, AWildAddressEndsTheProcess) {
    const auto launch = [] {
        Digits digits;
        digits.number.address += 1 << 30;
        digits.rig.submit({digits.appending(1)});
        digits.rig.wait_idle();
    };
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(launch(), testing::ExitedWithCode(70), "append: line 10");
}

}  // namespace
}  // namespace d4r::test::vulkan

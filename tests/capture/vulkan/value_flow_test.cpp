// Where the layer finds that a kernel's addresses and handles come from.
#include "capture/vulkan/value_flow.h"

#include <gmock/gmock.h>

namespace d4r::test {
namespace {

using capture::vulkan::ModuleFlow;
using capture::vulkan::ValueFlow;
using testing::ElementsAre;

ModuleFlow flow_of_module(const std::string& body, const std::string& declarations = "") {
    return capture::vulkan::find_value_flow(".version 7.0\n.target sm_75\n.address_size 64\n" + declarations +
                                            "\n.entry k(.param .u32 n, .param .align 8 .b8 p[64]) .maxntid 8, 1, 1 {\n"
                                            ".reg .b64 %a<9>;\n.loc 1 2 3\nstart:\n" +
                                            body + "}");
}

ValueFlow flow_of_kernel(const std::string& body) {
    return flow_of_module(body).kernels.at("k");
}

TEST(ValueFlow, FindsTheArgumentsThatAreUsed) {
    const ValueFlow flow = flow_of_kernel(
        "ld.param.v2.u64 {%a0, %a1}, [p+16]; ld.param.v2.u32 {%r0, %r1}, [p+40]; cvta.to.global.u64 %a2, %a1;"
        "@!%p ld.global.u32 %r2, [%a2+4]; mul.wide.u32 %a3, %r2, 4; add.s64 %a4, %a2, %a3;"
        "{ cvt.u64.u32 %a5, %r1; tex.2d.v4.u32.s32 {%r3, %r4, %r5, %r6}, [%a5, {%r2, %r0}]; }"
        "st.shared.u32 [%r2], %r3; cp.async.ca.shared.global [%r2], [%a4], 4; st.global.u32 [%a4], %r3;");
    EXPECT_TRUE(flow.is_exact);
    EXPECT_FALSE(flow.loads_addresses || flow.loads_handles);
    EXPECT_THAT(flow.address_offsets, ElementsAre(32));
    EXPECT_THAT(flow.handle_offsets, ElementsAre(52));
}

TEST(ValueFlow, SeesEachWayToLoadAnAddress) {
    for (const char* making :
         {"ld.global.u64 %a1, [%a0];", "ld.local.u64 %a1, [%a0];",
          "ld.v2.u32 {%r0, %r1}, [%a0]; mov.b64 %a1, {%r0, %r1};", "atom.exch.b64 %a1, [%a0], 0;",
          "ld.u32 %r0, [%a0]; cvt.u64.u32 %a2, %r0; shl.b64 %a3, %a2, 32; or.b64 %a1, %a3, %a4;",
          "mov.u64 %a1, %a0; ld.u64 %a2, [%a0]; selp.b64 %a1, %a1, %a2, %p;", "call.uni (result), f, ();"}) {
        const ValueFlow flow = flow_of_kernel(std::string("ld.param.u64 %a0, [p];") + making + "st.u32 [%a1], 0;");
        EXPECT_TRUE(flow.loads_addresses && !flow.is_exact) << making;
    }
}

TEST(ValueFlow, FollowsArgumentsThatAreReadThroughARegister) {
    const ValueFlow flow = flow_of_kernel(
        "mov.b64 %a0, p; mov.u64 %a1, %a0; add.s64 %a2, %a1, 40; ld.param.u64 %a3, [%a2+-32];"
        "ld.param.u64 %a4, [%a1+48]; suld.b.1d.b32.trap {%r0}, [%a4, {%r1}]; st.u32 [%a3], %r0;");
    EXPECT_TRUE(flow.is_exact);
    EXPECT_THAT(flow.address_offsets, ElementsAre(16));
    EXPECT_THAT(flow.handle_offsets, ElementsAre(56));
}

TEST(ValueFlow, SearchesNoMemoryForAnIndexedArgument) {
    for (const char* place :
         {"add.s64 %a1, %a0, %a5;", "mov.b64 %a1, %a0; add.s64 %a1, %a1, 8;", "mov.b64 %a1, %a1;"}) {
        const ValueFlow flow = flow_of_kernel(std::string("mov.b64 %a0, p;") + place +
                                              "ld.param.v2.u64 {%a2, %a3}, [%a1];"
                                              "suld.b.1d.b32.trap {%r0}, [%a2, {%r1}]; st.u32 [%a3], %r0;");
        EXPECT_FALSE(flow.is_exact || flow.loads_addresses || flow.loads_handles) << place;
        EXPECT_EQ(flow.handle_offsets.size(), 72U / 4) << place;
    }
}

TEST(ValueFlow, TakesANarrowLoadForAnIndex) {
    const ValueFlow flow = flow_of_kernel(
        "ld.param.u64 %a0, [p]; ld.param.s32 %a1, [n]; ld.global.L2::64B.u8 %a2, [%a0]; add.s64 %a3, %a0, %a1;"
        "add.s64 %a4, %a3, %a2; st.u32 [%a4], 0;");
    EXPECT_TRUE(flow.is_exact);
    EXPECT_THAT(flow.address_offsets, ElementsAre(8));
}

TEST(ValueFlow, FindsAHandleInTheUpperHalfOfAnArgument) {
    for (const char* taking :
         {"shr.u64 %a1, %a0, 32;", "bfe.u64 %a1, %a0, 32, 32;", "mov.b64 {%r2, %r3}, %a0; cvt.u64.u32 %a1, %r3;"}) {
        const ValueFlow flow =
            flow_of_kernel(std::string("ld.param.u64 %a0, [p];") + taking + "suld.b.1d.b32.trap {%r0}, [%a1, {%r1}];");
        EXPECT_THAT(flow.handle_offsets, ElementsAre(8, 12)) << taking;
    }
}

TEST(ValueFlow, IsNotExactForAnArgumentInHalves) {
    const ValueFlow flow =
        flow_of_kernel("ld.param.u32 %r0, [n]; ld.param.u32 %r1, [p+4]; mov.b64 %a0, {%r0, %r1}; st.u32 [%a0], 0;");
    EXPECT_FALSE(flow.is_exact || flow.loads_addresses);
}

TEST(ValueFlow, ListsVariablesOnlyIfOneMayBeWritten) {
    const std::string declarations = ".global .u32 a[4]; .const .u32 b; .global .b8 $str[2] = {65, 0}; .global .u8 c;";
    const auto count = [&](const std::string& body) { return flow_of_module(body, declarations).variables.size(); };
    EXPECT_EQ(count("mov.u64 %a0, a; ld.global.u32 %r0, [%a0]; ld.param.u64 %a1, [p]; st.u32 [%a1], %r0;"), 0U);
    EXPECT_EQ(count("st.global.u8 [c], 1;"), 2U);
    EXPECT_EQ(count("mov.u64 %a0, a; add.u64 %a1, %a0, 4; atom.global.add.u32 %r0, [%a1], 1;"), 2U);
    EXPECT_EQ(count("cvta.global.u64 %a0, a; ld.param.u64 %a1, [p]; st.u64 [%a1], %a0;"), 2U);
}

}  // namespace
}  // namespace d4r::test

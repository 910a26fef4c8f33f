// A case for each kind of argument and module that the tester passes to a kernel.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::frame_family {
namespace {

constexpr std::uint32_t items = 256;

void generate(Cases& cases) {
    Random random = cases.random("frame");
    const Data words = random.bytes(4 * items);

    Case& buffers = cases.add("buffers and a value", items);
    buffers.arguments = {input("a", words), value("step", random.bytes(4)), input_output("d", words)};
    buffers.body = item_prologue(buffers) + R"(.reg .b32 %r<3>;
ld.b32 %r0, [%a];
ld.b32 %r1, [%d];
ld.param.b32 %r2, [step];
mad.lo.u32 %r0, %r0, %r1, %r2;
st.b32 [%d], %r0;)";

    Case& module = cases.add("module with a variable");
    module.arguments = {output("d", 8)};
    module.ptx = R"(.version 8.0
.target sm_89
.address_size 64
.global .u32 seven = 7;
.visible .entry test(.param .u64 d) {
.reg .b32 %r;
.reg .b64 %d;
ld.param.u64 %d, [d];
ld.global.u32 %r, [seven];
st.u32 [%d], %r;
ret;
})";
}

const Family family("frame", generate);

}  // namespace
}  // namespace d4r::hardware::frame_family

// Buffers, addresses, constants, the order of dispatches, and timing.
#include "tests/replay/vulkan/rig.h"

namespace d4r::replay::vulkan {
namespace {

using Addresses = std::vector<std::uint64_t>;

const std::string pointer_type =
    "layout(buffer_reference, buffer_reference_align = 4) buffer Pointer { uint at[]; };\n";
const std::string words_at_0 = "layout(binding = 0) buffer Data { uint data[]; };\n";
const Binding arguments_at_0{0, BindingKind::arguments};

VULKAN_TEST(PatchesProvenSitesAndNothingElse) {
    const ResourceId input = rig.buffer(bytes_from(Words{1, 2, 3, 4}));
    const ResourceId output = rig.buffer(Bytes(24));
    Dispatch copy = rig.dispatch(pointer_type + R"(
        layout(binding = 0) readonly buffer Arguments { uint64_t from, to, before, number, dangling; };
        layout(push_constant) uniform Pushed { Pointer end; };
        void main() {
            Pointer result = Pointer(to);
            result.at[0] = Pointer(from).at[0];
            result.at[1] = Pointer(before + 64).at[0];
            result.at[2] = Pointer(uint64_t(end) - 4).at[0];
            result.at[3] = uint(number >> 32);
            result.at[4] = uint(dangling);
        })",
                                 {arguments_at_0});
    const std::uint64_t start = rig.address(input);
    copy.arguments = bytes_from(Addresses{start + 4, rig.address(output) + 4, start - 64, start, 0x1234});
    copy.native->sites = {{0}, {8}, {16, SiteKind::address, input}, {32}};
    copy.native->push_constants = bytes_from(Addresses{start + 16});
    copy.native->push_sites = {{0}};
    rig.run({copy});
    EXPECT_THAT(rig.contents(output), ElementsAre(0, 2, 1, 4, 0x5000, 0));

    copy.native->sites.erase(copy.native->sites.begin());
    EXPECT_THAT(rig.refusal_of(copy),
                HasSubstr("follows offset 0 of the arguments, which points into the allocation at"));
    copy.native->sites = {{36}};
    EXPECT_THAT(rig.refusal_of(copy),
                HasSubstr("offset 36 is named as an address or a handle, but the arguments have 40"));
}

VULKAN_TEST(RefusesOnlyStoredPointersThatWouldBeFollowed) {
    const ResourceId output = rig.buffer(Bytes(8));
    const ResourceId table = rig.buffer(bytes_from(Addresses{4, rig.address(output)}));
    const auto reading = [&](const std::string& body) {
        Dispatch made = rig.dispatch(pointer_type + R"(
            layout(buffer_reference) buffer Table { uint64_t at[]; };
            layout(binding = 0) buffer Arguments { Table table; uint64_t result; };
            layout(binding = 1) buffer Halves { uint halves[]; };
            void store(uint64_t address) { Pointer(address).at[0] = 7; }
            void main() {)" + body + "}",
                                     {arguments_at_0, buffer_at(1, table)});
        made.arguments = bytes_from(Addresses{rig.address(table), rig.address(output)});
        made.native->sites = {{0}, {8}};
        return made;
    };
    const char* const named =
        "offset 8 of the allocation at 0x500100000000 points into the allocation at 0x500000000000";
    EXPECT_THAT(rig.refusal_of(reading("store(table.at[1]);")), HasSubstr(named));
    EXPECT_THAT(rig.refusal_of(reading("Pointer(uvec2(halves[2], halves[3])).at[0] = 7;")), HasSubstr(named));
    EXPECT_THAT(rig.refusal_of(reading("store(uint64_t(halves[3]) << 32 | halves[2]);")), HasSubstr(named));

    rig.run({reading("store(result + halves[0]);")});
    EXPECT_THAT(rig.contents(output), ElementsAre(0, 7));
    rig.overwrite(table, Bytes(16));
    rig.run({reading("store(result + table.at[0]);")});
    EXPECT_THAT(rig.contents(output), ElementsAre(7, 7));
}

VULKAN_TEST(HandsOverExactlyTheChangedChunks) {
    // More chunks than one batch holds, and a last one that ends within a word.
    constexpr std::uint32_t last = 300;
    const ResourceId data = rig.buffer(Bytes(last * chunk_bytes + 7, std::byte{1}));
    const Dispatch touch = rig.dispatch(R"(
        layout(binding = 0) buffer Data { uint8_t data[]; };
        void main() {
            data[65535] = uint8_t(9);
            data[2 * 65536] = uint8_t(1);
            data[257 * 65536] = uint8_t(8);
            data[300 * 65536 + 6] = uint8_t(7);
        })",
                                        {buffer_at(0, data)});
    EXPECT_THAT(rig.changes(data), ElementsAre());
    rig.run({touch});
    EXPECT_THAT(rig.changes(data), ElementsAre(0, 257, last));
    const auto bytes = rig.contents<std::uint8_t>(data);
    EXPECT_THAT((Words{bytes[65534], bytes[65535], bytes[257 * chunk_bytes], bytes.back()}), ElementsAre(1, 9, 8, 7));
    rig.run({touch});
    EXPECT_THAT(rig.changes(data), ElementsAre());

    rig.overwrite(data, Bytes(chunk_bytes));
    rig.run({touch});
    EXPECT_THAT(rig.changes(data), ElementsAre(0));
    Bytes few(3);
    rig.backend->read(data, 65534, few);
    EXPECT_THAT(few, ElementsAre(std::byte{0}, std::byte{9}, std::byte{1}));
}

VULKAN_TEST(BindsRangesAndUniformArguments) {
    const ResourceId data = rig.buffer(Bytes(1024));
    Dispatch fill = rig.dispatch(R"(
        layout(binding = 0) uniform Arguments { uint value; };
        layout(binding = 3) buffer Data { uint data[]; };
        layout(binding = 3) buffer Halves { uint16_t halves[]; };
        layout(binding = 9) uniform sampler2D unused;
        void main() { data[0] = data.length(); halves[2] = uint16_t(value); })",
                                 {arguments_at_0, buffer_at(3, data, 256, 40), buffer_at(4, data)});
    fill.arguments = bytes_from(Words{0x70005});
    rig.run({fill});
    Words expected(256);
    expected[64] = 10;
    expected[65] = 5;
    EXPECT_EQ(rig.contents(data), expected);
}

VULKAN_TEST(SpecialisesConstantsToTheirDeclaredTypes) {
    const ResourceId data = rig.buffer(Bytes(24));
    Dispatch constants = rig.dispatch(words_at_0 + R"(
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const int offset = 0;
        layout(constant_id = 2) const float scale = 0;
        layout(constant_id = 3) const bool flag = false;
        layout(constant_id = 4) const uint64_t wide = 0;
        layout(constant_id = 5) const uint kept = 11;
        void main() {
            atomicAdd(data[0], 1);
            data[1] = offset;
            data[2] = floatBitsToUint(scale);
            data[3] = flag ? 1 : 0;
            data[4] = uint(wide >> 32);
            data[5] = kept;
        })",
                                      {buffer_at(0, data)});
    constants.native->specializations = {{0, 24}, {1, -2}, {2, 1.5}, {3, 1}, {4, 0x3'0000'0000}, {77, 0.5}};
    constants.native->optimize = false;
    constants.shape.grid = {2, 3, 4};
    rig.run({constants});
    EXPECT_THAT(rig.contents(data), ElementsAre(24 * 24, 0xfffffffe, 0x3fc00000, 1, 3, 11));

    constants.native->specializations = {{1, 0.5}};
    EXPECT_THAT(rig.refusal_of(constants), HasSubstr("constant 1 is a 32-bit int, which cannot hold 0.5"));
    constants.native->specializations = {{5, -1}};
    EXPECT_THAT(rig.refusal_of(constants), HasSubstr("constant 5 is a 32-bit uint, which cannot hold -1"));
    constants.native->specializations = {{0, 1 << 20}};
    EXPECT_THAT(rig.refusal_of(constants), HasSubstr("needs 1048576 invocations along a workgroup's x"));
}

VULKAN_TEST(RunsDispatchesInOrderAndTimesThem) {
    constexpr std::uint32_t count = 1 << 16;
    const ResourceId first = rig.buffer(bytes_from(Words(count, 1)));
    const ResourceId second = rig.buffer(Bytes(4 * count));
    Dispatch forth = rig.dispatch(R"(
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer From { uint from[]; };
        layout(binding = 1) buffer To { uint to[]; };
        void main() { to[gl_GlobalInvocationID.x] = 3 * from[from.length() - 1 - gl_GlobalInvocationID.x]; })",
                                  {buffer_at(0, first), buffer_at(1, second)});
    forth.shape.grid.x = count / 64;
    Dispatch back = forth;
    back.native->bindings = {buffer_at(0, second), buffer_at(1, first)};
    const Plan plan = rig.plan({forth, back, forth, back});
    rig.backend->prepare(plan);

    const std::vector<PlanOutcome> timed = rig.backend->time(plan, 3);
    ASSERT_EQ(timed.size(), 3U);
    EXPECT_THAT(timed[2].dispatch_seconds, testing::AllOf(testing::SizeIs(4), testing::Each(testing::Gt(0))));
    EXPECT_THAT(rig.changes(first), ElementsAre());
    EXPECT_THAT(rig.changes(second), ElementsAre());

    const PlanOutcome outcome = rig.backend->run(plan);
    EXPECT_EQ(rig.contents(first), Words(count, 81));
    EXPECT_GT(outcome.seconds, outcome.dispatch_seconds.at(0));
}

VULKAN_TEST(NamesMissingAndMistypedBindings) {
    const ResourceId data = rig.buffer(Bytes(64));
    const std::string store = "void main() { data[0] = 1; }";
    const auto refusal = [&](const std::string& source, const Binding& binding) {
        return rig.refusal_of(rig.dispatch(source, {binding}));
    };
    EXPECT_THAT(refusal(words_at_0 + store, buffer_at(1, data)),
                HasSubstr("uses binding 0 (Data), a storage buffer, and nothing is bound there (1 is a buffer)"));
    EXPECT_THAT(refusal(words_at_0 + store, {0, BindingKind::unbound_texture}),
                HasSubstr("declares binding 0 (Data) as a storage buffer, but it is a texture"));
    EXPECT_THAT(refusal(words_at_0 + store, buffer_at(0, data, 32, 64)),
                HasSubstr("64 bytes at offset 32 of the allocation"));
    EXPECT_THAT(refusal(words_at_0 + store, buffer_at(0, data, 2)), HasSubstr("starts at a multiple of"));
    EXPECT_THAT(refusal(words_at_0 + store, buffer_at(0, ResourceId{9})),
                HasSubstr("resource 9, which the launch does not"));
    EXPECT_THAT(refusal("layout(binding = 0) buffer Data { uint data[17]; };" + store, buffer_at(0, data)),
                HasSubstr("declares 68 bytes in binding 0 (Data), which has 64"));
    EXPECT_THAT(refusal("layout(set = 1, binding = 0) buffer Data { uint data[]; };" + store, buffer_at(0, data)),
                HasSubstr("is in set 1"));
    EXPECT_THAT(refusal("layout(binding = 0) buffer Data { uint x; } many[2]; void main() { many[1].x = 1; }",
                        buffer_at(0, data)),
                HasSubstr("binding 0 (many) is an array of descriptors"));
    EXPECT_THAT(refusal(words_at_0 + "layout(push_constant) uniform P { uint p; }; void main() { data[0] = p; }",
                        buffer_at(0, data)),
                HasSubstr("declares 4 bytes of push constants, and is given 0"));

    Dispatch good = rig.dispatch(words_at_0 + store, {buffer_at(0, data)});
    rig.run({good});
    EXPECT_EQ(rig.contents(data)[0], 1U);
    good.kernel = "encode";
    EXPECT_THAT(rig.refusal_of(good), HasSubstr("no compute entry point \"encode\"; it has main"));
    EXPECT_THAT(rig.refusal_of(rig.dispatch_of(copy_of(bytes_of(".version 8.0")), {})),
                HasSubstr("give this kernel a shader with --engine"));
}

}  // namespace
}  // namespace d4r::replay::vulkan

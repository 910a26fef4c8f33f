// Writes archives that no capture would, into the current folder, for the scripts beside it.
#include <cstdio>
#include <functional>

#include "formats/archive/container.h"
#include "formats/stage_dump.h"
#include "tests/support/recording.h"

namespace d4r::test {
namespace {

constexpr std::string_view storing_kernel = R"(.version 8.0 .target sm_80 .address_size 64
.entry store(.param .u64 data) { .reg .b64 %d; ld.param.u64 %d, [data]; st.global.u32 [%d], 7; })";

// A path, shell syntax, markup, and both ways to start a terminal's sequence.
const std::string attack = "../../escaped/$(touch ran);`touch ran`'\"<script>alert(1)</script>\x1b[7m\xc2\x9b\a\r\n";

// Its launch "store" runs, and differs. With `attacks_code`, the PTX has the text in a comment and a bad statement.
void write_names(const std::string& path, bool attacks_code) {
    std::string code(storing_kernel);
    if (attacks_code) {
        code += text("\n.entry broken(.param .u64 data) {{ /* {0} */ st.global.u32 /* {0} */ \x1b\xc2\x9b; }}", attack);
        code.insert(code.find("[%d], 7"), text("/* {} */", attack));
    }
    Recording recording(path, code);
    recording.writer.write(Provenance{
        attack, {attack, attack}, 1, attack, 90, 132, DriverKind::nvidia, attack, 13000, {{attack, attack}}});
    const ResourceId buffer = recording.buffer(Bytes(8));
    const ResourceId global = recording.global(attack, Bytes(8));
    const ResourceId image = recording.image({{ChannelFormat::float32, 1}, 2, 1});
    const Bytes changed(8, std::byte{static_cast<std::uint8_t>(attacks_code ? 1 : 2)});
    recording.launch("store", {{buffer, changed}});
    for (const std::string& kernel :
         {attack, "/" + attack, std::string(".."), std::string("-rf"), std::string(5000, 'k'), std::string("broken")}) {
        recording.launch(kernel, {{buffer}, {global, changed}, {image, changed}});
    }
    ++recording.frame;
    Launch flawed = recording.next("store", {{buffer}});
    flawed.flaws.push_back({FlawKind::raced, attack});
    recording.writer.write(flawed);
    recording.writer.write(StageDump{1, attack, attack, attack, 1, false, {}, {{attack}}, {}, {{{}, 1, 0, {0}, {5}}}});
    recording.writer.write_gap(attack);
    recording.writer.finish();
}

// One launch of "store", which `change` may alter.
void write_changed(const std::string& path, const std::function<void(ArchiveWriter&, Launch&)>& change) {
    Recording recording(path, storing_kernel);
    Launch launch = recording.next("store", {{recording.buffer(Bytes(8)), bytes_from<std::uint32_t>({7, 0})}});
    change(recording.writer, launch);
    recording.writer.write(launch);
    recording.writer.finish();
}

// The largest content, in five small chunks.
Content terabyte_of(ArchiveWriter& writer, std::uint8_t filler) {
    Bytes bytes(chunk_bytes);
    bytes[0] = std::byte{filler};
    ChunkId id = writer.store_chunk(bytes);
    for (std::uint64_t size = chunk_bytes; size < archive::largest_content; size *= archive::tree_fan_out) {
        id = writer.store_chunk(bytes_from(std::vector(archive::tree_fan_out, id)));
    }
    return {id, archive::largest_content};
}

void reach_a_terabyte(ArchiveWriter& writer, Launch& launch) {
    const ResourceId id{2};
    writer.write(Resource{id, ResourceKind::device_memory, archive::largest_content, DeviceAddress{1ULL << 47}});
    launch.resources = {{.resource = id, .before = terabyte_of(writer, 1), .after = terabyte_of(writer, 2)}};
}

// Each template argument is a pair of the one before it.
std::string doubling_symbol() {
    std::string symbol = "_Z1f1a1bIS_S_E";
    for (const char last : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
        symbol += text("S0_IS{0}_S{0}_E", last);
    }
    return symbol;
}

void write_archives() {
    write_names("names.d4r", false);
    write_names("code.d4r", true);
    write_changed("plain.d4r", [](ArchiveWriter& /*writer*/, Launch& /*launch*/) {});
    write_changed("symbol.d4r", [](ArchiveWriter& /*writer*/, Launch& launch) { launch.kernel = doubling_symbol(); });
    write_changed("symbol_uses.d4r", [](ArchiveWriter& /*writer*/, Launch& launch) {
        launch.kernel = doubling_symbol();
        launch.flaws.push_back({FlawKind::incomplete, "it says so"});
        launch.resources.resize(10000, launch.resources[0]);
    });
    write_changed("terabyte.d4r", reach_a_terabyte);
    write_changed("terabytes.d4r", [](ArchiveWriter& writer, Launch& launch) {
        launch.flaws.push_back({FlawKind::incomplete, "it says so"});
        for (std::uint8_t filler = 1; filler < 200; ++filler) {
            launch.resources.push_back({.resource = ResourceId{1}, .before = terabyte_of(writer, filler)});
        }
    });
    write_changed("content.d4r", [](ArchiveWriter& /*writer*/, Launch& launch) {
        launch.resources[0].after.size = archive::largest_content + 1;
    });
    write_changed("module.d4r", [](ArchiveWriter& writer, Launch& launch) {
        launch.module = ModuleId{2};
        writer.write(Module{launch.module, {zero_chunk_id, archive::largest_module + 1}});
    });
    write_changed("levels.d4r", [](ArchiveWriter& writer, Launch& launch) {
        writer.write(Resource{.id = ResourceId{2}, .kind = ResourceKind::array, .shape = {{}, 1, 1, 0, UINT32_MAX}});
        launch.resources.push_back({ResourceId{2}});
    });
    write_changed("slices.d4r", [](ArchiveWriter& writer, Launch& launch) {
        const Content zeros{zero_chunk_id, 1 << 24};
        writer.write(Resource{
            .id = ResourceId{2}, .kind = ResourceKind::array, .size = zeros.size, .shape = {{}, 1, 1, 1 << 24}});
        launch.resources.push_back({.resource = ResourceId{2}, .before = zeros, .after = zeros});
    });
}

}  // namespace
}  // namespace d4r::test

int main() {
    try {
        d4r::test::write_archives();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}

// A recording of two frames of recorded.ptx, in a folder of its own, and ways to run engines over it.
#pragma once

#include <gmock/gmock.h>

#include "formats/files.h"
#include "formats/text_files.h"
#include "replay/engine/document.h"
#include "replay/engine/engine.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace d4r::replay::engine {

using Words32 = std::vector<std::uint32_t>;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

inline std::string message_of(const std::function<void()>& step) {
    try {
        step();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

// Frame f: weigh writes {3, 5, 7, 9} * (f + 1) at byte 256 of the arena; raise adds 1 into byte 512; tally sums that
// into the global; paint stores it in an rgba8u surface. The weights lie at byte 256 of their allocation.
class EngineTest : public testing::Test {
protected:
    static constexpr ResourceId weights_id{1};
    static constexpr ResourceId arena_id{2};
    static constexpr ResourceId total_id{3};
    static constexpr ResourceId image_id{4};

    EngineTest() {
        create_directories(folder);
        record(recorded_ptx());
    }

    static std::string recorded_ptx() { return read_text_file(test::source_path("tests/replay/engine/recorded.ptx")); }

    void record(const std::string& code) {
        test::Recording recording(path("run.d4r"), code);
        Words32 weights(64, 0);
        weights.insert(weights.end(), {3, 5, 7, 9});
        Words32 arena(256, 0);
        Words32 total = {0};
        recording.buffer(test::bytes_from(weights));
        recording.buffer(test::bytes_from(arena));
        recording.global("total", test::bytes_from(total));
        recording.image({{ChannelFormat::unsigned8, 4}, 4, 1, 0, 0, ImageShape::surface_access});
        const std::uint64_t base = raw(recording.address(arena_id));
        const auto launch = [&](const char* kernel, const std::vector<test::Recording::Effect>& effects,
                                const std::vector<std::uint64_t>& words, std::size_t bytes) {
            Launch next = recording.next(kernel, effects);
            next.shape.block.x = 4;
            next.arguments = test::bytes_from(words);
            next.arguments.resize(bytes);
            next.parameters.clear();
            recording.writer.write(next);
        };
        for (recording.frame = 1; recording.frame <= 2; ++recording.frame) {
            for (std::size_t index = 0; index < 4; ++index) {
                arena[64 + index] = weights[64 + index] * (recording.frame + 1);
            }
            launch("weigh", {{weights_id}, {arena_id, test::bytes_from(arena)}},
                   {raw(recording.address(weights_id)) + 256, base + 256, recording.frame + 1}, 20);
            for (std::size_t index = 0; index < 4; ++index) {
                total[0] += arena[128 + index] = arena[64 + index] + 1;
            }
            launch("raise", {{arena_id, test::bytes_from(arena)}}, {base + 256, base + 512}, 16);
            launch("tally", {{arena_id}, {total_id, test::bytes_from(total)}}, {base + 512}, 8);
            launch("paint", {{image_id, test::bytes_from(Words32(&arena[128], &arena[132]))}, {arena_id}},
                   {1, base + 512, 0}, 24);
        }
        recording.writer.finish();
    }

    std::string path(const std::string& name) const { return folder / name; }
    std::string contents(const std::string& name) const { return read_text_file(path(name)); }
    void write(const std::string& name, ByteView bytes) const {
        create_directories((folder / name).parent_path());
        write_file(path(name), bytes);
    }
    void write(const std::string& name, const std::string& characters) const { write(name, bytes_of(characters)); }
    void write_entries(const std::string& entries) const { write("engine.json", "{\"kernels\": [" + entries + "]}"); }

    std::unique_ptr<Engine> load(const std::string& name = "engine.json") {
        archive = std::make_unique<ArchiveReader>(path("run.d4r"));
        return load_engine(path(name), *archive);
    }

    // For the launch with this number, and those after it that the entry covers.
    Substitution substitute(Engine& engine, std::size_t number, const std::string& backend) const {
        const std::vector<LaunchEntry> all = archive->launches();
        const Coverage coverage = engine.cover(std::span(all).subspan(number - 1));
        std::vector<Launch> launches;
        for (const LaunchEntry& entry : std::span(all).subspan(number - 1, coverage.launch_count)) {
            launches.push_back(archive->launch(entry));
        }
        return engine.substitute(launches, backend, {});
    }

    Substitution plan(const std::string& entries, std::size_t number, const std::string& backend = "vulkan") {
        write("any.spv", "a back end reads this, and an engine does not");
        write("recorded.ptx", recorded_ptx());
        write_entries(entries);
        return substitute(*load(), number, backend);
    }

    // Its output has both streams.
    test::ProcessResult run(const std::string& command, std::vector<std::string> words) const {
        words.insert(words.begin(), test::build_path("bin/" + command));
        test::ProcessResult result = test::run_process(words, {"D4R_CACHE=" + path("cache")});
        result.output += result.errors;
        return result;
    }

    test::ProcessResult replay(const std::vector<std::string>& options,
                               const std::string& engine = "engine.json") const {
        std::vector<std::string> words = {path("run.d4r"), "--engine", path(engine)};
        words.insert(words.end(), options.begin(), options.end());
        return run("d4r-replay", words);
    }

    test::ScratchFolder scratch;
    std::filesystem::path folder = scratch.path() / "a port – naïve";
    std::unique_ptr<ArchiveReader> archive;
};

MATCHER_P(ExitsWith, status, "") {
    *result_listener << "which exits with " << arg.status << ":\n" << arg.output;
    return arg.status == status;
}

}  // namespace d4r::replay::engine

// The main job, from end to end: the example is captured, replayed and judged.
#include <nlohmann/json.hpp>

#include "formats/archive/writer.h"
#include "formats/files.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

CapturedRun record_example(const std::string& driver) {
    return {driver,
            {build_path("bin/d4r-example"), "--input", "50x30", "--output", "100x60", "--frames", "2"},
            {"--frame-start", "exposure"}};
}

// Writes the recording again with one bit of one launch's weights flipped, as if the replay had been given others.
void write_with_flipped_weight(const CapturedRun& run, const std::string& path, std::uint64_t launch_index) {
    const ArchiveReader& archive = run.archive();
    ArchiveWriter writer(path);
    const auto copy = [&](const Content& content) { return writer.store(archive.read(content)); };
    writer.write(archive.provenance());
    for (const ModuleId id : archive.modules()) {
        copy(archive.module(id).image);
        writer.write(archive.module(id));
    }
    std::set<ResourceId> written;
    for (Launch launch : run.launches()) {
        for (ResourceUse& use : launch.resources) {
            if (written.insert(use.resource).second) {
                writer.write(run.resource(use));
            }
            copy(use.before);
            copy(use.after);
            if (launch.index == launch_index && use.route_offset == 24) {
                Bytes weights = archive.read(use.before);
                weights[5] ^= std::byte{1};
                use.before = use.after = writer.store(weights);
            }
        }
        writer.write(launch);
    }
    writer.finish();
}

}  // namespace

TEST_P(Capture, TheExampleReplaysByteIdentically) {
    const CapturedRun run = record_example(GetParam());
    const std::uint64_t launches = run.archive().launch_count();
    EXPECT_GE(launches, 24U);
    run.expect_faithful(launches);
    EXPECT_EQ(run.launches().at(launches / 2).kernel, "exposure");
    EXPECT_EQ(run.launches().at(launches / 2).frame, 2U);
}

TEST(CaptureOnZluda, TheExampleReplaysByteIdentically) {
    const CapturedRun run = record_example(zluda_profile());
    run.expect_faithful(run.archive().launch_count());
    EXPECT_THAT(run.replay("cpu").output, HasSubstr("ZLUDA"));
}

TEST_P(Capture, AFlippedWeightFailsAtItsLaunch) {
    const CapturedRun run = record("frames", {"--frame-start", "advance"});
    write_with_flipped_weight(run, run.path("flipped.d4r"), 7);
    std::filesystem::rename(run.path("flipped.d4r"), run.path());
    for (const char* backend : {"cpu", "cuda"}) {
        const ProcessResult result = run.replay(backend, {"--json", run.path("report.json")});
        EXPECT_EQ(result.status, 1) << result.errors;
        EXPECT_THAT(result.output, HasSubstr("launch 7"));
        const Bytes report = read_file(run.path("report.json"));
        const auto launches = nlohmann::json::parse(characters_of(report))["launches"];
        ASSERT_EQ(launches.size(), 11U);
        for (const auto& launch : launches) {
            EXPECT_EQ(launch["verdict"], launch["index"] == 7 ? "different" : "identical") << launch["index"];
        }
    }
}

}  // namespace d4r::test

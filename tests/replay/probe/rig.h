// A recording of the kernels in kernels.ptx, and the commands over it.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "formats/files/npy.h"
#include "formats/stage_dump.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::test {

using testing::ElementsAre;
using testing::HasSubstr;

inline std::string probe_kernels() {
    return std::string(characters_of(read_file(source_path("tests/replay/probe/kernels.ptx"))));
}

inline std::uint32_t line_with(const std::string& source, const std::string& part) {
    const std::string before = source.substr(0, source.find(part));
    return 1 + std::count(before.begin(), before.end(), '\n');
}

inline std::string with_replaced(std::string source, const std::string& old, const std::string& replacement) {
    return source.replace(source.find(old), old.size(), replacement);
}

// Launch 1 is `walk`, on 3x2 blocks of 40 threads. Launch 2 is `tiles`, on one warp.
class ProbeRig : public testing::Test {
protected:
    void SetUp() override {
        Recording recording(folder / "blank.d4r", probe_kernels());
        const ResourceId out = recording.buffer(Bytes(1 << 16));
        for (const auto& [kernel, shape] :
             {std::pair("walk", LaunchShape{{3, 2}, {40}}), std::pair("tiles", LaunchShape{{1}, {32}})}) {
            Launch launch = recording.next(kernel, {{out}});
            launch.shape = shape;
            recording.writer.write(launch);
        }
        recording.writer.finish();
        // That computes what the launches leave.
        run_process({build_path("bin/d4r-replay"), folder / "blank.d4r", "--backend", "cpu", "-o", archive});
    }

    // The first launch's "probes".
    nlohmann::json replay(int status, std::vector<std::string> words) {
        words.insert(words.begin(), {build_path("bin/d4r-replay"), archive, "--json", "-"});
        const ProcessResult result = run_process(words, {"D4R_CACHE=" + build_path("tests/cache").string()});
        errors = result.errors;
        report = nlohmann::json::parse(result.output, nullptr, false);
        EXPECT_EQ(result.status, status) << errors << result.output;
        return report.is_object() && !report["launches"].empty() ? report["launches"][0]["probes"] : nlohmann::json();
    }

    std::string put(const std::string& name, const std::string& contents) const {
        write_file(folder / name, bytes_of(contents));
        return folder / name;
    }

    // An engine with this one file.
    std::string engine(const std::string& kernel, const std::string& name, const std::string& source) const {
        put(name, source);
        return put("engine.json", text(R"({{"kernels": [{{"match": "{}", "file": "{}"}}]}})", kernel, name));
    }

    template <typename Value>
    static Value item_of(const std::filesystem::path& file, std::array<std::uint64_t, 3> index) {
        const NpyArray array = decode_npy(read_file(file));
        EXPECT_EQ(array.type.bytes, sizeof(Value));
        return read_at<Value>(
            array.data, ((index[0] * array.shape.at(1) + index[1]) * array.shape.at(2) + index[2]) * sizeof(Value));
    }

    ScratchFolder folder;
    std::string archive = folder / "run.d4r";
    nlohmann::json report;
    std::string errors;
};

}  // namespace d4r::test

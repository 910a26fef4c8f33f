// Every test runs with PTX on the cpu back end, on cuda over the software driver, and on a GPU if there is one.
#include "tests/replay/modes/rig.h"

#include "formats/archive/reader.h"
#include "formats/files.h"

namespace d4r::test {
namespace {

std::string kernels_path() {
    return source_path("tests/replay/modes/program/kernels.ptx");
}

}  // namespace

void Modes::SetUp() {
    if (GetParam() == "gpu" && !std::filesystem::exists("/dev/nvidiactl")) {
        GTEST_SKIP() << "no NVIDIA GPU";
    }
    write_kernels("same.ptx", "", "");
    write_kernels("two.ptx", "%r1, %r1, 1", "%r1, %r1, 2");
    write_kernels("idle.ptx", "st.global.u32 [%rd0], %r1;", "");
}

ProcessResult Modes::run(const Words& command) const {
    Words words = {"env", "-C", folder.path(), "D4R_CACHE="};
    words.insert(words.end(), command.begin(), command.end());
    return run_process(words);
}

void Modes::record(const Words& script, const Words& options, const std::string& name) const {
    Words words = {build_path("bin/d4r-capture"), "-o", name, "--driver", "cpu", "--frame-start", "add"};
    words.insert(words.end(), options.begin(), options.end());
    words.insert(words.end(), {"--", build_path("tests/programs/scripted_program"), kernels_path()});
    words.insert(words.end(), script.begin(), script.end());
    const ProcessResult result = run(words);
    ASSERT_EQ(result.status, 0) << result.errors;
}

void Modes::record_example(const std::string& driver, int frames) const {
    const ProcessResult result =
        run({build_path("bin/d4r-capture"), "-o", "run.d4r", "--driver", driver, "--frame-start", "exposure", "--",
             build_path("bin/d4r-example"), "--input", "37x23", "--frames", std::to_string(frames)});
    ASSERT_EQ(result.status, 0) << result.errors;
}

void Modes::write(const std::string& name, const std::string& contents) const {
    write_file(folder / name, bytes_of(contents));
}

void Modes::write_kernels(const std::string& name, const std::string& from, const std::string& to) const {
    std::string code(characters_of(read_file(kernels_path())));
    write(name, code.replace(code.find(from), from.size(), to));
}

void Modes::write_engine(const std::string& entries, const std::string& name) const {
    write(name, text(R"({{"kernels": [{}]}})", entries));
}

Words Modes::backend_options() const {
    if (GetParam() == "cpu") {
        return {"--backend", "cpu"};
    }
    return {"--backend", "cuda", "--driver", GetParam() == "gpu" ? "system" : "cpu"};
}

ProcessResult Modes::replay(const Words& options) {
    Words words = {build_path("bin/d4r-replay"), "run.d4r", "--json", "report.json"};
    for (const Words& more : {backend_options(), options}) {
        words.insert(words.end(), more.begin(), more.end());
    }
    write("report.json", "{}");
    ProcessResult result = run(words);
    report = json::parse(characters_of(read_file(folder / "report.json")));
    return result;
}

std::string Modes::verdicts() const {
    std::string words;
    for (const json& launch : report.value("launches", json::array())) {
        words.append(words.empty() ? "" : " ").append(launch.at("verdict"));
    }
    return words.empty() ? report.value("reason", "no report") : words;
}

Values Modes::words_before(const std::string& archive, std::size_t launch, std::size_t resource) const {
    const ArchiveReader reader(folder / archive);
    const Launch found = reader.launch(reader.launches({.launches = {std::to_string(launch), ""}}).at(0));
    const Bytes bytes = reader.read(found.resources.at(resource).before);
    const auto words = read_at<std::array<std::uint32_t, 4>>(bytes, 0);
    return {words.begin(), words.end()};
}

INSTANTIATE_TEST_SUITE_P(Cpu, Modes, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(SoftwareDriver, Modes, testing::Values("cuda"));
INSTANTIATE_TEST_SUITE_P(Gpu, Modes, testing::Values("gpu"));

}  // namespace d4r::test

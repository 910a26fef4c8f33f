// Every command starts in the scratch folder, so that tests name files as a user would.
#include "tests/commands/archive/tools.h"

namespace d4r::test {

std::string scripted_kernels() {
    return source_path("tests/replay/modes/program/kernels.ptx");
}

ProcessResult ArchiveTools::run(const Words& command) const {
    Words words = {"env", "-C", folder.path(), build_path("bin/d4r-" + command.front())};
    words.insert(words.end(), command.begin() + 1, command.end());
    return run_process(words, {"XDG_CACHE_HOME=" + (folder / "cache"), "TMPDIR=" + folder.path().string()});
}

std::string ArchiveTools::expect(int status, const Words& command) const {
    const ProcessResult result = run(command);
    EXPECT_EQ(result.status, status) << testing::PrintToString(command) << '\n' << result.output << result.errors;
    return result.output + result.errors;
}

std::string ArchiveTools::verdicts(int status, const std::string& archive, const Words& options) {
    Words command = {"replay", archive, "--backend", "cpu", "--json", "report.json"};
    command.insert(command.end(), options.begin(), options.end());
    expect(status, command);
    report = nlohmann::json::parse(text_of("report.json"));
    std::string words;
    for (const auto& launch : report["launches"]) {
        words += (words.empty() ? "" : " ") + launch["verdict"].get<std::string>();
    }
    return words;
}

void ArchiveTools::record(const Words& script) const {
    Words command = {"capture",
                     "-o",
                     "run.d4r",
                     "--driver",
                     "cpu",
                     "--frame-start",
                     "add",
                     "--",
                     build_path("tests/programs/scripted_program"),
                     scripted_kernels()};
    command.insert(command.end(), script.begin(), script.end());
    expect(0, command);
}

void ArchiveTools::record_example(int frames) const {
    expect(0, {"capture", "-o", "run.d4r", "--driver", "cpu", "--frame-start", "exposure", "--",
               build_path("bin/d4r-example"), "--input", "32x18", "--frames", std::to_string(frames), "--save-frames",
               "shot.raw"});
}

void ArchiveTools::write(const std::string& name, ByteView contents) const {
    std::filesystem::create_directories((folder.path() / name).parent_path());
    write_file(folder / name, contents);
}

std::string ArchiveTools::text_of(const std::string& name) const {
    return std::string(characters_of(read_file(folder / name)));
}

std::vector<Launch> ArchiveTools::launches_of(const std::string& archive) const {
    const ArchiveReader reader(folder / archive);
    std::vector<Launch> launches;
    for (const LaunchEntry& entry : reader.launches()) {
        launches.push_back(reader.launch(entry));
    }
    return launches;
}

Bytes ArchiveTools::state(const std::string& archive, std::size_t launch, std::size_t use,
                          Content ResourceUse::*moment) const {
    return ArchiveReader(folder / archive).read(launches_of(archive).at(launch).resources.at(use).*moment);
}

}  // namespace d4r::test

// Captures a program on the software driver, writes engines for it, and replays it as a user would.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {

using nlohmann::json;
using testing::EndsWith;
using testing::HasSubstr;
using Words = std::vector<std::string>;
using Values = std::vector<std::uint32_t>;

// The parameter is where PTX runs: "cpu", "cuda" (on the software driver) or "gpu".
class Modes : public testing::TestWithParam<std::string> {
protected:
    void SetUp() override;

    // See program/main.cpp. Each "add" starts a frame.
    void record(const Words& script, const Words& options = {}, const std::string& name = "run.d4r") const;
    void record_example(const std::string& driver, int frames) const;

    void write(const std::string& name, const std::string& contents) const;
    // Writes the program's kernels with the first `from` changed.
    void write_kernels(const std::string& name, const std::string& from, const std::string& to) const;
    void write_engine(const std::string& entries, const std::string& name = "engine.json") const;

    // Runs in the scratch folder, on run.d4r, and leaves the report in `report`.
    ProcessResult replay(const Words& options);
    ProcessResult run(const Words& command) const;
    Words backend_options() const;

    // "identical different"
    std::string verdicts() const;
    // The first four words of a launch's target (0) or source (1) in an archive.
    Values words_before(const std::string& archive, std::size_t launch, std::size_t resource) const;

    ScratchFolder folder;
    json report;
};

}  // namespace d4r::test

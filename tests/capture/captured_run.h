// Captures a program, and gives tests the archive and its replays. A test is declared once, and runs over the software
// driver and over a real GPU.
#pragma once

#include <gmock/gmock.h>

#include "formats/archive/reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {

using Words = std::vector<std::string>;
using Values = std::vector<std::uint32_t>;

// The command line of one of tests/capture/programs' scenarios.
Words scenario(const std::string& name);
std::string zluda_profile();
// Runs a program on a driver ("cpu", "system" or a path) without capturing it.
ProcessResult run_uncaptured(const std::string& driver, const Words& program);

class CapturedRun {
public:
    CapturedRun(std::string driver, Words program, const Words& options = {});

    const ProcessResult& result() const { return result_; }
    std::string path(const std::string& name = "run.d4r") const { return folder_ / name; }
    const ArchiveReader& archive() const;
    std::vector<Launch> launches() const;
    Resource resource(const ResourceUse& use) const { return archive().resource(use.resource); }
    Values values(const Content& content) const;

    ProcessResult replay(const std::string& backend, const Words& options = {}) const;

    // The program succeeded and printed what it prints without capture; the archive is complete and verifies; it has
    // this many launches, none marked; and they replay byte-identically on each of the back ends.
    void expect_faithful(std::size_t launch_count, const Words& backends = {"cpu", "cuda"}) const;

private:
    std::string driver_;
    Words program_;
    ScratchFolder folder_;
    ProcessResult result_;
    mutable std::unique_ptr<ArchiveReader> archive_;
};

// The parameter is what --driver takes.
class Capture : public testing::TestWithParam<std::string> {
protected:
    void SetUp() override;
    static CapturedRun record(const std::string& name, const Words& options = {}) {
        return {GetParam(), scenario(name), options};
    }
};

}  // namespace d4r::test

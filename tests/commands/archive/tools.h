// Runs the commands in a scratch folder, on recordings of the scripted program and the example.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "formats/archive/reader.h"
#include "formats/files.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace d4r::test {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;
using Values = std::vector<std::uint32_t>;

class ArchiveTools : public testing::Test {
protected:
    // The first word names a command in build/bin, without its "d4r-".
    ProcessResult run(const Words& command) const;
    // Expects this exit status, and gives all that the command printed.
    std::string expect(int status, const Words& command) const;
    // Replays on the CPU, and gives the launches' verdicts: "identical different".
    std::string verdicts(int status, const std::string& archive, const Words& options = {});

    // Both write run.d4r. See tests/replay/modes/program for the script; each "add" starts a frame.
    void record(const Words& script) const;
    void record_example(int frames) const;

    void write(const std::string& name, ByteView contents) const;
    void write(const std::string& name, const std::string& contents) const { write(name, bytes_of(contents)); }
    std::string text_of(const std::string& name) const;
    std::vector<Launch> launches_of(const std::string& archive) const;
    // Of a launch, counted from 0 in the archive, and one of its resources.
    Bytes state(const std::string& archive, std::size_t launch, std::size_t use, Content ResourceUse::*moment) const;

    ScratchFolder folder;
    nlohmann::json report;
};

std::string scripted_kernels();

}  // namespace d4r::test

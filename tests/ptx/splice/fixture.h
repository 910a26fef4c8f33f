// Splices through the commands, as a user does.
#pragma once

#include <gmock/gmock.h>

#include "formats/files.h"
#include "formats/text_files.h"
#include "replay/engine/document.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

MATCHER_P(EndsWithStatus, status, "") {
    *result_listener << "which exits with " << arg.status << ":\n" << arg.output;
    return arg.status == status;
}

class PtxCommand : public testing::Test {
protected:
    PtxCommand() { create_directories(folder); }

    std::string path(const std::string& name) const { return folder / name; }
    std::string contents(const std::string& name) const { return read_text_file(path(name)); }
    void write(const std::string& name, std::string_view characters) const {
        write_file(path(name), bytes_of(characters));
    }

    // Its output has both streams.
    ProcessResult run(const std::string& command, std::vector<std::string> words) const {
        words.insert(words.begin(), build_path("bin/" + command));
        ProcessResult result = run_process(words, {"D4R_CACHE=" + path("cache")});
        result.output += result.errors;
        return result;
    }

    // Into spliced.ptx.
    ProcessResult splice(const std::string& input, std::string_view recipe,
                         const std::vector<std::string>& options = {}) const {
        write("recipe.json", recipe);
        std::vector<std::string> words{"splice", input, "--recipe", path("recipe.json"), "-o", path("spliced.ptx")};
        words.insert(words.end(), options.begin(), options.end());
        return run("d4r-ptx", words);
    }

    static bool has_ptxas() { return std::filesystem::exists(build_path("tests/ptx/ptxas")); }

    ProcessResult assemble(const std::string& name, const std::string& kernel) const {
        ProcessResult result = run_process(
            {build_path("tests/ptx/ptxas"), "-arch=sm_90", "-O1", "-e", kernel, path(name), "-o", path("out.cubin")});
        result.output += result.errors;
        return result;
    }

    const std::string example = source_path("tests/hardware/recordings/example.d4r");
    ScratchFolder scratch;
    std::filesystem::path folder = scratch.path() / "a port – naïve";
};

}  // namespace d4r::test

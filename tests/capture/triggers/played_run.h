// Captures frame_player on the software driver, and spells out what was recorded.
#pragma once

#include <gmock/gmock.h>

#include "formats/archive/reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {

using Words = std::vector<std::string>;

inline std::string frame_player() {
    return build_path("tests/programs/frame_player");
}

class PlayedRun {
public:
    std::string path(const std::string& name = "run.d4r") const { return folder_ / name; }

    ProcessResult capture(const Words& options, const Words& program, const Words& environment = {}) const {
        Words command{build_path("bin/d4r-capture"), "-o", path()};
        command.insert(command.end(), options.begin(), options.end());
        command.emplace_back("--");
        command.insert(command.end(), program.begin(), program.end());
        return run_process(command, environment);
    }

    ProcessResult play(const Words& options, Words script, Words environment = {}) const {
        script.insert(script.begin(), frame_player());
        environment.emplace_back("D4R_CAPTURE_DRIVER=cpu");
        return capture(options, script, environment);
    }

    // "2:AB 3:AB". Each kernel adds one to a counter, so this also checks that its snapshots were taken around it.
    std::string frames() const {
        const ArchiveReader archive(path());
        EXPECT_THAT(archive.gaps(), testing::IsEmpty());
        std::string spelled;
        std::uint64_t frame = 0;
        for (const LaunchEntry& entry : archive.launches()) {
            const Launch launch = archive.launch(entry);
            EXPECT_TRUE(launch.flaws.empty());
            EXPECT_EQ(read_at<std::uint32_t>(archive.read(launch.resources.at(0).before), 0), launch.index - 1);
            EXPECT_EQ(read_at<std::uint32_t>(archive.read(launch.resources.at(0).after), 0), launch.index);
            if (std::exchange(frame, launch.frame) != launch.frame) {
                spelled += (spelled.empty() ? "" : " ") + std::to_string(frame) + ":";
            }
            spelled += launch.kernel;
        }
        return spelled;
    }

private:
    ScratchFolder folder_;
};

}  // namespace d4r::test

// Where frames begin: by repetition, by NVTX ranges and by presents.
#include "capture/recorder/launch_counter.h"
#include "tests/capture/triggers/played_run.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

// Each letter is a launch, and the answer has each frame's number before it.
std::string found_frames(const std::string& kernels, bool counts_twice = false) {
    const capture::Settings settings({});
    capture::LaunchCounter counter(settings);
    std::string spelled;
    for (const char letter : kernels) {
        const std::string kernel(1, letter);
        const capture::LaunchCounter::Position before = counter.position();
        if (counts_twice) {
            counter.advance(kernel);
            counter.take_back(before);
            EXPECT_FALSE(counter.pass_over({&kernel, &kernel}));
        }
        counter.advance(kernel);
        if (counter.position().frame != before.frame) {
            spelled += " " + std::to_string(counter.position().frame) + ":";
        }
        spelled += letter;
    }
    return spelled;
}

void expect_found(const std::string& expected) {
    std::string kernels = expected;
    std::erase_if(kernels, [](char letter) { return std::isalpha(letter) == 0; });
    EXPECT_EQ(found_frames(kernels), expected);
    EXPECT_EQ(found_frames(kernels, true), expected);
}

}  // namespace

TEST(FoundFrames, APipelineIsDividedFromItsSecondFrame) {
    expect_found("ABCD 2:ABCD 3:ABCD 4:AB");
}

TEST(FoundFrames, AProgramThatDoesNotRepeatIsOneFrame) {
    for (const char* kernels : {"A", "ABCDEF", "AAAAAAAA", "ABAC", "ABAB", "SABCADBEAF"}) {
        expect_found(kernels);
    }
}

TEST(FoundFrames, AfterSettingUpTheyAreNumberedAsFrameStartWouldHave) {
    expect_found("SSSTABCABC 3:ABC 4:ABC");
    expect_found("ABBCABBC 3:ABBC 4:ABBC");
}

TEST(FoundFrames, AnOddFrameDoesNotShiftTheRest) {
    expect_found("ABC 2:ABC 3:ABXYC 4:AC 5:ABC 6:ABC");
}

TEST(FoundFrames, AChoreEveryFewFramesIsNotAFrame) {
    expect_found("ABC 2:ABC 3:ABCX 4:ABC 5:ABCX 6:ABC 7:ABCX 8:ABC 9:ABCX 10:ABC");
}

TEST(FoundFrames, AWholeStepTakesOverFromTheLayersInIt) {
    const std::string step = "EababababHT";
    EXPECT_THAT(found_frames(step + step + step + step + step),
                testing::MatchesRegex(".* [0-9]+:" + step + " [0-9]+:" + step + " [0-9]+:" + step));
}

TEST(FoundFrames, AnotherPipelineTakesOverWhenTheFirstHasStopped) {
    expect_found("ABC 2:ABC 3:ABCXYZXYZ 4:XYZ 5:XYZ");
}

TEST(FoundFrames, SelectLaunchesWithNoHint) {
    const PlayedRun run;
    const ProcessResult result = run.play({"--frames", "3-4"}, {"SS", "ABBC", "ABBC", "ABBC", "ABBC", "ABBC"});
    EXPECT_EQ(run.frames(), "3:ABBC 4:ABBC");
    EXPECT_THAT(result.errors, HasSubstr("from frame 3 on, frames begin at A, every 4 launches"));
}

TEST(FoundFrames, AreTheDefaultAndCanBeTurnedOff) {
    const PlayedRun run;
    run.play({}, {"ABC", "ABC", "ABC"});
    EXPECT_EQ(run.frames(), "1:ABC 2:ABC 3:ABC");
    run.play({}, {"ABC", "ABC", "ABC"}, {"D4R_CAPTURE_FRAMES_BY=None"});
    EXPECT_EQ(run.frames(), "1:ABCABCABC");
}

TEST(FoundFrames, TheirAbsenceIsExplained) {
    EXPECT_THAT(PlayedRun().play({"--frames", "3"}, {"AAAA"}).errors,
                HasSubstr("no repeating sequence of kernels was found and no --frame-start was given"));
}

TEST(MarkedFrames, BeginAtEachKindOfNvtxRange) {
#if !__has_include(<nvtx3/nvToolsExt.h>)
    GTEST_SKIP() << "the CUDA headers here come without NVTX";
#endif
    const PlayedRun run;
    const Words script{"S",    "push:step 1",       "A",  "push:a step 1",    "B", "pop:",
                       "pop:", "range:step 2",      "AA", "wide-mark:step 3", "C", "registered:other",
                       "C",    "registered:step 4", "D"};
    run.play({"--frame-range", "step [0-9]+"}, script);
    EXPECT_EQ(run.frames(), "1:SAB 2:AA 3:CC 4:D");
    run.play({"--frame-range", "step [0-9]+", "--frames", "3"}, script);
    EXPECT_EQ(run.frames(), "3:CC");
    EXPECT_THAT(run.play({"--frame-range", "step"}, script).errors, HasSubstr("matched no NVTX range"));
}

TEST(MarkedFrames, EndAtPresents) {
    const PlayedRun run;
    run.play({"--frames-by", "present", "--frames", "2-"}, {"AB", "present:", "A", "present:", "present:", "BB"});
    EXPECT_EQ(run.frames(), "2:A 4:BB");
}

TEST(MarkedFrames, APresentThatTheProgramReportsTooCountsOnce) {
    for (const bool reports_first : {false, true}) {
        const std::string first = reports_first ? "present:" : "vulkan-present:";
        const std::string second = reports_first ? "vulkan-present:" : "present:";
        const PlayedRun run;
        run.play({"--frames-by", "present"}, {"A", first, second, "B", first, second, "A"});
        EXPECT_EQ(run.frames(), "1:A 2:B 3:A");
    }
}

}  // namespace d4r::test

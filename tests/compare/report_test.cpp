// The verdict on a whole run, and how it is shown.
#include "compare/report.h"

#include <gmock/gmock.h>

namespace d4r::compare {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

Report report_of(const std::vector<LaunchVerdict>& verdicts) {
    Report report;
    report.recording.driver_kind = DriverKind::nvidia;
    for (const LaunchVerdict verdict : verdicts) {
        report.launches.push_back({report.launches.size() + 1, 1, "_ZN3net6encodeEPf", "cpu", verdict});
    }
    return report;
}

TEST(Verdict, NothingUncheckedPassesUnlessItIsAllowedByName) {
    const auto needs = [](Report report, bool Gates::*allowance) {
        report.gates = {{0}, true, true, true, true};
        EXPECT_EQ(judge(report).verdict, RunVerdict::pass);
        report.gates.*allowance = false;
        EXPECT_EQ(judge(report).verdict, RunVerdict::error) << judge(report).reason;
    };
    needs(report_of({LaunchVerdict::identical, LaunchVerdict::skipped}), &Gates::allow_skipped);
    needs(report_of({LaunchVerdict::skipped}), &Gates::allow_skipped);
    needs(report_of({LaunchVerdict::skipped}), &Gates::allow_empty);
    needs(report_of({}), &Gates::allow_empty);
    Report cut = report_of({LaunchVerdict::identical});
    cut.gaps = {"cut short"};
    needs(cut, &Gates::allow_incomplete);
}

TEST(Verdict, ErrorsAndWrongLaunchesCannotBeAllowed) {
    Report report = report_of({LaunchVerdict::within, LaunchVerdict::error});
    report.gates = {{0}, true, true, true, true};
    EXPECT_EQ(judge(report).verdict, RunVerdict::error);
    report.launches[1].faulted = true;
    EXPECT_EQ(judge(report).verdict, RunVerdict::fail);
    report.launches[0].findings = {{"shared_race"}};
    EXPECT_EQ(judge(report).reason,
              "launch 1 (net::encode, frame 1) fails --check; it is the first of 2 wrong launches");
}

TEST(TextReport, SumsUpALongRunAndStillListsWhatIsWrong) {
    std::vector<LaunchVerdict> verdicts(500, LaunchVerdict::skipped);
    verdicts[400] = LaunchVerdict::different;
    const Report report = report_of(verdicts);
    const std::string brief = text_report(report);
    EXPECT_LT(std::count(brief.begin(), brief.end(), '\n'), 15);
    EXPECT_THAT(brief, HasSubstr("401      1  net::encode  different"));
    EXPECT_THAT(brief, HasSubstr("499 more not listed"));
    EXPECT_THAT(brief, EndsWith("FAIL: launch 401 (net::encode, frame 1) differs from the recording\n"));
    EXPECT_THAT(text_report(report, {.every_launch = true}), HasSubstr("500      1  net::encode  skipped"));
}

TEST(TextReport, WarnsOfWeakReferences) {
    Report report = report_of({LaunchVerdict::identical});
    EXPECT_THAT(text_report(report), HasSubstr("1 launch changed nothing"));
    EXPECT_THAT(text_report(report), Not(HasSubstr("not NVIDIA")));
    report.recording.driver_kind = DriverKind::zluda;
    EXPECT_THAT(text_report(report), HasSubstr("not NVIDIA"));
}

}  // namespace
}  // namespace d4r::compare

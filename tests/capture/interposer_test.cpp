// The ways in which a program finds the driver, and what the interposer leaves alone.
#include <iterator>

#include "formats/driver/driver.h"
#include "tests/capture/captured_run.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

std::string loader() {
    return build_path("tests/programs/loader");
}

std::string interposer() {
    return build_path("lib/d4r/libd4r-capture.so");
}

}  // namespace

TEST_P(Capture, CatchesAProgramThatOpensTheDriverByName) {
    CapturedRun(GetParam(), {loader(), "dlsym", "libcuda.so.1"}).expect_faithful(2);
}

TEST_P(Capture, CatchesCuGetProcAddressAtEveryVersion) {
    // A driver refuses versions later than its own, and the software driver takes any.
    for (const char* version : {"11030", "11040", "12000", GetParam() == "cpu" ? "12090" : "12020", "13030"}) {
        const Words program{loader(), "proc", "libcuda.so.1", version};
        if (GetParam() == "cpu" || run_uncaptured(GetParam(), program).status == 0) {
            SCOPED_TRACE(version);
            CapturedRun(GetParam(), program).expect_faithful(2, {"cpu"});
        }
    }
}

TEST(Interposer, TakesTheDriverThatAProgramOpensByPath) {
    for (const std::string& driver : {driver_library_for("cpu"), zluda_profile()}) {
        const CapturedRun run("system", {loader(), "dlsym", driver});
        run.expect_faithful(2, {"cpu"});
        EXPECT_EQ(run.archive().provenance().driver_path, driver);
    }
}

TEST(Interposer, ANamedDriverStandsInForTheOneThatAProgramOpens) {
    const CapturedRun run(zluda_profile(), {loader(), "dlsym", driver_library_for("cpu")});
    EXPECT_THAT(run.result().output, HasSubstr("parameter queries: 0, error: 1"));
    EXPECT_EQ(run.archive().provenance().driver_kind, DriverKind::zluda);
    EXPECT_EQ(run.archive().launch_count(), 2U);
}

TEST(Interposer, ASecondDriverMakesTheArchiveIncomplete) {
    const CapturedRun run("system", {loader(), "second", driver_library_for("cpu"), zluda_profile()});
    EXPECT_EQ(run.archive().launch_count(), 2U);
    EXPECT_THAT(run.archive().gaps(), testing::ElementsAre(HasSubstr("second driver")));
}

TEST(Interposer, CanBeTheLibraryThatAProgramIsPointedAt) {
    const ScratchFolder folder;
    const Words environment{"D4R_CAPTURE_DRIVER=" + zluda_profile(), "D4R_CAPTURE_OUTPUT=" + folder / "game.d4r"};
    // With nothing to tell one run from the next, an earlier archive is never replaced.
    for (const char* archive : {"game.d4r", "game.2.d4r"}) {
        const ProcessResult result = run_process({loader(), "dlsym", interposer()}, environment);
        EXPECT_EQ(result.status, 0) << result.errors;
        EXPECT_THAT(result.errors, HasSubstr("1 frame, 2 launches"));
        EXPECT_THAT(ArchiveReader(folder / archive).gaps(), testing::IsEmpty());
        EXPECT_EQ(run_process({build_path("bin/d4r-replay"), folder / archive, "--backend", "cpu"}).status, 0);
    }
}

TEST(Interposer, NamesADriverThatDoesNotLoad) {
    const ProcessResult result = run_process({loader(), "dlsym", interposer()}, {"D4R_CAPTURE_DRIVER=" + loader()});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.errors, HasSubstr("cannot load the driver " + loader()));
}

TEST(Interposer, OtherLookupsAnswerAsTheyDoWithoutIt) {
    const ProcessResult plain = run_process({loader(), "others"});
    EXPECT_THAT(plain.output, testing::ContainsRegex("after the library's own puts: [^\n]*/libc.so"));
    EXPECT_EQ(CapturedRun("cpu", {loader(), "others"}).result().output, plain.output);
}

TEST(Interposer, ExportsTheDriversSymbolsAndNeedsOnlyTheCLibrary) {
    std::set<std::string> expected{"InitializeInjectionNvtx2",
                                   "d4r_capture_present",
                                   "d4r_capture_vulkan_at_exit",
                                   "d4r_capture_vulkan_present",
                                   "dlsym",
                                   "_exit",
                                   "_Exit",
                                   "execl",
                                   "execle",
                                   "execlp",
                                   "execv",
                                   "execve",
                                   "execveat",
                                   "execvp",
                                   "execvpe",
                                   "fexecve"};
    for (const EntryPointInfo& entry : entry_points()) {
        expected.insert(entry.symbol);
    }
    std::istringstream listing(
        run_process({"nm", "-D", "--defined-only", "--format=just-symbols", interposer()}).output);
    EXPECT_EQ(std::set(std::istream_iterator<std::string>(listing), {}), expected);

    std::istringstream headers(run_process({"objdump", "-p", interposer()}).output);
    for (std::string word, library; headers >> word;) {
        if (word == "NEEDED" && headers >> library) {
            EXPECT_THAT(library, testing::AnyOf("libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"));
        }
    }
}

}  // namespace d4r::test

// Dumps of recorded and edited PTX, through the command.
#include <cmath>

#include "formats/archive/reader.h"
#include "tests/replay/probe/rig.h"
#include "tests/support/gpu.h"

namespace d4r::test {
namespace {

struct ProbeTarget {
    const char* backend;
    const char* driver;
};

void PrintTo(const ProbeTarget& target, std::ostream* stream) {
    *stream << target.backend << '_' << target.driver;
}

class StageDumps : public ProbeRig, public testing::WithParamInterface<ProbeTarget> {
protected:
    void SetUp() override {
        if (GetParam().driver == std::string("system") && !has_nvidia_gpu()) {
            GTEST_SKIP() << "no GPU";
        }
        ProbeRig::SetUp();
    }

    nlohmann::json on_target(int status, std::vector<std::string> words) {
        words.insert(words.end(), {"--backend", GetParam().backend});
        if (GetParam().backend == std::string("cuda")) {
            words.insert(words.end(), {"--driver", GetParam().driver});
        }
        return replay(status, words);
    }
};

INSTANTIATE_TEST_SUITE_P(Cpu, StageDumps, testing::Values(ProbeTarget{"cpu", "none"}, ProbeTarget{"cuda", "cpu"}));
INSTANTIATE_TEST_SUITE_P(Gpu, StageDumps, testing::Values(ProbeTarget{"cuda", "system"}));

TEST_P(StageDumps, HoldWhatEachThreadHadAtEachExecution) {
    const std::string callee = std::to_string(line_with(probe_kernels(), "add.u32 %t2"));
    const nlohmann::json probes =
        on_target(0, {"--launch", "1", "--blocks", "2,1", "-o", folder / "out.d4r", "--probe",
                      "all=after the last add:%r7", "--probe", "second=after the last add:%r7:2", "--probe",
                      "last=after the last add:%r7:last", "--probe", "callee=" + callee + "::2-", "--probe",
                      "widths=end:%p1,%rs1,%r10,%rd4", "--probe", "fused=after add.f32 1:%f3,%f4"});
    EXPECT_EQ(probes["changed_result"], false);
    EXPECT_EQ(probes["stages"][0]["name"], "fused");

    using Values = std::map<std::uint32_t, std::vector<std::uint32_t>>;
    std::map<std::string, StageDump> dumps;
    for (const StageDump& dump : ArchiveReader(folder / "out.d4r").stage_dumps(1)) {
        dumps[dump.name] = dump;
    }
    const auto of_thread = [&](const std::string& name, std::uint32_t thread) {
        Values values;
        const std::uint32_t width = dumps.at(name).words_per_thread();
        for (const StageSample& sample : dumps.at(name).samples) {
            EXPECT_EQ(sample.block, (Dimensions{2, 1, 0}));
            if (const auto found = std::ranges::find(sample.threads, thread); found != sample.threads.end()) {
                const auto first = sample.words.begin() + (found - sample.threads.begin()) * width;
                values[sample.execution] = {first, first + width};
            }
        }
        return values;
    };
    EXPECT_EQ(of_thread("all", 38), (Values{{1, {122}}, {2, {246}}, {3, {372}}}));
    EXPECT_EQ(of_thread("all", 3), (Values{{1, {122}}}));
    EXPECT_EQ(of_thread("second", 38), (Values{{2, {246}}}));
    EXPECT_EQ(of_thread("second", 3), Values());
    EXPECT_EQ(of_thread("last", 38), (Values{{3, {372}}}));
    EXPECT_EQ(of_thread("last", 4), (Values{{2, {246}}}));
    EXPECT_EQ(of_thread("callee", 38), (Values{{2, {4}}, {3, {6}}}));
    EXPECT_EQ(of_thread("widths", 3), (Values{{1, {0, 0x4200, 0x3c004200, 0x80000003, 1}}}));
    EXPECT_THAT(dumps["widths"].registers,
                ElementsAre(StageRegister{"%p1", ValueType::pred}, StageRegister{"%rs1", ValueType::f16},
                            StageRegister{"%r10", ValueType::f16x2}, StageRegister{"%rd4", ValueType::u64}));

    // The product is probed, and yet the sum is that of the unrounded product.
    const float factor = 1 + 0x1p-13F;
    const auto rounded = static_cast<float>(double{factor} * factor);
    const float sum = std::fma(factor, factor, -1.0F);
    ASSERT_NE(sum, rounded - 1);
    EXPECT_EQ(of_thread("fused", 1),
              (Values{{1, {std::bit_cast<std::uint32_t>(rounded), std::bit_cast<std::uint32_t>(sum)}}}));
}

TEST_P(StageDumps, EveryStageOfTheExampleIsThatOfTheCpu) {
    if (GetParam().backend == std::string("cpu")) {
        GTEST_SKIP() << "it is the reference";
    }
    for (const char* name : {"example", "triton"}) {
        archive = source_path(text("tests/hardware/recordings/{}.d4r", name));
        on_target(0, {"--frames", "1", "--reference", "cpu", "--auto-stages", "--blocks",
                      GetParam().driver == std::string("system") ? "all" : "0-1,0-1"});
        std::size_t identical = 0;
        for (const nlohmann::json& launch : report["launches"]) {
            EXPECT_EQ(launch["probes"]["changed_result"], false) << launch["kernel"];
            for (const nlohmann::json& stage : launch["probes"]["stages"]) {
                EXPECT_EQ(stage["verdict"], "identical") << launch["kernel"] << stage;
                ++identical;
            }
        }
        EXPECT_GE(identical, 20U);
    }
}

TEST_F(ProbeRig, FragmentsOfAProductAreMatricesThatMultiply) {
    archive = source_path("tests/hardware/recordings/example.d4r");
    const std::string out = folder / "out.d4r";
    // The operands are A's four registers, B's two and then C's.
    replay(0, {"--backend", "cpu", "--frames", "1", "--kernel", "encoder0", "--blocks", "1,1", "-o", out, "--probe",
               "in=before mma 1", "--probe", "d=after mma 1"});
    const std::uint64_t launch = report["launches"][0]["index"];
    const std::vector<StageDump> dumps = ArchiveReader(out).stage_dumps(launch);
    const std::vector<StageRegister>& operands = dumps.at(0).registers;
    const auto names = [&](std::size_t first, std::size_t count) {
        std::string list;
        for (const StageRegister& each : std::span(operands).subspan(first, count)) {
            list += each.name + ",";
        }
        return list;
    };
    replay(0, {"--backend", "cpu", "--launch", std::to_string(launch), "--blocks", "1,1", "-o", out, "--probe",
               "a=before mma 1:" + names(0, 4), "--probe", "b=before mma 1:" + names(4, 2), "--probe",
               "c=before mma 1:" + names(6, operands.size() - 6), "--probe", "d=after mma 1"});
    std::map<std::string, StageMatrix> matrices;
    for (const StageDump& dump : ArchiveReader(out).stage_dumps(launch)) {
        matrices[dump.name] = matrix_of(dump, dump.samples.at(0));
    }
    const auto at = [&](const char* name, std::uint32_t row, std::uint32_t column) {
        const StageMatrix& matrix = matrices.at(name);
        return layout_of(matrix.type).number(matrix.elements.at(row * matrix.columns + column).value().bits);
    };
    double largest = 0;
    for (std::uint32_t place = 0; place < 128; ++place) {
        double product = 0;
        for (std::uint32_t k = 0; k < matrices["a"].columns; ++k) {
            product += at("a", place / 8, k) * at("b", k, place % 8);
        }
        largest = std::max(largest, std::abs(product));
        const double sum = product + at("c", place / 8, place % 8);
        EXPECT_NEAR(at("d", place / 8, place % 8), sum, 0.002 + std::abs(sum) / 500) << place;
    }
    EXPECT_GT(largest, 0.2);
}

TEST_F(ProbeRig, AnEditedCopyDiffersFirstWhereItRunsFirst) {
    // In its second round the loop goes wrong at its end, and in its third at its start.
    const std::string edited =
        with_replaced(probe_kernels(), "add.u32 %r7, %r7, %r8;", "min.u32 %r8, %r8, 3;\nadd.u32 %r7, %r7, %r8;");
    const nlohmann::json probes =
        replay(1, {"--backend", "cpu", "--launch", "1", "--engine", engine("walk", "walk.ptx", edited), "--probe",
                   "top=$again:%r7", "--probe", "bottom=after the last add:%r7"});
    EXPECT_EQ(probes["first_different"], "bottom");
    EXPECT_EQ(probes["stages"][0]["verdict"], "different");
    const nlohmann::json first = probes["stages"][1]["mismatches"][0];
    EXPECT_EQ(first["execution"], 2);
    EXPECT_EQ(first["thread"], 1);
    EXPECT_EQ(first["expected"]["value"], "6");
    EXPECT_EQ(first["actual"]["value"], "5");
}

TEST_F(ProbeRig, ALineIsFoundWhereAnEditedCopyHasMovedIt) {
    const std::string edited = with_replaced(probe_kernels(), ".func", "// One more line.\n.func");
    const auto line_of = [](const std::string& part) { return std::to_string(line_with(probe_kernels(), part)); };
    const nlohmann::json probes =
        replay(0, {"--backend", "cpu", "--launch", "1", "--engine", engine("walk", "walk.ptx", edited), "--probe",
                   line_of("add.u32 %r7, %r7, %r8"), "--probe", "before " + line_of("add.u32 %t2")});
    ASSERT_EQ(probes["stages"].size(), 2U);
    EXPECT_EQ(probes["stages"][0]["verdict"], "identical");
    EXPECT_EQ(probes["stages"][1]["verdict"], "identical");
}

TEST_F(ProbeRig, AStageThatDiffersFailsALaunchWhoseOutputDoesNot) {
    const std::string edited = with_replaced(probe_kernels(), "%rs1, %f1", "%rs1, %f2");
    replay(1, {"--backend", "cpu", "--launch", "1", "--engine", engine("walk", "walk.ptx", edited), "--probe",
               "half=end:%rs1"});
    EXPECT_EQ(report["launches"][0]["verdict"], "identical");
    EXPECT_THAT(report["reason"].get<std::string>(), HasSubstr("at stage half"));
}

TEST_F(ProbeRig, SaysSoIfTheProbedRunLeavesOtherBytes) {
    // This kernel stores the address of a variable, and the probed module has its own.
    const std::string edited = with_replaced(with_replaced(probe_kernels(), ".func", ".global .b32 marker;\n.func"),
                                             "st.global.u32 [%rd2+4], %r7;",
                                             "st.global.u32 [%rd2+4], %r7;\n"
                                             "mov.u64 %rd3, marker;\nst.global.u64 [%rd1+4096], %rd3;");
    const nlohmann::json probes = replay(
        1, {"--backend", "cpu", "--launch", "1", "--engine", engine("walk", "walk.ptx", edited), "--probe", "end:%r7"});
    EXPECT_EQ(probes["changed_result"], true);
    EXPECT_THAT(probes["notes"][0].get<std::string>(), HasSubstr("leaves other bytes"));
}

TEST_F(ProbeRig, DumpsAreKeptExportedAndComparedLater) {
    const std::string saved = folder / "saved.d4r";
    replay(0, {"--backend", "cpu", "--auto-stages", "-o", saved, "--save-stages", folder / "stages.json"});
    EXPECT_EQ(run_process({build_path("bin/d4r-archive"), "verify", saved}).status, 0);
    ASSERT_EQ(run_process({build_path("bin/d4r-archive"), "extract", saved, "--stages", "-o", folder / "x"}).status, 0);
    EXPECT_EQ(item_of<float>(folder / "x/stages/launch-000002-phase1.matrix.npy", {0, 9, 14}), 9 * 16 + 14);
    EXPECT_EQ(item_of<std::uint32_t>(folder / "x/stages/launch-000001-store2.npy", {5, 38, 0}), 372U);
    EXPECT_EQ(item_of<double>(folder / "x/stages/launch-000001-store2.values.npy", {5, 38, 0}), 372);

    const std::vector<std::string> again = {"--backend",   "cpu", "--stages", folder / "stages.json",
                                            "--reference", saved};
    EXPECT_EQ(replay(0, again)["stages"][0]["verdict"], "identical");
    std::vector<std::string> unfused = again;
    unfused.insert(unfused.end(), {"--numerics", "ieee"});
    const nlohmann::json probes = replay(1, unfused);
    EXPECT_EQ(probes["first_different"], "store1");
    EXPECT_EQ(probes["changed_result"], false);
}

TEST_F(ProbeRig, WhatCannotBeDumpedIsAnError) {
    const std::string other = put("other.json", R"({"kernel": "none", "stages": [{"name": "a", "at": "end"}]})");
    const std::vector<std::pair<std::vector<std::string>, const char*>> cases = {
        {{"--probe", "after mma 1"}, "walk has no mma"},
        {{"--probe", "end:%r99"}, "no register named %r99"},
        {{"--probe", "end:%r1 as f16"}, "cannot be read as f16"},
        {{"--probe", "end:%r1", "--blocks", "7"}, "within its grid"},
        {{"--probe", "$again:%r1:9"}, "no stage was dumped"},
        {{"--probe", "end:%r1", "--reference", archive}, "has none of these stages"},
        {{"--probe", "end:%r1", "--slots", "default"}, "no pointer to a buffer at byte 48"},
        {{"--stages", other}, "no stage was dumped"},
        {{"--stages", other, "--save-stages", other}, "it exists"},
        {{"--blocks", "1"}, "need --probe"}};
    for (auto [words, message] : cases) {
        words.insert(words.end(), {"--backend", "cpu", "--launch", "1"});
        replay(2, words);
        EXPECT_THAT(errors, HasSubstr(message));
    }
}

TEST_F(ProbeRig, SlotsAreProducedAtD4rsAddresses) {
    std::string registers = "%r1, %r7";
    for (int count = 2; count < 48; ++count) {
        registers += ", %r1";
    }
    replay(0, {"--backend", "cpu", "--launch", "1", "--probe", "s=end:" + registers, "--slots", "argument=0,base=4096",
               "--export-stages", folder / "x"});
    // Register 1 of 48, in lane 3 of block 2.
    EXPECT_EQ(read_at<std::uint32_t>(read_file(folder / "x/launch-000001-s.slots.bin"), 16964), 22U);
}

TEST_F(ProbeRig, ADebugBuildsSlotsAreComparedWithTheReference) {
    const auto debug_build = [&](const char* values) {
        return engine(
            "walk", "walk.ptx",
            with_replaced(probe_kernels(), "st.global.f32",
                          text("mad.lo.u32 %r11, %r3, 3, %r2;\nmad.wide.u32 %rd3, %r11, 512, %rd1;\n"
                               "mad.wide.u32 %rd3, %r1, 8, %rd3;\nst.global.v2.u32 [%rd3+8192], {{{}}};\nst.global.f32",
                               values)));
    };
    const std::string slots = "argument=0,base=8192,size=512,row=0,threads=40";
    const auto with = [&](const std::string& layout, std::vector<std::string> words) {
        words.insert(words.end(), {"--backend", "cpu", "--launch", "1", "--probe", "s=after the last add:%r6,%r7",
                                   "--slots", layout});
        return words;
    };
    const std::string saved = folder / "debug.d4r";
    EXPECT_EQ(replay(0, with(slots, {"--engine", debug_build("%r6, %r7"), "--export-stages",
                                     folder / "x"}))["stages"][0]["values"],
              480);
    EXPECT_THAT(replay(1, with(slots, {"--engine", debug_build("%r7, %r6"), "-o", saved}))["stages"][0]["misplaced"]
                    .get<std::string>(),
                HasSubstr("%r6 has those of %r7"));
    EXPECT_EQ(replay(1, with(slots + ",from=" + saved, {}))["first_different"], "s");
    const std::string raw = folder / "x/launch-000001-s-reference.slots.bin";
    EXPECT_EQ(replay(0, with(slots + ",from=" + raw, {}))["stages"][0]["verdict"], "identical");
    EXPECT_EQ(replay(1, with(slots + ",from=recording", {}))["stages"][0]["mismatches"][0]["actual"]["value"], "0");
}

}  // namespace
}  // namespace d4r::test

// Two archives: pairing, blame, and what must not pass.
#include "compare/sources/comparison.h"

#include <gmock/gmock.h>

#include <random>

#include "formats/files.h"
#include "formats/missing_states.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::compare {
namespace {

using test::Recording;
using testing::HasSubstr;

Bytes noise(std::size_t size, unsigned seed) {
    std::mt19937 random(seed);
    Bytes bytes(size);
    std::generate(bytes.begin(), bytes.end(), [&random] { return static_cast<std::byte>(random()); });
    return bytes;
}

class TwoArchives : public testing::Test {
protected:
    // Calls `write` for the reference, and then for the other side.
    void record(const std::function<void(Recording&, bool is_other)>& write) const {
        for (const bool is_other : {false, true}) {
            Recording recording(folder / (is_other ? "b.d4r" : "a.d4r"), "");
            write(recording, is_other);
            recording.writer.finish();
        }
    }

    // "fail: identical different"
    std::string verdicts() {
        report = compare_sources(*open_source(folder / "a.d4r"), *open_source(folder / "b.d4r"), options);
        std::string words = text("{}:", name_of(judge(report).verdict));
        for (const LaunchResult& launch : report.launches) {
            words += text(" {}", name_of(launch.verdict));
        }
        return words;
    }

    test::ScratchFolder folder;
    ComparisonOptions options;
    Report report;
};

TEST_F(TwoArchives, PairByFrameKernelAndOccurrenceWhateverTheIds) {
    record([](Recording& recording, bool is_other) {
        if (is_other) {
            recording.launch("extra", {{recording.buffer(Bytes(4)), noise(4, 9)}});
        }
        const ResourceId target = recording.buffer(Bytes(8));
        recording.launch("step", {{target, noise(8, 1)}});
        recording.launch("step", {{target, noise(8, 2)}});
    });
    EXPECT_EQ(verdicts(), "fail: identical identical");
    EXPECT_THAT(judge(report).reason, HasSubstr("launch 1 (extra, frame 1) is only in "));
    EXPECT_EQ(report.launches[1].other_index, 3);
    options.gates.allow_unpaired = true;
    EXPECT_EQ(verdicts(), "pass: identical identical");
}

TEST_F(TwoArchives, ARecordingOfSomeLaunchesPairsByTheirNumbers) {
    record([](Recording& recording, bool is_other) {
        const ResourceId target = recording.buffer(Bytes(8));
        for (unsigned step = 1; step <= 3; ++step) {
            if (const Launch launch = recording.next("step", {{target, noise(8, step)}}); !is_other || step == 2) {
                recording.writer.write(launch);
            }
        }
    });
    options.selection.launches = {"2", ""};
    EXPECT_EQ(verdicts(), "pass: identical");
}

TEST_F(TwoArchives, BlameTheLaunchThatWroteAndAnInputThatWasReplaced) {
    record([](Recording& recording, bool is_other) {
        const ResourceId first = recording.buffer(Bytes(8));
        const ResourceId second = recording.buffer(Bytes(8));
        recording.launch("write", {{first, noise(8, is_other ? 1 : 2)}});
        recording.launch("read", {{second, noise(8, 3)}, {first}});
        recording.overwrite(first, noise(8, is_other ? 4 : 5));
        recording.launch("read", {{second, noise(8, 6)}, {first}});
    });
    EXPECT_EQ(verdicts(), "fail: different identical different");
}

TEST_F(TwoArchives, OtherSizesAndOtherOutputsFailUnderAnyGate) {
    record([](Recording& recording, bool is_other) {
        const std::size_t size = is_other ? 12 : 8;
        recording.launch("sized", {{recording.buffer(Bytes(size)), noise(size, 1)}});
        std::vector<Recording::Effect> effects = {{recording.buffer(Bytes(8)), noise(8, 2)},
                                                  {recording.buffer(Bytes(8)), noise(8, 3)}};
        effects.resize(is_other ? 1 : 2);
        recording.launch("fewer", effects);
    });
    options.gates.max_differing_share = 1;
    EXPECT_EQ(verdicts(), "fail: different different");
}

TEST_F(TwoArchives, DamageUnderAnEqualIdIsAnError) {
    const Bytes result = noise(5000, 1);
    record([&](Recording& recording, bool) { recording.launch("fill", {{recording.buffer(Bytes(5000)), result}}); });
    EXPECT_EQ(verdicts(), "pass: identical");
    Bytes file = read_file(folder / "b.d4r");
    file.at(file.size() / 2) ^= std::byte{1};
    write_file(folder / "b.d4r", file);
    EXPECT_EQ(verdicts(), "error: error");
    EXPECT_THAT(report.launches[0].message, HasSubstr("b.d4r"));
}

TEST_F(TwoArchives, MissingResultsAndDigestsNeverPass) {
    record([](Recording& recording, bool) {
        const ResourceId target = recording.buffer(Bytes(8));
        Launch dumped = recording.next("after_only", {{target, noise(8, 1)}});
        dumped.flaws = {missing_state_flaw(target, StateMoment::before, ""), missing_input_flaw("its code")};
        recording.writer.write(dumped);
        dumped = recording.next("before_only", {{target}});
        dumped.resources[0].after = missing_content(8);
        dumped.flaws = {missing_state_flaw(target, StateMoment::after, "")};
        recording.writer.write(dumped);
        Launch lean = recording.next("lean", {{target, noise(8, 2)}});
        lean.lean = {.full_state = lean.index};
        recording.writer.write(lean);
    });
    EXPECT_EQ(verdicts(), "error: identical skipped error");
    options.gates.allow_flawed = true;
    EXPECT_EQ(verdicts(), "error: identical skipped error");
}

TEST_F(TwoArchives, GatesTypesAndMasksHoldForTheirKernelsOnly) {
    record([](Recording& recording, bool is_other) {
        for (const char* kernel : {"net::encode", "decode"}) {
            const std::vector<std::uint16_t> values = {7, static_cast<std::uint16_t>(is_other ? 0x3c02 : 0x3c00)};
            recording.launch(kernel,
                             {{recording.buffer(Bytes(4))}, {recording.buffer(Bytes(4)), test::bytes_from(values)}});
        }
    });
    options.gates.max_ulps = 2;
    EXPECT_EQ(verdicts(), "fail: different different");
    options.gates.rules = {parse_type("net::encode:F16,argument=8")};
    EXPECT_EQ(verdicts(), "fail: within different");
    options.gates.by_kernel = {parse_gate("code:max_ulps=9"), parse_gate("encode:exact")};
    options.gates.rules.push_back(parse_ignore("decode:bytes=0x2-"));
    EXPECT_EQ(verdicts(), "fail: different identical");
    options.gates.rules = {parse_ignore("argument=8")};
    EXPECT_EQ(verdicts(), "error: error error");
}

TEST(GivenOptions, AreRefusedUnlessEveryWordIsUnderstood) {
    for (const char* gate : {"encode", "min-psnr=50", "encode:", "encode:min-psnr", "encode:min-psnr=nan", "(:exact",
                             "encode:min-ssim=2", "encode:exact,max-ulps=1", "encode:max-ulps=1.5"}) {
        EXPECT_THROW(parse_gate(gate), Error) << gate;
    }
    for (const char* mask : {"", "encode:", "encode", "channels=x", "rectangle=4x4", "rectangle=0x4+0+0", "bytes=9-1",
                             "bytes=", "bytes=1,bytes=2", "channels=a,bytes=1", "argument=-1"}) {
        EXPECT_THROW(parse_ignore(mask), Error) << mask;
    }
    for (const char* type : {"half", "f16,f32", "bytes=0-1", "f32,bytes=2-"}) {
        EXPECT_THROW(parse_type(type), Error) << type;
    }
}

TEST(Ranges, AreTheSameHoweverTheBytesAreCutIntoParts) {
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
        const Bytes expected(4001);
        Bytes actual = expected;
        for (int count = 0; count < round; ++count) {
            actual[random() % actual.size()] = std::byte{1};
        }
        std::vector<ByteRange> ranges;
        for (std::uint64_t at = 0; at < actual.size(); ++at) {
            if (actual[at] != expected[at] && !ranges.empty() && at - ranges.back().end() < Difference::range_gap) {
                ranges.back().size = at + 1 - ranges.back().offset;
            } else if (actual[at] != expected[at]) {
                ranges.push_back({at, 1});
            }
        }
        const std::size_t cut = random() % actual.size();
        Difference sum = compare_bytes(0, {}, ByteView(expected).first(cut), ByteView(actual).first(cut));
        sum += compare_bytes(cut, {}, ByteView(expected).subspan(cut), ByteView(actual).subspan(cut));
        EXPECT_EQ(sum.range_count, ranges.size());
        ranges.resize(std::min(ranges.size(), Difference::most_ranges));
        EXPECT_TRUE(sum.ranges == ranges) << round;
    }
}

}  // namespace
}  // namespace d4r::compare

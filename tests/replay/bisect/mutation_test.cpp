// Plants single faults, each among 20 harmless edits, and counts how often --bisect names the very line.
//
// D4R_MUTATION_SEED and D4R_MUTATION_FAULTS (for each kernel) draw others, or more. D4R_MUTATION_KEEP names a
// folder for the copies in which the fault was missed.
#include <gtest/gtest.h>

#include <cstdlib>

#include "formats/files.h"
#include "formats/module/image.h"
#include "formats/module/outline.h"
#include "tests/replay/bisect/mutator.h"
#include "tests/replay/bisect/rig.h"

namespace d4r::test {
namespace {

constexpr unsigned edits_beside_fault = 20;
// These kernels take milliseconds.
constexpr std::chrono::seconds time_for_endless_loop{2};

unsigned setting(const char* name, unsigned usual) {
    const char* const value = std::getenv(name);
    return value == nullptr ? usual : static_cast<unsigned>(std::stoul(value));
}

class Campaign {
public:
    // Goes on until that many faults have changed the output.
    void plant(const std::string& archive, std::uint64_t launch, const std::string& ptx, const std::string& kernel,
               unsigned faults) {
        faults = setting("D4R_MUTATION_FAULTS", faults);
        Mutator mutator(ptx, kernel, setting("D4R_MUTATION_SEED", 1) * 1000 + ++kernels_);
        for (unsigned effective = 0, tried = 0; effective < faults && tried < 5 * faults; ++tried) {
            const Mutant mutant = mutator.next(edits_beside_fault);
            const compare::LaunchResult result = bisect_copy(archive, launch, mutant.faulty, time_for_endless_loop);
            ++planted_;
            if (result.verdict == compare::LaunchVerdict::identical) {
                continue;
            }
            ASSERT_TRUE(result.divergence) << kernel << ": " << mutant.description << ": " << result.message;
            ++effective;
            ++effective_[mutant.kind];
            if (result.divergence->instruction.line != mutant.line) {
                note_miss(kernel, mutant, *result.divergence);
                EXPECT_EQ(bisect_copy(archive, launch, mutant.harmless, time_for_endless_loop).verdict,
                          compare::LaunchVerdict::identical)
                    << "the other edits were not harmless";
            }
        }
    }

    void judge(unsigned fewest) const {
        unsigned effective = 0;
        std::string kinds;
        for (const auto& [kind, count] : effective_) {
            effective += count;
            kinds += text(" {} {},", count, kind);
        }
        std::puts(text("{} faults in {} kernels; {} change the output:{} and {} of those were missed", planted_,
                       kernels_, effective, kinds, misses_)
                      .c_str());
        EXPECT_GE(effective, fewest);
        EXPECT_LE(100 * misses_, effective);
    }

private:
    void note_miss(const std::string& kernel, const Mutant& mutant, const compare::FirstDivergence& found) {
        ++misses_;
        std::puts(text("missed in {}: line {}: {}\n  named line {} ({}): {} | {} {}", kernel, mutant.line,
                       mutant.description, found.instruction.line, name_of(found.cause), found.instruction.text,
                       found.edited.text, found.notes.empty() ? "" : found.notes.front())
                      .c_str());
        if (const char* const folder = std::getenv("D4R_MUTATION_KEEP")) {
            write_file(std::filesystem::path(folder) / text("{}_{}.ptx", kernel, mutant.line), bytes_of(mutant.faulty));
        }
    }

    unsigned kernels_ = 0;
    unsigned planted_ = 0;
    unsigned misses_ = 0;
    std::map<std::string, unsigned> effective_;
};

}  // namespace

TEST(Mutations, TheLineIsNamedInTheExampleAsAnH100RecordedIt) {
    const std::string path = source_path("tests/hardware/recordings/example.d4r");
    const ArchiveReader archive(path);
    Campaign campaign;
    for (const LaunchEntry& entry : archive.launches({.frames = {"2", "--frames"}})) {
        const Launch launch = archive.launch(entry);
        const std::optional<std::string> ptx = ptx_for(archive.read(archive.module(launch.module).image), 90);
        campaign.plant(path, launch.index, ptx.value(), launch.kernel, 8);
    }
    campaign.judge(100);
}

TEST(Mutations, TheLineIsNamedInOtherProducersPtx) {
    std::set<std::filesystem::path> paths;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/ptx/corpus"))) {
        // No producer writes as spellings.ptx does, and the mutator cannot read it.
        const std::string name = entry.path().filename();
        if (name.ends_with(".ptx") && !name.starts_with("refused_") && name != "spellings.ptx") {
            paths.insert(entry.path());
        }
    }
    Campaign campaign;
    for (const std::filesystem::path& path : paths) {
        const std::string ptx(characters_of(read_file(path)));
        for (const auto& [kernel, parameters] : outline_ptx(ptx).kernels) {
            const ScratchFolder folder;
            record_kernel(folder / "run.d4r", ptx, kernel,
                          {.grid = {4}, .block = {128}, .dynamic_shared_bytes = 16384});
            campaign.plant(folder / "run.d4r", 1, ptx, kernel, 5);
        }
    }
    campaign.judge(100);
}

}  // namespace d4r::test

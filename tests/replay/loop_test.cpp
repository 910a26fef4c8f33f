// The replay loop, over a back end whose kernels are a few lines of C++ each.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "formats/files.h"
#include "replay/replay.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::replay {
namespace {

using testing::HasSubstr;

// In memory that the test shares with the back end's processes.
struct Tally {
    unsigned starts;
    unsigned loads;
    unsigned uploaded_chunks;
    std::size_t most_resident;
    DriverKind driver;
    unsigned unsteady_runs;
};

constexpr std::uint64_t loaded_function = 0xf00d;
constexpr std::uint64_t global_shift = 0x100;

// "increment" adds one to the first byte of its first resource. The other kernels go wrong as their names say.
class ScriptedBackend : public Backend {
public:
    explicit ScriptedBackend(Tally& tally) : tally_(tally) { ++tally_.starts; }

    Capabilities capabilities() const override { return {.device = "a script", .driver = tally_.driver}; }
    void load_module(const ModuleCode& /*code*/) override { ++tally_.loads; }
    void unload_module(ModuleId /*module*/) override {}

    DeviceAddress create_resource(const Resource& resource) override {
        for (const auto& [id, other] : held_) {
            if (other.address == resource.address) {
                fail("two resources at one address");
            }
        }
        Held& held = held_[resource.id] = {resource.address, Bytes(resource.size), Bytes(resource.size)};
        tally_.most_resident = std::max(tally_.most_resident, held_.size());
        if (resource.kind != ResourceKind::module_global) {
            return resource.address;
        }
        write_at(held.bytes, 0, loaded_function);
        return resource.address + global_shift;
    }
    void destroy_resource(ResourceId resource) override { held_.erase(resource); }

    void upload(ResourceId resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) override {
        Held& held = held_.at(resource);
        for (const std::uint64_t index : chunks) {
            fill(std::array{ChunkSlot{index, chunk_of(MutableByteView(held.bytes), index)}});
            ++tally_.uploaded_chunks;
        }
        held.known = held.bytes;
    }

    void download_changes(ResourceId resource, const ChunkTaker& take) override {
        Held& held = held_.at(resource);
        for (std::uint64_t index = 0; index < chunk_count(held.bytes.size()); ++index) {
            const ByteView now = chunk_of(ByteView(held.bytes), index);
            if (characters_of(now) != characters_of(chunk_of(ByteView(held.known), index))) {
                take(std::array{ChunkView{index, now}});
            }
        }
        held.known = held.bytes;
    }

    void read(ResourceId resource, std::uint64_t offset, MutableByteView bytes) override {
        std::memcpy(bytes.data(), &held_.at(resource).bytes.at(offset), bytes.size());
    }

    void prepare(const Plan& plan) override {
        if (plan.dispatches[0].kernel == "refused") {
            throw Refusal("line 7: wgmma is not supported");
        }
    }

    PlanOutcome run(const Plan& plan) override {
        const std::string& kernel = plan.dispatches[0].kernel;
        Bytes& bytes = held_.at(plan.resources[0]).bytes;
        if (kernel == "copy_words") {
            bytes = held_.at(plan.resources[1]).bytes;
        } else if (kernel != "idle") {
            bytes[0] = static_cast<std::byte>(raw(bytes[0]) + 1);
        }
        if (kernel.starts_with("unsteady")) {
            bytes[1] = static_cast<std::byte>(1 + ++tally_.unsteady_runs / 3);
        }
        if (kernel.ends_with("scribble")) {
            held_.at(plan.resources.back()).bytes.back() = std::byte{0xee};
        } else if (kernel == "fault" || kernel == "poison") {
            throw LaunchFault("a wild address", kernel == "poison");
        } else if (kernel == "crash") {
            std::raise(SIGKILL);
        } else if (kernel == "hang") {
            pause();
        }
        return {};
    }

private:
    struct Held {
        DeviceAddress address{};
        Bytes bytes;
        Bytes known;
    };

    Tally& tally_;
    std::map<ResourceId, Held> held_;
};

class ReplayLoop : public testing::Test {
protected:
    ReplayLoop() {
        options.archive = path;
        options.backends = {
            {"scripted", [this](const BackendOptions&) { return std::make_unique<ScriptedBackend>(tally); }}};
    }
    ~ReplayLoop() override { munmap(&tally, sizeof tally); }

    // The counter's state after one more increment.
    Bytes incremented() {
        counter_bytes[0] = static_cast<std::byte>(raw(counter_bytes[0]) + 1);
        return counter_bytes;
    }

    void record(const std::vector<std::string>& kernels) {
        for (const std::string& kernel : kernels) {
            recording.launch(kernel, {{counter, incremented()}});
        }
    }

    std::string verdicts() {
        report = replay(options);
        std::string words = report.failure;
        for (const compare::LaunchResult& launch : report.launches) {
            words.append(words.empty() ? "" : " ").append(name_of(launch.verdict));
        }
        return words;
    }

    Tally& tally =
        *static_cast<Tally*>(mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    test::ScratchFolder folder;
    std::string path = folder / "run.d4r";
    test::Recording recording{path,
                              ".version 8.0\n.target sm_89\n.address_size 64\n.func f() { ret; }\n"
                              ".global .u64 table[4] = {f, generic(table), generic(table), f};"};
    Bytes counter_bytes = Bytes(3 * chunk_bytes + 10);
    ResourceId counter = recording.buffer(counter_bytes);
    ReplayOptions options;
    compare::Report report;
};

TEST_F(ReplayLoop, UploadsOnlyChunksThatTheDeviceLacks) {
    record({"increment", "increment"});
    counter_bytes[chunk_bytes] = std::byte{9};
    recording.overwrite(counter, counter_bytes);
    record({"increment"});
    EXPECT_EQ(verdicts(), "identical identical identical");
    EXPECT_EQ(tally.uploaded_chunks, 1);
    EXPECT_EQ(tally.loads, 1);
}

TEST_F(ReplayLoop, ALaunchThatTheGpuDoesNotRepeatIsSkippedAndNeverPasses) {
    record({"increment", "unsteady"});
    EXPECT_EQ(verdicts(), "identical different") << "on other hardware, varying may be the fault";
    tally.driver = DriverKind::nvidia;
    EXPECT_EQ(verdicts(), "identical skipped");
    EXPECT_THAT(report.launches[1].message, HasSubstr("varies from run to run"));
    EXPECT_EQ(compare::judge(report).verdict, compare::RunVerdict::error);
}

TEST_F(ReplayLoop, VaryingExcusesNoDifferenceThatIsSteady) {
    const ResourceId other = recording.buffer(Bytes(4));
    record({"idle"});
    recording.launch("unsteady_scribble", {{counter, incremented()}, {other}});
    tally.driver = DriverKind::nvidia;
    EXPECT_EQ(verdicts(), "different different");
}

TEST_F(ReplayLoop, StartsEachLaunchFromItsRecordedState) {
    record({"increment", "idle", "increment", "scribble", "increment"});
    EXPECT_EQ(verdicts(), "identical different identical different identical");
    const compare::Difference missed = report.launches[1].resources[0].difference.value();
    EXPECT_EQ(missed.missed_bytes, 1);
    EXPECT_EQ(missed.first_expected, 2);
    const compare::Difference stray = report.launches[3].resources[0].difference.value();
    EXPECT_EQ(stray.first_offset, counter_bytes.size() - 1);
    EXPECT_EQ(stray.stray_bytes, 1);
    EXPECT_EQ(stray.written_bytes, 2);
    options.selection.launches = {"5", ""};
    EXPECT_EQ(verdicts(), "identical");
}

TEST_F(ReplayLoop, AWriteToAnInputIsADifference) {
    const ResourceId weights = recording.buffer(Bytes(8, std::byte{1}));
    recording.launch("scribble", {{counter, incremented()}, {weights}});
    EXPECT_EQ(verdicts(), "different");
    EXPECT_FALSE(report.launches[0].resources[0].difference);
    EXPECT_EQ(report.launches[0].resources[1].difference.value().first_offset, 7);
}

TEST_F(ReplayLoop, GoesOnAfterRefusalsFaultsCrashesAndHangs) {
    record({"refused", "fault", "increment", "poison", "increment", "crash", "increment", "hang", "increment"});
    options.timeout = std::chrono::milliseconds(500);
    EXPECT_EQ(verdicts(), "skipped error identical error identical error identical error identical");
    EXPECT_EQ(tally.starts, 4);
    EXPECT_THAT(report.launches[0].message, HasSubstr("line 7"));
    EXPECT_THAT(report.launches[5].message, HasSubstr("signal 9"));
    EXPECT_THAT(report.launches[7].message, HasSubstr("--timeout"));
    EXPECT_TRUE(report.launches[5].faulted && report.launches[7].faulted);
    EXPECT_THAT(judge(report).reason, HasSubstr("launch 2 (fault, frame 1) did not run to its end"));
}

TEST_F(ReplayLoop, GivesEveryLaunchAVerdictWhenTheDeviceIsLost) {
    record({"poison", "increment", "increment"});
    options.backends[0].make = [this](const BackendOptions&) {
        if (tally.starts != 0) {
            fail("no device");
        }
        return std::make_unique<ScriptedBackend>(tally);
    };
    EXPECT_EQ(verdicts(), "error error error");
    EXPECT_THAT(report.launches[2].message, HasSubstr("did not start again: no device"));
}

TEST_F(ReplayLoop, TakesTheFirstBackendThatStarts) {
    record({"increment"});
    const auto absent = [](const BackendOptions&) -> std::unique_ptr<Backend> { fail("no driver"); };
    options.backends.insert(options.backends.begin(), {"gpu", absent});
    std::string announced;
    options.announce = [&announced](const std::string& line) { announced = line; };
    EXPECT_EQ(verdicts(), "identical");
    EXPECT_EQ(announced, "using the scripted back end (gpu is not available: no driver)");
    options.check = true;
    EXPECT_THAT(verdicts(), HasSubstr("has no --check"));
}

TEST_F(ReplayLoop, StartsAfreshForABackendWhoseAddressesAreTaken) {
    record({"increment"});
    options.backends[0].make = [this](const BackendOptions& wanted) {
        if (wanted.may_restart) {
            throw RestartWanted("taken");
        }
        return std::make_unique<ScriptedBackend>(tally);
    };
    EXPECT_EQ(verdicts(), "identical");
    options.restart = [] { fail("restarted"); };
    EXPECT_THAT(verdicts(), HasSubstr("restarted"));
}

TEST_F(ReplayLoop, SkipsFlawedLaunchesUnlessAllowed) {
    Launch raced = recording.next("increment", {{counter, incremented()}});
    raced.flaws = {{FlawKind::raced, "another stream"}};
    recording.writer.write(raced);
    ++raced.index;
    raced.resources[0].after = {};
    recording.writer.write(raced);
    EXPECT_EQ(verdicts(), "skipped skipped");
    options.gates.allow_flawed = true;
    EXPECT_EQ(verdicts(), "identical skipped");
    EXPECT_EQ(report.launches[0].flaws.size(), 1);
}

TEST_F(ReplayLoop, DamageSpoilsOnlyTheLaunchesThatNeedIt) {
    record({"increment"});
    const std::uint64_t next_record = recording.writer.bytes_written();
    const ResourceId other = recording.buffer(bytes_of("bytes that only the second launch reads"));
    recording.launch("increment", {{counter, incremented()}, {other}});
    record({"increment"});
    recording.writer.finish();
    Bytes file = read_file(path);
    file.at(characters_of(file).find("only the second", next_record)) ^= std::byte{1};
    write_file(path, file);
    EXPECT_EQ(verdicts(), "identical error identical");
    EXPECT_THAT(report.launches[1].message, HasSubstr("damaged"));
    EXPECT_EQ(judge(report).verdict, compare::RunVerdict::error);
}

TEST_F(ReplayLoop, HoldsResourcesOnlyWhileTheyAreNeededAndMakesRoomForReusedAddresses) {
    const Bytes one = {std::byte{1}};
    record({"increment"});
    recording.launch("increment", {{recording.add({.address = recording.address(counter)}, Bytes(1)), one}});
    record({"increment"});
    for (int repeat = 0; repeat < 3; ++repeat) {
        recording.launch("increment", {{recording.buffer(Bytes(1)), one}});
    }
    EXPECT_EQ(verdicts(), "identical identical identical identical identical identical");
    EXPECT_EQ(tally.most_resident, 1);
}

TEST_F(ReplayLoop, TranslatesTheAddressesThatTheLoaderWrote) {
    const ResourceId copy = recording.buffer(Bytes(32));
    const ResourceId table = recording.global("table", Bytes(32));
    const std::uint64_t own = raw(recording.address(table));
    const std::uint64_t repointed = raw(recording.address(copy)) + 8;
    recording.overwrite(table, test::bytes_from<std::uint64_t>({0xabcd, own + 16, repointed, 0}));
    const Bytes on_device = test::bytes_from<std::uint64_t>({loaded_function, own + global_shift + 16, repointed, 0});
    recording.launch("copy_words", {{copy, on_device}, {table}});
    recording.launch("increment", {{table}});
    EXPECT_EQ(verdicts(), "identical different");
}

TEST(DefaultNumerics, SuitTheRecording) {
    const auto chosen = [](DriverKind kind, std::uint32_t capability) {
        return numerics_names().at(raw(numerics_for({.compute_capability = capability, .driver_kind = kind})));
    };
    EXPECT_EQ(chosen(DriverKind::nvidia, 86), "ampere");
    EXPECT_EQ(chosen(DriverKind::nvidia, 89), "ada");
    EXPECT_EQ(chosen(DriverKind::nvidia, 90), "hopper");
    EXPECT_EQ(chosen(DriverKind::nvidia, 120), "blackwell");
    EXPECT_EQ(chosen(DriverKind::zluda, 86), "ada");
    EXPECT_EQ(chosen(DriverKind::software, 89), "hopper");
    const Provenance on_software{.device_name = "d4r CPU reference (ieee)", .driver_kind = DriverKind::software};
    EXPECT_EQ(numerics_for(on_software), cpu::Numerics::ieee);
}

}  // namespace
}  // namespace d4r::replay

// The outcome of a replay, and the rules that turn it into a verdict.
#pragma once

#include <map>

#include "compare/costs.h"
#include "compare/difference.h"
#include "compare/first_divergence.h"
#include "compare/gates.h"
#include "compare/stage_difference.h"
#include "formats/launch.h"

namespace d4r::compare {

enum class LaunchVerdict {
    identical,
    within,  // differs, but no more than its gate allows
    different,
    skipped,  // flawed, or refused by the back end
    error,    // did not get as far as a comparison
};

enum class RunVerdict { pass, fail, error };

std::string_view name_of(LaunchVerdict verdict);
std::string_view name_of(RunVerdict verdict);

// A fault that hardware would hide.
struct Finding {
    std::string kind;
    std::uint32_t line = 0;
    Dimensions block;
    Dimensions thread;
    std::string message;
};

struct ResourceResult {
    ResourceUse use;
    LaunchVerdict verdict = LaunchVerdict::identical;
    std::optional<Difference> difference;  // unless it is identical
    bool is_zero_output = false;           // the reference holds only zeros, where one of the sides wrote
    ResourceId other{};                    // where nothing is replayed: its partner

    bool reference_wrote() const { return use.before != use.after; }
};

enum class ResetCause {
    upload,       // from the program's own memory, through the driver
    outside,      // a write that the driver did not see
    not_replayed  // a launch that was not selected, not recorded, or that failed
};

std::string_view name_of(ResetCause cause);

// In a chained replay: bytes that had drifted, and that were taken from the recording again.
struct Reset {
    ResourceId resource{};
    ByteRange range;
    ResetCause cause = ResetCause::outside;
};

// How the reference computed a launch, where it is a back end or another engine.
struct ReferenceRun {
    std::string backend;
    std::string entry;
    std::string fallback_reason;
    std::optional<StageCost> cost;
};

// Launches that are compared together, at their end, form a run. They share a verdict, and the first has the details.
struct LaunchResult {
    std::uint64_t index = 0;
    std::uint64_t frame = 0;
    std::string kernel;
    std::string backend;
    LaunchVerdict verdict = LaunchVerdict::error;
    std::string message;   // why it was skipped, or what the error was
    bool faulted = false;  // the error is the kernel's own: a fault, a crash or a timeout
    std::optional<double> seconds;
    std::vector<Flaw> flaws;
    std::vector<Finding> findings;
    std::vector<ResourceResult> resources;

    std::uint64_t other_index = 0;  // where nothing is replayed: its partner's. The rest is the reference's
    std::uint64_t other_frame = 0;

    std::string entry;            // of the engine, if that ran in place of the recorded kernel
    std::string fallback_reason;  // why it did not, if there is an engine
    std::uint64_t run_first = 0;  // both 0 for a launch on its own
    std::uint64_t run_last = 0;
    Tolerance tolerance;
    std::vector<std::string> ignored;  // "channel a of resource 7"
    std::vector<std::string> warnings;
    std::vector<Reset> resets;  // since the launch before
    std::uint64_t poisoned_bytes = 0;
    std::string variation;          // how a repeated run differed from the first
    std::optional<StageCost> cost;  // at the first of the launches that one plan replaces
    CapCheck caps;
    std::optional<ReferenceRun> reference;
    std::vector<std::string> suspects;  // why the recorded kernel itself may differ from its recording
    std::optional<ProbeReport> probes;
    std::optional<FirstDivergence> divergence;  // with --bisect

    bool follows_in_run() const { return run_first != 0 && run_first != index; }
    bool was_compared() const { return verdict <= LaunchVerdict::different; }
    bool is_wrong() const {
        return verdict == LaunchVerdict::different || faulted || !findings.empty() || !variation.empty() ||
               !caps.exceeded.empty() || (probes && probes->fails);
    }
    // A kernel that does nothing would pass such a launch.
    bool changed_nothing() const;
};

enum class ReferenceKind { recorded, backend, archive, engine };

struct DeviceUse {
    std::string backend;
    std::string device;
};

// A launch that only one of two recordings has.
struct Unpaired {
    bool is_in_reference = false;
    std::uint64_t index = 0;
    std::uint64_t frame = 0;
    std::string kernel;
};

// One job's part of a replay.
struct Shard {
    std::uint32_t index = 1;  // from 1
    std::uint32_t count = 1;
    std::uint64_t total_launches = 0;  // of all shards together
    std::string job;                   // a digest of the archive and the selection, which they all share
};

struct Report {
    std::string archive;
    Provenance recording;
    std::vector<std::string> gaps;
    std::uint64_t recorded_launches = 0;
    std::string backend;  // the fallback, or else the first that was used
    std::string device;
    std::string numerics;  // empty where the device's own apply
    Gates gates;
    std::string failure;  // why the replay could not be done at all
    std::vector<LaunchResult> launches;
    std::map<ResourceId, Resource> resources;  // at least those in the launches' results

    std::vector<DeviceUse> devices;
    std::string engine;
    ReferenceKind reference_kind = ReferenceKind::recorded;
    std::string reference;                            // the back end's name, or the archive's or the engine's path
    DriverKind reference_driver = DriverKind::other;  // for a back end or an archive
    bool chained = false;
    bool poison = false;
    unsigned repeat = 1;
    std::vector<std::string> engine_files;
    std::optional<Shard> shard;
    std::vector<std::string> warnings;  // about the whole run

    bool is_replay = true;  // if not, `archive` was compared with `reference` as the two are
    std::vector<Unpaired> unpaired;
    std::int64_t frame_offset = 0;  // a frame of the reference was paired with the one this much later
    std::optional<std::int64_t> better_frame_offset;

    std::uint64_t count(LaunchVerdict verdict) const;
    const LaunchResult* first_wrong() const;
    // The first that is not byte-identical, even if it is within its gate.
    const LaunchResult* first_diverging() const;
    // "the recording", "the cpu back end", "old.json"
    std::string reference_name() const;
    bool has_nvidia_reference() const;
};

LaunchVerdict judge_resource(const Resource& resource, const Difference& difference, const Tolerance& tolerance);

struct Judgement {
    RunVerdict verdict = RunVerdict::error;
    std::string reason;  // one printable line, with the way out where there is one
};

// A wrong launch fails the run. Otherwise anything that was not checked, and was not allowed by name, is an error.
Judgement judge(const Report& report);
// The worst of several archives' judgements.
Judgement judge(std::span<const Report> reports);

// What a claim such as "byte-identical" does not cover: "; 6 launches ran on the fallback back end". Often empty.
std::string qualifications(std::span<const Report> reports);

// What a reader should know before trusting the verdict, a printable line each.
std::vector<std::string> caveats(const Report& report);

struct TextStyle {
    bool colour = false;
    bool every_launch = false;  // else a long run is summed up by kernel, and only its first problems are listed
};

// "PASS: ...", with a newline at its end.
std::string verdict_line(const Judgement& judgement, const TextStyle& style);
std::string text_report(const Report& report, const TextStyle& style = {});
std::string json_report(std::span<const Report> reports);
// One before-and-after table for replays against another engine, in plain text for a commit message.
std::string baseline_report(std::span<const Report> reports);

}  // namespace d4r::compare

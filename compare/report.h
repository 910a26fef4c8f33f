// The outcome of a replay, and the rules that turn it into a verdict.
#pragma once

#include <map>

#include "compare/difference.h"
#include "formats/launch.h"

namespace d4r::compare {

enum class LaunchVerdict {
    identical,
    within,  // differs, but only in images that pass the PSNR gate
    different,
    skipped,  // flawed, or refused by the back end
    error,    // did not get as far as a comparison
};

enum class RunVerdict { pass, fail, error };

std::string_view name_of(LaunchVerdict verdict);
std::string_view name_of(RunVerdict verdict);

// Nothing but byte identity passes, unless it is allowed here.
struct Gates {
    std::optional<double> min_psnr;
    bool allow_flawed = false;
    bool allow_skipped = false;
    bool allow_incomplete = false;
    bool allow_empty = false;
};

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

    bool reference_wrote() const { return use.before != use.after; }
};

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

    bool was_compared() const { return verdict <= LaunchVerdict::different; }
    bool is_wrong() const { return verdict == LaunchVerdict::different || faulted || !findings.empty(); }
    // A kernel that does nothing would pass such a launch.
    bool changed_nothing() const;
};

struct Report {
    std::string archive;
    Provenance recording;
    std::vector<std::string> gaps;
    std::uint64_t recorded_launches = 0;
    std::string backend;
    std::string device;
    std::string numerics;  // empty where the device's own apply
    Gates gates;
    std::string failure;  // why the replay could not be done at all
    std::vector<LaunchResult> launches;
    std::map<ResourceId, Resource> resources;  // at least those in the launches' results

    std::uint64_t count(LaunchVerdict verdict) const;
    const LaunchResult* first_wrong() const;
};

LaunchVerdict judge_resource(const Resource& resource, const Difference& difference, const Gates& gates);

struct Judgement {
    RunVerdict verdict = RunVerdict::error;
    std::string reason;  // one printable line, with the way out where there is one
};

// A wrong launch fails the run. Otherwise anything that was not checked, and was not allowed by name, is an error.
Judgement judge(const Report& report);

// What a reader should know before trusting the verdict, a printable line each.
std::vector<std::string> caveats(const Report& report);

struct TextStyle {
    bool colour = false;
    bool every_launch = false;  // else a long run is summed up by kernel, and only its first problems are listed
};

std::string text_report(const Report& report, const TextStyle& style = {});
std::string json_report(const Report& report);

}  // namespace d4r::compare

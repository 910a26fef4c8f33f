// What the replay asks of an engine: which launches it replaces, and with what. The replay knows nothing of manifests.
#pragma once

#include <map>

#include "compare/rules.h"
#include "formats/archive/reader.h"
#include "replay/backend.h"

namespace d4r::replay {

// An engine numbers its modules, resources and image objects from here up, and gives its buffers addresses from here
// up, with gaps between them. No device has such addresses, so they reach a kernel only through sites and bindings.
constexpr std::uint64_t first_engine_id = std::uint64_t{1} << 62;
constexpr DeviceAddress first_engine_address{std::uint64_t{1} << 60};

// The replay recognises contents that it has seen by this pointer, so an engine should hand out the same one again.
using SharedBytes = std::shared_ptr<const Bytes>;

struct NamedFigures {
    std::string kernel;
    KernelFigures figures;
};

// What can be said about the next launches before any device has been started.
struct Coverage {
    std::string entry;   // for reports: "encode.comp". Empty if the first launch is not covered
    std::string reason;  // why not, or why its entry is only a stand-in: "no entry matches it"

    std::size_t launch_count = 1;
    // Those that can run it, such as {"vulkan"}, or {"cuda", "cpu"} for PTX. The replay takes the fallback back end if
    // it is among them, and else the first that starts.
    std::vector<std::string> backends;
    compare::FigureCaps caps;
    // What the files themselves tell. These are reported, and held against the caps, if the back end gives none or
    // does not start.
    std::vector<NamedFigures> figures;
    bool keeps_state = false;          // it has a lasting buffer, so its result may depend on earlier launches
    std::filesystem::path stage_file;  // names the stages that its kernels emit; may be empty
};

// A scratch buffer, a private buffer or image, or weights in a layout of the engine's own. It is never compared.
struct EngineResource {
    Resource resource;     // device memory or an array. An id always stands for the same resource
    SharedBytes contents;  // what it starts with; zeros where this is null or ends early
    // If so, it keeps what kernels wrote from one use to the next, in every mode; else each use starts afresh.
    bool lasting = false;
    bool is_weights = false;  // no kernel may change it
};

// Bytes that lie over a part of a recorded resource while the plan runs. That part is not compared.
struct Overlay {
    ResourceId resource{};
    std::uint64_t offset = 0;
    SharedBytes contents;
};

struct Output {
    ResourceId resource{};
    compare::ByteRange range;
};

struct Substitution {
    // Those that the dispatches name, other than the archive's own. An id always stands for the same code, which the
    // replay loads once.
    std::vector<std::shared_ptr<const ModuleCode>> modules;
    // Its resources are any of the launches' and any of the engine's. The device is given no others.
    Plan plan;
    std::vector<EngineResource> resources;
    std::vector<Overlay> overlays;

    // If there are any, whatever else the recorded launches wrote is an intermediate result, and is not compared.
    std::vector<Output> outputs;
    std::map<ResourceId, compare::ResourceRule> rules;
    std::optional<compare::Tolerance> tolerance;  // in place of the command line's
    std::vector<std::string> warnings;            // for the report, which shows each once
};

// One of an engine's modules, compiled with the probes of d4r/probe.h or d4r/probe.glsl turned on.
struct ProbedCode {
    Bytes image;                       // empty if it has no probes
    std::uint64_t variable_bytes = 0;  // of the variable that takes the log; 0 for a shader, which has a binding
    bool is_ptx_file = false;          // so stages can name places in it
};

// One engine serves one archive. The first two functions are called in the process that supervises, so they must not
// use a GPU or leave a thread running. The others are called in a fork of it that was made later.
class Engine {
public:
    virtual ~Engine() = default;

    // The entries that match no launch of the whole archive, selected or not: `kernels[2] ("encdoe")`.
    virtual std::vector<std::string> unmatched_entries() = 0;

    // `upcoming` holds selected launches whose indices follow each other, and is not empty. Calls come in the order of
    // the launches, and skip those that an earlier answer covered. An Error becomes the first launch's verdict.
    virtual Coverage cover(std::span<const LaunchEntry> upcoming) = 0;

    // For launches that cover() accepted, which are consistent with their resources. This is the time to compile. An
    // Error becomes their verdict.
    virtual Substitution substitute(std::span<const Launch> launches, const std::string& backend,
                                    const Capabilities& device) = 0;

    // For a module of an earlier substitution. Source files are compiled for a log of this size.
    virtual ProbedCode probed_code(ModuleId /*module*/, std::uint64_t /*log_bytes*/) { return {}; }

    // The manifest and every file that has been read for it so far, even by a compilation that failed.
    virtual std::vector<std::filesystem::path> files() const = 0;
};

// Throws Error for a manifest that is wrong. The archive outlives the engine.
using EngineFactory = std::function<std::unique_ptr<Engine>(const ArchiveReader&)>;

}  // namespace d4r::replay

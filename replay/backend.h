// What the replay asks of a device. A back end knows nothing of archives, manifests or reports.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/chunks.h"
#include "formats/launch.h"
#include "replay/cpu/numerics.h"
#include "replay/native.h"

namespace d4r::replay {

// This back end cannot run the launch: no PTX, an instruction that it lacks, an address that it could not get. The
// launch is skipped with this message, and the back end must stay fit for other launches.
class Refusal : public Error {
public:
    using Error::Error;
};

// The kernel ran and went wrong: a wild address, a trap, a deadlock, a timeout.
class LaunchFault : public Error {
public:
    LaunchFault(const std::string& message, bool poisons_process) : Error(message), poisons_process_(poisons_process) {}
    // If so, the replay goes on in a new process, as it does after any other exception.
    bool poisons_process() const { return poisons_process_; }

private:
    bool poisons_process_;
};

// Thrown by a factory when something of this process's own lies at a recorded address. A process that is started
// afresh (not merely forked) is laid out differently.
class RestartWanted : public Error {
public:
    using Error::Error;
};

struct BackendOptions {
    std::string driver = "system";  // as --driver names it
    Provenance recording;
    // Every resource that the replay is going to create, so that recorded addresses can be claimed before anything
    // else takes them. Those that are never alive together may overlap.
    std::vector<Resource> expected_resources;
    bool may_restart = false;  // if not, the back end makes do without the addresses that it cannot get
    cpu::Numerics numerics = cpu::Numerics::hopper;
    unsigned threads = 0;  // 0: one for each processor
    bool check = false;
    // For one run(); 0: none. A back end may leave this to the replay, which kills its process a little later.
    std::chrono::milliseconds timeout{0};
    std::string device;                  // an index from 0, or a part of a name; empty: the back end's own choice
    std::filesystem::path cache_folder;  // for what a driver has compiled; empty: nothing is kept between processes
};

struct Capabilities {
    std::string device;                     // for people: "NVIDIA H100 80GB HBM3"
    bool checks = false;                    // honours BackendOptions::check
    bool has_numerics = false;              // honours BackendOptions::numerics
    std::string target;                     // what to compile for, as in CompileRequest
    DriverKind driver = DriverKind::other;  // whose arithmetic it has
    bool fuses = true;                      // the multiply-adds that ptxas would
    bool slows_at_rest = false;             // as GPUs do
};

struct ModuleCode {
    struct Input {
        std::uint32_t type = 0;  // CUjitInputType
        Bytes image;
    };

    ModuleId id{};
    Bytes image;  // PTX text (not always with a NUL at its end), a cubin, a fatbin, SPIR-V or an AMD code object
    std::vector<Input> link_inputs;
    std::vector<Setting> jit_options;
    std::vector<Resource> globals;  // those of its variables that are among the expected resources
};

struct Dispatch {
    ModuleId module{};
    std::string kernel;
    LaunchShape shape;
    std::vector<LaunchAttribute> attributes;
    std::vector<Setting> function_attributes;
    Bytes arguments;                       // with recorded addresses and handles
    std::vector<Parameter> parameters;     // empty where the layout is unknown; else within the arguments
    std::optional<NativeSettings> native;  // present if the kernel is a replacement
};

// Dispatches that run in order, each after the one before has finished.
struct Plan {
    std::vector<Dispatch> dispatches;
    std::vector<ResourceId> resources;  // all that they may reach; each has been created
    std::vector<ImageObject> objects;   // each lies within one of those resources
};

// A fault that hardware would hide.
struct Finding {
    std::string kind;  // "shared_race"
    std::uint32_t line = 0;
    Dimensions block;
    Dimensions thread;
    std::string message;
};

struct PlanOutcome {
    std::optional<double> seconds;  // of the dispatches alone, by the device's clock where there is one
    std::vector<Finding> findings;
    std::vector<double> dispatch_seconds;  // one for each dispatch, or empty
};

enum class Touch : std::uint8_t { none, written, read };  // `read` even if it is written too

// What a plan did to each byte, by resource and chunk. A chunk that it did not touch is left out.
using Footprint = std::map<std::pair<ResourceId, std::uint64_t>, std::vector<Touch>>;

// Chunk `index` of a resource, chunk_size() bytes long. An array's bytes are in the layout of ImageShape.
struct ChunkSlot {
    std::uint64_t index = 0;
    MutableByteView bytes;
};

struct ChunkView {
    std::uint64_t index = 0;
    ByteView bytes;
};

// Both spread a batch over all processors, so batches should be as large as staging memory allows. Both may throw.
using ChunkFiller = std::function<void(std::span<const ChunkSlot>)>;
using ChunkTaker = std::function<void(std::span<const ChunkView>)>;

// One thread makes all calls, in a process where other back ends may be at work too. For each launch they come in this
// order: unload and destroy what is no longer needed, load and create what is new, prepare, upload, run,
// download_changes. The process ends without destroying the back end.
class Backend {
public:
    virtual ~Backend() = default;

    virtual Capabilities capabilities() const = 0;

    virtual void load_module(const ModuleCode& code) = 0;
    // Its globals have been destroyed.
    virtual void unload_module(ModuleId module) = 0;

    // Makes a resource resident, and returns the address at which kernels find it (0 for an array). It overlaps no
    // resident one. It starts as zeros, except for a module global: that is created once after each load of its
    // module, and starts as the loader left it. The replay itself keeps the addresses that the loader wrote there.
    virtual DeviceAddress create_resource(const Resource& resource) = 0;
    virtual void destroy_resource(ResourceId resource) = 0;

    // Replaces these chunks, which are in ascending order, with what `fill` puts in the slots that it is handed.
    virtual void upload(ResourceId resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) = 0;
    // Hands over, once each, at least the chunks that a run has changed since they were last uploaded or handed over.
    // Handing over more is only slower.
    virtual void download_changes(ResourceId resource, const ChunkTaker& take) = 0;
    // A few bytes of a resource that is not an array, as they are now.
    virtual void read(ResourceId resource, std::uint64_t offset, MutableByteView bytes) = 0;

    // Does the slow work that --timeout should not count, such as compiling, and refuses what cannot run.
    virtual void prepare(const Plan& plan) = 0;
    // Runs the plan that was prepared last, and waits for its end. Throws LaunchFault.
    virtual PlanOutcome run(const Plan& plan) = 0;

    // Runs the plan that was prepared last `runs` times back to back, each time from the state that its resources
    // have now, and leaves them in that state. Throws LaunchFault. A back end that cannot restore them on the device
    // returns nothing; the caller then restores them itself, and takes the times of run().
    virtual std::vector<PlanOutcome> time(const Plan& /*plan*/, unsigned /*runs*/) { return {}; }
    // One for each dispatch of the plan that was prepared last, or none at all.
    virtual std::vector<KernelFigures> figures(const Plan& /*plan*/) { return {}; }
    // Why a recorded kernel that it has just run could differ from an NVIDIA GPU's recording, as phrases for people.
    virtual std::vector<std::string> suspects(ModuleId /*module*/, const std::string& /*kernel*/) { return {}; }
    // As run(), but watches every access. It may take bytes as read that were not.
    virtual Footprint trace(const Plan& /*plan*/) { throw Refusal("this back end cannot trace memory"); }
};

// Throws Error, with the way out, where the back end has no device.
using BackendFactory = std::function<std::unique_ptr<Backend>(const BackendOptions&)>;

}  // namespace d4r::replay

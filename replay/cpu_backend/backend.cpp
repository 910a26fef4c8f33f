// Builds an address space for each plan from just what the plan may reach, so that any other access is a fault.
#include "replay/cpu_backend/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <map>
#include <set>

#include "formats/driver/cuda_api.h"
#include "formats/module/image.h"
#include "formats/module/outline.h"
#include "formats/parallel.h"
#include "replay/cpu_backend/tracer.h"
#include "replay/gpu/module_ptx.h"
#include "replay/gpu/sites.h"
#include "replay/substitution.h"

namespace d4r::replay {
namespace {

// Zeroed memory that costs nothing until it is written, since frameworks reserve far more than they use.
class HostPages {
public:
    explicit HostPages(std::uint64_t size)
        : size_(std::max<std::uint64_t>(size, 1)),
          start_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
        if (start_ == MAP_FAILED) {
            throw Refusal(text("cannot reserve {} of memory: {}", byte_count_text(size), std::strerror(errno)));
        }
    }
    ~HostPages() { munmap(start_, size_); }
    HostPages(const HostPages&) = delete;
    HostPages& operator=(const HostPages&) = delete;

    MutableByteView first(std::uint64_t size) const {
        return slice(MutableByteView(static_cast<std::byte*>(start_), size_), 0, size);
    }

private:
    std::uint64_t size_;
    void* start_;
};

struct HostResource {
    HostResource(const Resource& described, std::uint64_t room) : resource(described), pages(room) {}
    MutableByteView bytes() const { return pages.first(resource.size); }

    Resource resource;
    HostPages pages;
};

struct HostModule {
    std::unique_ptr<cpu::Program> program;
    std::vector<std::string> ptx;  // kept only for a back end that is observed
    // Variables that the driver kept from the recorder, such as string literals. Each plan starts from their
    // initial values, unless the module is a replacement: that keeps its own, as it would on a GPU.
    std::map<std::string, HostResource> unrecorded_globals;
    std::optional<std::string> target_mismatch;
    bool keeps_globals = false;
};

std::string_view finding_name(cpu::Finding::Kind kind) {
    switch (kind) {
        case cpu::Finding::Kind::out_of_bounds: return "out_of_bounds";
        case cpu::Finding::Kind::misaligned: return "misaligned";
        case cpu::Finding::Kind::unwritten_shared: return "unwritten_shared";
        case cpu::Finding::Kind::shared_race: return "shared_race";
        case cpu::Finding::Kind::divergent_barrier: return "divergent_barrier";
    }
    return "unknown";
}

// Machine code that needs no linking calls through small numbers that ptxas chose. With the same numbers, function
// pointers in recorded memory and arguments work as they are.
void adopt_function_addresses(cpu::Program& program, ByteView image, std::uint32_t compute_capability) {
    std::optional<Bytes> cubin;
    for (const cpu::GlobalVariable& variable : program.globals()) {
        if (variable.points_to_functions) {
            cubin = cubin ? std::move(cubin) : cubin_for(image, compute_capability);
            if (!cubin) {
                return;
            }
            program.adopt_function_addresses(variable.name, initial_value_in(*cubin, variable.name));
        }
    }
}

// Libraries ship machine code for many devices and PTX for one, and their sources choose algorithms by the target.
std::optional<std::string> target_mismatch(ByteView image, std::uint32_t compute_capability) {
    if (image_kind(image) != ImageKind::fatbin) {
        return std::nullopt;
    }
    std::uint32_t ran = 0;
    std::set<std::uint32_t> ptx_targets;
    for (const FatbinEntry& entry : fatbin_entries(image)) {
        if (entry.kind == FatbinEntry::Kind::ptx) {
            ptx_targets.insert(entry.architecture);
        } else if (entry.kind == FatbinEntry::Kind::cubin && entry.runs_on(compute_capability)) {
            ran = std::max(ran, entry.architecture);
        }
    }
    if (ran == 0 || ptx_targets.empty() || ptx_targets.contains(ran)) {
        return std::nullopt;
    }
    return text(
        "the GPU ran machine code for sm_{}, and the module has PTX only for other targets, which may be other code",
        ran);
}

class CpuBackend : public ObservableBackend {
public:
    explicit CpuBackend(const BackendOptions& options) : options_(options) {}

    Capabilities capabilities() const override {
        return {.device = counted(options_.threads == 0 ? processor_count() : options_.threads, "thread"),
                .checks = true,
                .has_numerics = true,
                .driver = DriverKind::software,
                .fuses = options_.numerics != cpu::Numerics::ieee};
    }

    void load_module(const ModuleCode& code) override {
        cpu::ProgramOptions program_options{options_.numerics};
        const std::uint32_t capability = options_.recording.compute_capability;
        HostModule module;
        refusing_errors([&] {
            program_options.fuse_multiply_adds = fuses_multiply_adds(code, capability);
            std::vector<std::string> ptx = ptx_of(code, capability);
            module.program = std::make_unique<cpu::Program>(ptx, program_options);
            if (observation_) {
                module.ptx = std::move(ptx);
            }
            adopt_function_addresses(*module.program, code.image, capability);
            module.target_mismatch = target_mismatch(code.image, capability);
        });
        for (const cpu::GlobalVariable& variable : module.program->globals()) {
            const auto recorded = std::find_if(code.globals.begin(), code.globals.end(),
                                               [&](const Resource& global) { return global.name == variable.name; });
            if (recorded != code.globals.end()) {
                module.program->place_global(variable.name, recorded->address);
                continue;
            }
            const Resource global{.size = variable.size, .address = spare_address(variable)};
            module.unrecorded_globals.try_emplace(variable.name, global, variable.size);
            module.program->place_global(variable.name, global.address);
        }
        modules_.emplace(code.id, std::move(module));
    }

    void unload_module(ModuleId module) override { modules_.erase(module); }

    DeviceAddress create_resource(const Resource& resource) override {
        if (resource.kind == ResourceKind::module_global) {
            const cpu::Program& program = *modules_.at(resource.module).program;
            for (const cpu::GlobalVariable& variable : program.globals()) {
                if (variable.name == resource.name) {
                    const std::uint64_t room = std::max(variable.size, resource.size);
                    const HostResource& created = resources_.try_emplace(resource.id, resource, room).first->second;
                    program.initialize_global(variable.name, created.pages.first(variable.size));
                    return resource.address;
                }
            }
        }
        resources_.try_emplace(resource.id, resource, resource.size);
        return resource.address;
    }

    void destroy_resource(ResourceId resource) override { resources_.erase(resource); }

    void upload(ResourceId resource, std::span<const std::uint64_t> chunks, const ChunkFiller& fill) override {
        const auto memory_bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
        if (chunks.size() > memory_bytes / chunk_bytes) {
            throw Refusal(text("resource {} holds {}, which is more than this machine's memory", raw(resource),
                               byte_count_text(chunks.size() * chunk_bytes)));
        }
        const MutableByteView bytes = resources_.at(resource).bytes();
        std::vector<ChunkSlot> slots;
        for (const std::uint64_t index : chunks) {
            slots.push_back({index, chunk_of(bytes, index)});
        }
        fill(slots);
    }

    void download_changes(ResourceId resource, const ChunkTaker& take) override {
        const ByteView bytes = resources_.at(resource).bytes();
        std::vector<ChunkView> views(chunk_count(bytes.size()));
        for (std::uint64_t index = 0; index < views.size(); ++index) {
            views[index] = {index, chunk_of(bytes, index)};
        }
        take(views);
    }

    void read(ResourceId resource, std::uint64_t offset, MutableByteView bytes) override {
        const ByteView source = slice(resources_.at(resource).bytes(), offset, bytes.size());
        std::copy(source.begin(), source.end(), bytes.begin());
    }

    void prepare(const Plan& plan) override {
        memory_ = {};
        std::set<ModuleId> modules;
        for (const Dispatch& dispatch : plan.dispatches) {
            refusing_errors([&] { modules_.at(dispatch.module).program->prepare(dispatch.kernel); });
            modules.insert(dispatch.module);
        }
        for (const ModuleId id : modules) {
            HostModule& module = modules_.at(id);
            for (const auto& [name, global] : module.unrecorded_globals) {
                if (!module.keeps_globals) {
                    module.program->initialize_global(name, global.bytes());
                }
                map(global);
            }
            module.keeps_globals = raw(id) >= first_engine_id;
        }
        std::vector<gpu::Placement> targets;
        for (const ResourceId id : plan.resources) {
            const HostResource& host = resources_.at(id);
            map(host);
            if (host.resource.kind != ResourceKind::array) {
                targets.push_back({&host.resource, host.resource.address});
            }
        }
        arguments_.clear();
        for (const Dispatch& dispatch : plan.dispatches) {
            const std::span<const Site> sites = dispatch.native ? dispatch.native->sites : std::span<const Site>();
            arguments_.push_back(
                gpu::patch_sites(dispatch.arguments, sites, targets, [](ObjectHandle same) { return same; }));
        }
        for (const ImageObject& object : plan.objects) {
            const MutableByteView bytes = resources_.at(object.resource).bytes();
            memory_.bind(object.handle, object.description,
                         slice(bytes, object.offset, object.description.byte_size()));
        }
    }

    PlanOutcome run(const Plan& plan) override { return run_watched(plan, nullptr); }

    // Registers, spills and occupancy are a compiler's and a GPU's business.
    std::vector<KernelFigures> figures(const Plan& plan) override {
        std::vector<KernelFigures> figures;
        for (const Dispatch& dispatch : plan.dispatches) {
            const cpu::KernelInfo* kernel = modules_.at(dispatch.module).program->find_kernel(dispatch.kernel);
            figures.push_back({.shared_bytes = kernel->static_shared_bytes + dispatch.shape.dynamic_shared_bytes});
        }
        return figures;
    }

    std::vector<std::string> suspects(ModuleId id, const std::string& kernel) override {
        const auto module = modules_.find(id);
        if (module == modules_.end()) {
            return {};
        }
        std::vector<std::string> suspects = module->second.program->suspects(kernel);
        if (const std::optional<std::string>& mismatch = module->second.target_mismatch) {
            suspects.insert(suspects.begin(), *mismatch);
        }
        return suspects;
    }

    Footprint trace(const Plan& plan) override {
        Tracer tracer;
        for (const ResourceId resource : plan.resources) {
            tracer.add(resource, resources_.at(resource).bytes());
        }
        run_watched(plan, &tracer);
        return tracer.footprint();
    }

    void observe(Observation observation) override { observation_ = std::move(observation); }
    ByteView memory_of(ResourceId resource) const override { return resources_.at(resource).bytes(); }
    const std::vector<std::string>& ptx_of_module(ModuleId module) const override { return modules_.at(module).ptx; }

private:
    PlanOutcome run_watched(const Plan& plan, Tracer* tracer) {
        cpu::RunOptions run_options;
        run_options.watcher = tracer;
        run_options.threads = options_.threads;
        run_options.check = options_.check && tracer == nullptr;
        run_options.timeout = options_.timeout;
        if (options_.recording.multiprocessors != 0) {
            run_options.multiprocessors = options_.recording.multiprocessors;
        }
        if (observation_) {
            run_options.observer = observation_->observer;
            run_options.only_blocks = observation_->only_blocks;
            run_options.threads = observation_->in_order ? 1 : options_.threads;
        } else if (tracer == nullptr) {
            run_options.print = [](std::string_view printed) {
                std::fwrite(printed.data(), 1, printed.size(), stdout);
            };
        }
        PlanOutcome outcome{.seconds = 0};
        for (std::size_t index = 0; index < plan.dispatches.size(); ++index) {
            const Dispatch& dispatch = plan.dispatches[index];
            const auto start = std::chrono::steady_clock::now();
            const cpu::Program& program = *modules_.at(dispatch.module).program;
            cpu::RunResult result;
            refusing_errors([&] {
                result = program.run(dispatch.kernel, dispatch.shape, arguments_.at(index), memory_, run_options);
            });
            const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
            outcome.dispatch_seconds.push_back(seconds);
            outcome.seconds = outcome.seconds.value_or(0) + seconds;
            for (const cpu::Finding& finding : result.findings) {
                outcome.findings.push_back({std::string(finding_name(finding.kind)), finding.line, finding.block,
                                            finding.thread, finding.message});
            }
        }
        return outcome;
    }

    // The executor keeps no state that an error could spoil.
    static void refusing_errors(const std::function<void()>& step) {
        try {
            step();
        } catch (const cpu::KernelFault& fault) {
            throw LaunchFault(fault.what(), false);
        } catch (const Error& error) {
            throw Refusal(error.what());
        }
    }

    void map(const HostResource& host) {
        if (host.resource.kind != ResourceKind::array && host.resource.size != 0) {
            memory_.map(host.resource.address, host.bytes());
        }
    }

    // Apart from every recorded resource, and with a gap after it so that an overrun faults.
    DeviceAddress spare_address(const cpu::GlobalVariable& variable) {
        constexpr std::uint64_t gap = 4096;
        const std::uint64_t alignment = std::max(variable.alignment, gap);
        std::uint64_t address = 0;
        do {
            address = round_up(next_spare_, alignment);
            next_spare_ = address;
            for (const Resource& resource : options_.expected_resources) {
                if (raw(resource.address) < address + variable.size) {
                    next_spare_ = std::max(next_spare_, raw(resource.address + resource.size));
                }
            }
        } while (next_spare_ != address);
        next_spare_ += variable.size + gap;
        return DeviceAddress{address};
    }

    BackendOptions options_;
    std::optional<Observation> observation_;
    std::map<ModuleId, HostModule> modules_;
    std::map<ResourceId, HostResource> resources_;
    cpu::AddressSpace memory_;
    std::vector<Bytes> arguments_;  // of the plan that was prepared last
    std::uint64_t next_spare_ = 0x6000'0000'0000;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options) {
    return std::make_unique<CpuBackend>(options);
}

std::unique_ptr<ObservableBackend> make_observable_backend(const BackendOptions& options) {
    auto backend = std::make_unique<CpuBackend>(options);
    backend->observe({});
    return backend;
}

}  // namespace d4r::replay

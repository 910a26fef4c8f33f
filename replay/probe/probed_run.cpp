// Swaps a dispatch's module for an instrumented one, and sizes the logs by trial.
#include "replay/probe/probed_run.h"

#include <algorithm>
#include <chrono>

#include "formats/driver/cuda_api.h"
#include "formats/module/image.h"
#include "ptx/parser.h"

namespace d4r::replay::probe {
namespace {

double seconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

bool is_compiled_with_fusing(const ModuleCode& code, std::uint32_t compute_capability) {
    const auto turns_it_off = [](const Setting& option) {
        return option.id == CU_JIT_OPTIMIZATION_LEVEL && option.value == 0;
    };
    return std::none_of(code.jit_options.begin(), code.jit_options.end(), turns_it_off) &&
           !was_compiled_unfused(code.image, compute_capability);
}

}  // namespace

KernelSource find_kernel_source(const ModuleCode& code, const std::string& kernel, std::uint32_t compute_capability) {
    const auto parsed = [&](ByteView image) -> std::optional<ptx::Module> {
        const std::optional<std::string> source = ptx_for(image, compute_capability);
        std::optional<ptx::Module> module = source ? std::optional(ptx::parse_module(*source)) : std::nullopt;
        return module && module->find_kernel(kernel) != nullptr ? std::move(module) : std::nullopt;
    };
    for (std::size_t index = 0; index < code.link_inputs.size(); ++index) {
        const ModuleCode::Input& input = code.link_inputs[index];
        if (input.type == CU_JIT_INPUT_PTX || input.type == CU_JIT_INPUT_FATBINARY) {
            if (std::optional<ptx::Module> module = parsed(input.image)) {
                return {std::move(*module), index};
            }
        }
    }
    if (std::optional<ptx::Module> module = parsed(code.image)) {
        return {std::move(*module)};
    }
    throw Refusal("its module has no PTX for the kernel, so it cannot be probed");
}

ProbeLog::ProbeLog(std::vector<PointForm> points, std::vector<std::uint32_t> logs, std::uint32_t threads_per_block,
                   std::uint32_t words_per_thread)
    : points_(std::move(points)),
      logs_(std::move(logs)),
      threads_per_block_(threads_per_block),
      words_per_thread_(words_per_thread) {}

std::vector<Visit> ProbeLog::visits(std::size_t block, std::uint32_t thread) const {
    const auto log =
        slice(std::span(logs_), (block * threads_per_block_ + thread) * words_per_thread_, words_per_thread_);
    std::vector<Visit> visits;
    std::vector<std::uint32_t> counts(points_.size());
    for (auto rest = slice(log, 1, log[0]); !rest.empty();) {
        const std::uint32_t point = rest[0];
        if (point >= points_.size()) {
            fail("a probe's log is damaged, so the kernel writes outside its memory; --check says where");
        }
        const PointForm& form = points_[point];
        const std::size_t head = form.has_execution_word ? 2 : 1;
        const auto words = slice(rest, head, form.words);
        visits.push_back({point, form.has_execution_word ? rest[1] : ++counts[point], words});
        rest = rest.subspan(head + form.words);
    }
    std::erase_if(visits, [&](const Visit& visit) {
        const PointForm& form = points_[visit.point];
        return !form.has_execution_word && !form.executions.keeps(visit.execution, counts[visit.point]);
    });
    return visits;
}

Prober::Prober(const ArchiveReader& archive, Device& device, const Work& work, std::size_t dispatch)
    : device_(device),
      work_(work),
      dispatch_(dispatch),
      code_(device.code_of(work.plan.dispatches.at(dispatch).module, work)) {
    const std::uint32_t capability = archive.provenance().compute_capability;
    const std::string& name = work.plan.dispatches[dispatch].kernel;
    KernelSource source = find_kernel_source(code_, name, capability);
    link_input_ = source.link_input;
    module_ = std::move(source.module);
    kernel_ = std::make_unique<ptx::ProbedKernel>(
        module_, name, device.capabilities().fuses && is_compiled_with_fusing(code_, capability));
}

Prober::~Prober() {
    try {
        unload();
    } catch (const std::exception&) {
        // After a kernel's fault the device takes no more calls, and that fault is what gets reported.
        probed_.reset();
    }
}

void Prober::unload() {
    if (probed_) {
        device_.forget(probed_->plan.dispatches[dispatch_].module);
        probed_.reset();
    }
}

void Prober::load(std::span<const ptx::ProbePoint> points, std::uint64_t words) {
    if (probed_ && probed_->resources.back().size >= words * 4 && std::ranges::equal(points, loaded_points_)) {
        return;
    }
    unload();
    auto code = std::make_shared<ModuleCode>(code_);
    code->id = new_probe_module_id();
    Bytes source = copy_of(bytes_of(ptx::instrument(*kernel_, points, words)));
    if (link_input_ && code->link_inputs.size() > 1) {
        code->link_inputs[*link_input_] = {CU_JIT_INPUT_PTX, std::move(source)};
        code->image.clear();
    } else {
        code->link_inputs.clear();
        code->image = std::move(source);
    }
    Resource log = new_log_buffer(words * 4);
    log.kind = ResourceKind::module_global;
    log.module = code->id;
    log.name = ptx::probe_variable;
    code->globals.push_back(log);

    Work work = work_;
    const Dispatch& original = work_.plan.dispatches[dispatch_];
    // The module's other kernels move with it, since they may share its variables.
    for (Dispatch& dispatch : work.plan.dispatches) {
        const bool is_probed = &dispatch == &work.plan.dispatches[dispatch_];
        if (is_probed || (dispatch.module == original.module && dispatch.kernel != original.kernel)) {
            dispatch.module = code->id;
        }
    }
    if (std::ranges::none_of(work.plan.dispatches,
                             [&](const Dispatch& each) { return each.module == original.module; })) {
        work.modules.erase(original.module);
    }
    work.modules.emplace(code->id, code);
    work.plan.resources.push_back(log.id);
    work.resources.push_back(log);
    probed_ = std::move(work);
    loaded_points_.assign(points.begin(), points.end());
}

ProbedRun Prober::run(std::span<const ptx::ProbePoint> points, std::span<const Dimensions> blocks,
                      const Snapshots& states, Room room) {
    constexpr std::uint64_t fewest_words = 1 << 20;
    const LaunchShape& shape = work_.plan.dispatches[dispatch_].shape;
    std::vector<std::uint32_t> header = block_table(blocks, shape.grid);
    const auto table_length = static_cast<std::uint32_t>(header.size());
    header.insert(header.begin(), ptx::probe_table_offset, 0);
    const std::uint64_t threads = std::max<std::uint64_t>(blocks.size() * shape.block.volume(), 1);

    std::vector<ProbeLog::PointForm> forms;
    std::uint64_t once_each = 0;
    for (const ptx::ProbePoint& point : points) {
        forms.push_back(
            {ptx::value_words(*kernel_, point), ptx::has_execution_word(*kernel_, point), point.executions});
        once_each += forms.back().words + (forms.back().has_execution_word ? 2 : 1);
    }
    ProbedRun run;
    for (std::uint64_t needed = 1 + (room.words_per_thread != 0 ? room.words_per_thread : once_each);;) {
        const std::uint64_t total = header.size() + threads * needed;
        if (total * 4 > room.limit_bytes) {
            throw LogOverflow(total * 4, room.limit_bytes);
        }
        auto start = std::chrono::steady_clock::now();
        load(points, std::max(total, std::min(std::bit_ceil(std::max(total, fewest_words)), room.limit_bytes / 4)));
        device_.prepare(*probed_);
        run.compile_seconds += seconds_since(start);

        const Resource& log = probed_->resources.back();
        const auto words_per_thread = static_cast<std::uint32_t>((log.size / 4 - header.size()) / threads);
        header[0] = table_length;
        header[1] = words_per_thread;
        header[2] = static_cast<std::uint32_t>(header.size());
        run.after = states;
        run.after[log.id] = log_starting_with(header, log.size);
        start = std::chrono::steady_clock::now();
        device_.run(run.after, {});
        run.run_seconds += seconds_since(start);

        std::vector<std::uint32_t> logs =
            words_of(run.after.extract(log.id).mapped(), header.size(), threads * words_per_thread);
        for (std::uint64_t thread = 0; thread < threads; ++thread) {
            needed = std::max<std::uint64_t>(needed, std::uint64_t{logs[thread * words_per_thread]} + 1);
        }
        if (needed <= words_per_thread) {
            run.log = {std::move(forms), std::move(logs), static_cast<std::uint32_t>(shape.block.volume()),
                       words_per_thread};
            return run;
        }
    }
}

}  // namespace d4r::replay::probe

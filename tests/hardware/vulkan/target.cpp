// Gives a case's buffers and images made-up recorded addresses, and runs it through the back end's interface.
#include "tests/hardware/vulkan/target.h"

#include <atomic>
#include <mutex>
#include <numeric>
#include <thread>

#include "formats/driver/cuda_api.h"
#include "replay/vulkan/backend.h"
#include "tests/hardware/frame/cpu.h"
#include "tests/hardware/vulkan/packs.h"

namespace d4r::hardware {
namespace {

constexpr ModuleId case_module{1};

// Its index in `arguments` is one less than its id.
void add_resource(replay::Backend& backend, const Argument& argument, replay::Plan& plan,
                  std::vector<std::uint64_t>& words) {
    const ResourceId id{words.size() + 1};
    const bool is_image = argument.kind == Argument::Kind::image;
    const Resource resource{.id = id,
                            .kind = is_image ? ResourceKind::array : ResourceKind::device_memory,
                            .size = argument.size(),
                            .address = DeviceAddress{is_image ? 0 : 0x7e00'0000'0000 + (raw(id) << 32)}};
    words.push_back(is_image ? raw(id) : raw(resource.address));
    if (argument.kind == Argument::Kind::value) {
        return;
    }
    backend.create_resource(resource);
    plan.resources.push_back(id);
    if (is_image) {
        plan.objects.push_back({ObjectHandle{raw(id)}, id, 0, argument.image});
    }
    const Bytes contents = argument.contents();
    std::vector<std::uint64_t> chunks(chunk_count(contents.size()));
    std::iota(chunks.begin(), chunks.end(), 0);
    backend.upload(id, chunks, [&](std::span<const replay::ChunkSlot> slots) {
        for (const replay::ChunkSlot& slot : slots) {
            std::ranges::copy(chunk_of(ByteView(contents), slot.index), slot.bytes.begin());
        }
    });
}

Bytes outputs_on(replay::Backend& backend, const Case& test_case, replay::Plan& plan) {
    const std::string ptx = module_text({&test_case});
    backend.load_module({.id = case_module,
                         .image = copy_of(bytes_of(ptx)),
                         .jit_options = {{CU_JIT_OPTIMIZATION_LEVEL, test_case.optimize ? 4 : 0}}});
    std::vector<std::uint64_t> words;
    for (const Argument& argument : test_case.arguments) {
        add_resource(backend, argument, plan, words);
    }
    plan.dispatches.push_back({.module = case_module,
                               .kernel = kernel_name(test_case, 0),
                               .shape = test_case.shape,
                               .arguments = argument_block(test_case, words)});
    backend.prepare(plan);
    backend.run(plan);
    Bytes outputs;
    for (std::size_t index = 0; index < words.size(); ++index) {
        if (test_case.arguments[index].is_output) {
            const std::size_t start = outputs.size();
            outputs.resize(start + test_case.arguments[index].size());
            backend.read(ResourceId{index + 1}, 0, MutableByteView(outputs).subspan(start));
        }
    }
    return outputs;
}

// The executor's outputs stand in for the GPU's, of which only a digest is kept, to show where a case differs.
Judgement judge_translated(const Case& test_case, const Outcome& outcome, const Answers& answers,
                           const InexactCases& known, unsigned examples) {
    const auto answer = answers.by_case.find(test_case.name);
    const auto listed = known.find(test_case.name);
    Judgement judgement = judge_outcome(test_case, outcome, answer == answers.by_case.end() ? nullptr : &answer->second,
                                        listed == known.end() ? nullptr : &listed->second, examples);
    if (judgement.standing != Standing::different || !answer->second.outputs.empty()) {
        return judgement;
    }
    Answer expected{test_case.fingerprint(), 0, run_on_cpu(test_case).outputs};
    expected.digest = digest_of(expected.outputs);
    const Judgement located = judge_outcome(test_case, outcome, &expected, nullptr, examples);
    return located.passes() ? judgement : located;
}

// Cases that record what an NVIDIA GPU does where PTX leaves the result open.
const char* promise_not_made(const Case& test_case) {
    if (test_case.name.starts_with("colliding ")) {
        return "which of several stores to one address stays is the device's choice";
    }
    return test_case.name.starts_with("blocks take turns") ? "Vulkan need not run blocks side by side" : "";
}

// Empty if the cases must run one by one, to tell which of them is refused or faults.
std::vector<Outcome> run_packed(replay::Backend& backend, std::span<const Case* const> run) {
    if (run.size() == 1) {
        return {};
    }
    try {
        const Outcome whole = run_on_backend(backend, pack(run));
        return whole.failure.empty() ? unpack(run, whole.outputs) : std::vector<Outcome>();
    } catch (const replay::Refusal&) {
        return {};
    }
}

// Returns whether every case ran to its end, or was refused.
bool judge_run(replay::Backend& backend, VulkanBatch& batch, std::span<const Case* const> run, unsigned examples) {
    const std::vector<Outcome> packed = run_packed(backend, run);
    bool has_run = true;
    for (std::size_t member = 0; member < run.size(); ++member) {
        const std::size_t index = &run[member] - batch.cases.data();
        batch.refusals[index] = promise_not_made(*run[member]);
        if (!batch.refusals[index].empty()) {
            continue;
        }
        try {
            const Outcome outcome = packed.empty() ? run_on_backend(backend, *run[member]) : packed[member];
            has_run = has_run && outcome.failure.empty();
            batch.judgements[index] = judge_translated(*run[member], outcome, *batch.answers, batch.known, examples);
        } catch (const replay::Refusal& refusal) {
            batch.refusals[index] = refusal.what();
        }
    }
    return has_run;
}

}  // namespace

Outcome run_on_backend(replay::Backend& backend, const Case& test_case) {
    replay::Plan plan;
    const auto clean_up = [&] {
        for (const ResourceId id : plan.resources) {
            backend.destroy_resource(id);
        }
    };
    Outcome outcome;
    try {
        outcome.outputs = outputs_on(backend, test_case, plan);
    } catch (const Error& error) {
        // Only what the translator turns down by name counts as refused, and an image that the device cannot hold.
        const std::string_view reason = error.what();
        if (reason.find("is not supported on vulkan") != std::string_view::npos ||
            reason.find("the largest such image") != std::string_view::npos) {
            clean_up();
            throw;
        }
        outcome.failure = error.what();
    }
    clean_up();
    return outcome;
}

void judge_on_vulkan(std::span<VulkanBatch> batches, const JudgeOptions& options,
                     const std::function<void(const VulkanBatch&)>& finished) {
    std::vector<std::pair<VulkanBatch*, std::span<const Case* const>>> runs;
    std::map<const VulkanBatch*, std::size_t> runs_left;
    for (VulkanBatch& batch : batches) {
        batch.judgements.resize(batch.cases.size());
        batch.refusals.resize(batch.cases.size());
        for (const std::span<const Case* const> run : runs_of(batch.cases)) {
            runs.emplace_back(&batch, run);
            ++runs_left[&batch];
        }
    }
    std::atomic<std::size_t> next = 0;
    std::mutex mutex;
    // A GPU takes long to close a device, and a hung one never does, so they are left to the process's end.
    static std::vector<std::unique_ptr<replay::Backend>>& backends = *new std::vector<std::unique_ptr<replay::Backend>>;
    const auto open_device = [&] {
        std::unique_ptr<replay::Backend> opened = replay::make_vulkan_backend({.timeout = std::chrono::seconds(120)});
        const std::lock_guard lock(mutex);
        return backends.emplace_back(std::move(opened)).get();
    };
    const auto work = [&](replay::Backend* backend) {
        for (std::size_t index = next++; index < runs.size(); index = next++) {
            const auto [batch, run] = runs[index];
            // A lost device would fail every later case.
            if (!judge_run(*backend, *batch, run, options.examples)) {
                backend = open_device();
            }
            if (const std::lock_guard lock(mutex); --runs_left[batch] == 0) {
                finished(*batch);
            }
        }
    };
    std::vector<std::jthread> threads;
    while (threads.size() < options.threads && next < runs.size()) {
        threads.emplace_back(work, open_device());
    }
}

}  // namespace d4r::hardware

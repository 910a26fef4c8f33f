// The two moments of a launch, when it is recorded and when it is submitted.
#include "capture/vulkan/device_recorder.h"

#include <algorithm>

#include "capture/vulkan/device_setup.h"
#include "capture/vulkan/job_table.h"
#include "capture/writing/timings.h"
#include "formats/vulkan/nvx.h"

namespace d4r::capture::vulkan {
namespace {

bool has_gates(const std::shared_ptr<RecordedLaunch>& launch) {
    return launch->site != nullptr;
}

bool has_shared_gates(const std::shared_ptr<RecordedLaunch>& launch) {
    return has_gates(launch) && launch->is_simultaneous;
}

bool has_any_of(const Submission& submission, const RecordedLaunches& launches) {
    const RecordedLaunches& own = submission.launches;
    return std::any_of(launches.begin(), launches.end(), [&](const std::shared_ptr<RecordedLaunch>& launch) {
        return has_shared_gates(launch) && std::find(own.begin(), own.end(), launch) != own.end();
    });
}

constexpr const char* pending_twice = "its command buffer was pending on two queues at once";

}  // namespace

DeviceRecorder::DeviceRecorder(const Device& device, Session& session)
    : device_(device),
      session_(session),
      description_(std::make_shared<const Provenance>(describe_device(device))),
      objects_(device, session),
      gates_(device, *description_),
      kernels_(device, session, description_->compute_capability),
      collector_(std::in_place, device, session) {}

DeviceRecorder::~DeviceRecorder() {
    collector_.reset();
    for (const auto& [submission, destroy] : retired_) {
        destroy();
    }
    // The program may leave without its exit handlers.
    if (!channels_.empty()) {
        session_.journal.finish_now(false);
    }
}

void DeviceRecorder::retire(std::function<void()> destroy) {
    destroy_retired();
    std::unique_lock lock(mutex_);
    std::uint64_t awaited = 0;
    for (const std::shared_ptr<Submission>& submission : collector_->in_flight()) {
        awaited = submission->channel != nullptr ? std::max(awaited, submission->number) : awaited;
    }
    if (awaited != 0) {
        retired_.emplace_back(awaited, std::move(destroy));
        return;
    }
    lock.unlock();
    destroy();
}

void DeviceRecorder::destroy_retired() {
    const std::lock_guard lock(mutex_);
    if (retired_.empty()) {
        return;
    }
    std::uint64_t oldest = UINT64_MAX;
    for (const std::shared_ptr<Submission>& submission : collector_->in_flight()) {
        oldest = std::min(oldest, submission->number);
    }
    const auto kept =
        std::find_if(retired_.begin(), retired_.end(), [oldest](const auto& entry) { return entry.first >= oldest; });
    std::for_each(retired_.begin(), kept, [](const auto& entry) { entry.second(); });
    retired_.erase(retired_.begin(), kept);
}

void DeviceRecorder::stop_gates() {
    const std::vector<std::shared_ptr<Submission>> earlier = collector_->in_flight();
    for (const std::shared_ptr<Submission>& submission : earlier) {
        if (submission->channel != nullptr &&
            !collector_->wait_for([&](const Submission& other) { return &other == submission.get(); })) {
            submission->channel->close("a swapchain was destroyed while the launch was waiting");
        }
    }
}

void DeviceRecorder::note_unseen_handles() {
    has_unseen_handles_ = true;
}

void DeviceRecorder::launch(VkCommandBuffer commands, const VkCuLaunchInfoNVX& info) {
    const LaunchShape shape = d4r::vulkan::shape_of(info);
    if (session_.is_over() || shape.grid.volume() == 0 || shape.block.volume() == 0) {
        device_.next.vkCmdCuLaunchKernelNVX(commands, &info);
        return;
    }
    const CommandBuffers::Mode mode = command_buffers_.mode_of(commands);
    const auto launch = std::make_shared<RecordedLaunch>();
    launch->kernel = kernels_.find(info.function);
    launch->shape = shape;
    launch->is_simultaneous = (mode.usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0;
    session_.foresee(*launch, (mode.usage & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) != 0);
    if (launch->was_expected && launch->kernel->counted->is_selected) {
        instrument(*launch, info, mode.is_in_render_pass);
    }
    command_buffers_.append(commands, {&launch, 1});
    if (launch->site) {
        launch->site->add_gate(commands);
    }
    device_.next.vkCmdCuLaunchKernelNVX(commands, &info);
    if (launch->site) {
        launch->site->add_gate(commands);
    }
}

void DeviceRecorder::instrument(RecordedLaunch& launch, const VkCuLaunchInfoNVX& info, bool is_in_render_pass) {
    try {
        const Kernel& kernel = *launch.kernel;
        if (!kernel.module) {
            fail("its module is missing: it was not loaded through any known call");
        }
        const bool needs_layout = info.pParams != nullptr && info.paramCount != 0;
        launch.arguments = d4r::vulkan::argument_block(
            info, needs_layout ? kernel.module->parameters_of(kernel.counted->name) : std::span<const Parameter>());
        if (is_in_render_pass) {
            fail("its memory is missing: it is inside a render pass, which allows no snapshot");
        }
        launch.site = std::make_unique<Site>(gates_);
    } catch (const Error& error) {
        launch.obstacle = error.what();
    }
}

// Says whether no other queue may be running one of these very launches, whose gates would take each other's jobs.
bool DeviceRecorder::wait_for_turn(VkQueue queue, const RecordedLaunches& launches) {
    constexpr std::size_t most_in_flight = 3;
    const Stopwatch stopwatch(Cost::waiting_for_stream);
    std::vector<std::shared_ptr<Submission>> earlier = collector_->in_flight();
    std::erase_if(earlier, [](const auto& submission) { return submission->channel == nullptr; });
    const std::uint64_t overdue =
        earlier.size() < most_in_flight ? 0 : earlier[earlier.size() - most_in_flight]->number;
    collector_->wait_for([&](const Submission& other) {
        return other.channel != nullptr && (other.queue != queue || other.number <= overdue);
    });
    const auto is_rival = [&](const Submission& other) { return other.queue != queue && has_any_of(other, launches); };
    if (collector_->wait_for(is_rival)) {
        return true;
    }
    for (const std::shared_ptr<Submission>& other : collector_->in_flight()) {
        if (other->channel != nullptr && is_rival(*other)) {
            other->channel->close(pending_twice);
        }
    }
    return false;
}

void DeviceRecorder::describe(const RecordedLaunch& launch, WatchedLaunch& watched) const {
    if (!launch.site) {
        watched.mark(launch.was_expected ? launch.obstacle
                                         : "its command buffer was recorded long before it was submitted, unlike the "
                                           "earlier ones; use --instrument always");
        return;
    }
    KernelModule& module = *launch.kernel->module;
    const std::span<const Parameter> parameters = module.parameters_of(watched.launch.kernel);
    if (!parameters.empty() && parameters.back().offset + parameters.back().size <= launch.arguments.size()) {
        watched.launch.parameters.assign(parameters.begin(), parameters.end());
    }
    if (module.has_hidden_state()) {
        watched.mark("its module's variables are missing: Vulkan does not say where those of machine code lie");
    }
    const ValueFlow& flow = module.flow_of(watched.launch.kernel);
    if (has_unseen_handles_ && (flow.loads_handles || !flow.handle_offsets.empty())) {
        watched.mark("its images may be missing: the program puts handles together from separate samplers");
    }
}

Channel& DeviceRecorder::channel_of(VkQueue queue) {
    const auto [first, end] = channels_.equal_range(queue);
    const auto open = std::find_if(first, end, [](const auto& entry) { return !entry.second.is_closed(); });
    if (open != end) {
        return open->second;
    }
    // Stale sites may point into a closed one, so it stays, and a fault that keeps coming must not fill the memory.
    constexpr std::ptrdiff_t most_channels = 8;
    if (std::distance(first, end) == most_channels) {
        throw Error(std::prev(end)->second.why_closed());
    }
    const Stopwatch stopwatch(Cost::allocating);
    return channels_
        .emplace(std::piecewise_construct, std::tuple(queue),
                 std::forward_as_tuple(device_, queue, session_.new_channel_number()))
        ->second;
}

void DeviceRecorder::give_jobs(Submission& submission, const Watched& watched) {
    Channel& channel = channel_of(submission.queue);
    const Stopwatch stopwatch(Cost::queueing_scans);
    try {
        JobTable table(objects_, session_.settings, channel);
        Watched wanted;
        for (std::size_t index = 0; index < watched.size(); ++index) {
            if (has_gates(submission.launches[index])) {
                table.add(*submission.launches[index], wanted.emplace_back(watched[index]).get());
            }
        }
        submission.prologue = channel.begin_commands();
        table.write_to(channel, device_, submission.prologue,
                       {.submission = submission.number,
                        .clock = gates_.clock_address(),
                        .seed = session_.seed,
                        .patience = gates_.patience()});
        D4R_REQUIRE(device_, vkEndCommandBuffer, submission.prologue);
        submission.sources = table.resources();
        submission.watched = std::move(wanted);
        submission.channel = &channel;
    } catch (const Error& error) {
        channel.close(error.what());
        throw;
    }
}

// Null if nothing of it needs following.
std::shared_ptr<Submission> DeviceRecorder::prepare(VkQueue queue, const RecordedLaunches& launches, bool is_alone) {
    const bool is_gated = std::any_of(launches.begin(), launches.end(), has_gates);
    const std::lock_guard lock(mutex_);
    if (is_gated) {
        objects_.index();  // What it releases must be in the journal before what takes its place.
    }
    const Watched watched = session_.count(launches, queue, description_);
    bool needs_jobs = false;
    for (std::size_t index = 0; index < watched.size(); ++index) {
        if (watched[index]) {
            describe(*launches[index], *watched[index]);
            needs_jobs |= has_gates(launches[index]);
        }
    }
    std::shared_ptr<Submission> submission;
    std::string failure;
    try {
        if (needs_jobs ||
            (device_.queue_count > 1 && std::any_of(launches.begin(), launches.end(), has_shared_gates))) {
            submission = collector_->new_submission(queue);
            submission->launches = launches;
        }
        if (needs_jobs) {
            is_alone ? give_jobs(*submission, watched) : throw Error(pending_twice);
        }
    } catch (const std::exception& error) {
        failure = text("its memory is missing: {}", error.what());
    }
    for (std::size_t index = 0; index < watched.size(); ++index) {
        if (watched[index] && (!has_gates(launches[index]) || !failure.empty())) {
            if (has_gates(launches[index])) {
                watched[index]->mark(failure);
            }
            watched[index]->is_done = true;
            session_.journal.notify();
        }
    }
    if (submission) {
        collector_->follow(submission);
    }
    return submission;
}

// The layer's own work goes in submissions of its own, so the program's is passed on as it is.
VkResult DeviceRecorder::submit(VkQueue queue, const RecordedLaunches& launches,
                                const std::function<VkResult()>& submit_work) {
    destroy_retired();
    std::unique_lock turn(turn_, std::defer_lock);
    std::optional<Stopwatch> stopwatch;
    bool is_alone = true;
    if (std::any_of(launches.begin(), launches.end(), has_gates)) {
        stopwatch.emplace(Cost::in_hooks);
        // The thread that has the turn may be in the driver, waiting for this one.
        [[maybe_unused]] const bool has_turn = turn.try_lock_for(std::chrono::seconds(2));
        session_.wait_for_room();
        is_alone = wait_for_turn(queue, launches);
    }
    const std::shared_ptr<Submission> submission = launches.empty() ? nullptr : prepare(queue, launches, is_alone);
    stopwatch.reset();
    if (!submission) {
        return submit_work();
    }
    const VkSubmitInfo prologue{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &submission->prologue};
    if (submission->channel != nullptr && device_.next.vkQueueSubmit(queue, 1, &prologue, nullptr) != VK_SUCCESS) {
        submission->channel->close("the driver refused the layer's commands");
    }
    const VkResult result = submit_work();
    if (submission->channel != nullptr && result != VK_SUCCESS) {
        submission->channel->close(
            text("the driver refused the submission with VkResult {}", static_cast<int>(result)));
    }
    if (const VkResult fenced = device_.next.vkQueueSubmit(queue, 0, nullptr, submission->fence);
        fenced != VK_SUCCESS) {
        submission->status = fenced;
    }
    submission->has_fence_gone = true;
    session_.finish_if_ended();
    return result;
}

}  // namespace d4r::capture::vulkan

// Spreads cases over worker processes, and replaces the workers that kernels kill.
#include "tests/hardware/frame/gpu.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <map>

#include "tests/hardware/frame/device.h"

namespace d4r::hardware {
namespace {

constexpr std::size_t most_cases_in_module = 48;
constexpr std::size_t most_text_in_module = 100'000;

// Zeroed memory that a parent shares with its children.
template <typename Element>
class SharedArray {
public:
    explicit SharedArray(std::size_t count) : size_(std::max<std::size_t>(count, 1) * sizeof(Element)) {
        void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) {
            fail("cannot map {} for the results; lower --scale", byte_count_text(size_));
        }
        elements_ = static_cast<Element*>(memory);
    }
    ~SharedArray() { munmap(elements_, size_); }
    SharedArray(const SharedArray&) = delete;
    SharedArray& operator=(const SharedArray&) = delete;

    Element& operator[](std::size_t index) const { return elements_[index]; }

private:
    std::size_t size_;
    Element* elements_;
};

using Message = std::array<char, 400>;

void set_message(Message& message, std::string_view words) {
    message = {};
    words.copy(message.data(), message.size() - 1);
    std::replace_if(
        message.begin(), message.end(), [](char character) { return character == '\n' || character == '\t'; }, ' ');
}

struct CaseProgress {
    enum class Stage { waiting, running, done };

    Stage stage;
    Message failure;
};

struct WorkerProgress {
    bool has_device;
    Message device_or_failure;
    std::size_t batch;  // the one in hand, which a replacement finishes first
};

// Consecutive cases that share a module.
struct Batch {
    std::size_t first = 0;
    std::size_t end = 0;
};

std::vector<Batch> make_batches(const std::vector<const Case*>& cases) {
    std::vector<Batch> batches;
    std::size_t text_size = 0;
    for (std::size_t index = 0; index < cases.size(); ++index) {
        const Case& next = *cases[index];
        text_size += next.body.size();
        if (index > 0 && next.ptx == cases[index - 1]->ptx && next.optimize == cases[index - 1]->optimize &&
            index - batches.back().first < most_cases_in_module && text_size < most_text_in_module) {
            ++batches.back().end;
        } else {
            batches.push_back({index, index + 1});
            text_size = next.body.size();
        }
    }
    return batches;
}

std::vector<std::uint64_t> output_offsets(const std::vector<const Case*>& cases) {
    std::vector<std::uint64_t> offsets{0};
    for (const Case* test_case : cases) {
        offsets.push_back(offsets.back());
        for (const Argument& argument : test_case->arguments) {
            offsets.back() += argument.is_output ? argument.size() : 0;
        }
    }
    return offsets;
}

class GpuRun {
public:
    GpuRun(const std::vector<const Case*>& cases, const GpuOptions& options)
        : cases_(cases),
          options_(options),
          batches_(make_batches(cases)),
          offsets_(output_offsets(cases)),
          outputs_(offsets_.back()),
          progress_(cases.size()),
          workers_(options.workers),
          next_batch_(1) {}

    GpuResults run() {
        const std::size_t worker_count = std::min<std::size_t>(options_.workers, batches_.size());
        next_batch_[0] = worker_count;
        std::map<pid_t, std::size_t> running;
        for (std::size_t worker = 0; worker < worker_count; ++worker) {
            workers_[worker].batch = worker;
            running[start(worker)] = worker;
        }
        GpuResults results;
        std::string device_failure;
        while (!running.empty()) {
            int status = 0;
            const auto ended = running.extract(wait(&status));
            if (ended.empty()) {
                continue;
            }
            const WorkerProgress& worker = workers_[ended.mapped()];
            (worker.has_device ? results.device : device_failure) = worker.device_or_failure.data();
            if (worker.has_device && worker.batch < batches_.size()) {
                if (status != 0) {
                    blame_first_unfinished(batches_[worker.batch], status);
                }
                running[start(ended.mapped())] = ended.mapped();
            }
        }
        if (results.device.empty() && worker_count > 0) {
            fail("no GPU: {}", device_failure);
        }
        for (std::size_t index = 0; index < cases_.size(); ++index) {
            Outcome& outcome = results.outcomes.emplace_back();
            const bool done = progress_[index].stage == CaseProgress::Stage::done;
            outcome.failure = done ? progress_[index].failure.data() : "its worker got no GPU: " + device_failure;
            if (outcome.failure.empty()) {
                outcome.outputs.assign(&outputs_[offsets_[index]], &outputs_[offsets_[index + 1]]);
            }
        }
        return results;
    }

private:
    pid_t start(std::size_t worker) {
        workers_[worker].has_device = false;
        const pid_t child = fork();
        if (child < 0) {
            fail("cannot start a worker process; lower --workers");
        }
        if (child == 0) {
            try {
                work(workers_[worker]);
            } catch (const std::exception& error) {
                set_message(workers_[worker].device_or_failure, error.what());
                _exit(1);
            }
            _exit(0);
        }
        return child;
    }

    // A worker that died in a shared module's compilation leaves its first case marked, and its replacement then
    // compiles the cases one by one.
    void blame_first_unfinished(const Batch& batch, int status) {
        for (std::size_t index = batch.first; index < batch.end; ++index) {
            CaseProgress& progress = progress_[index];
            if (progress.stage == CaseProgress::Stage::running) {
                const bool timed_out = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
                set_message(progress.failure, timed_out ? "it ran out of time" : "it killed its process");
                progress.stage = CaseProgress::Stage::done;
                return;
            }
            if (progress.stage == CaseProgress::Stage::waiting) {
                progress.stage = CaseProgress::Stage::running;
                return;
            }
        }
    }

    void work(WorkerProgress& worker) {
        setenv("CUDA_CACHE_DISABLE", "1", 1);
        Device device(options_.driver);
        set_message(worker.device_or_failure, device.name());
        worker.has_device = true;
        while (worker.batch < batches_.size() && run_batch(device, batches_[worker.batch])) {
            worker.batch = next_batch_[0]++;
        }
    }

    // Returns false if the context is lost.
    bool run_batch(Device& device, const Batch& batch) {
        CUmodule shared = nullptr;
        if (batch.end - batch.first > 1 && progress_[batch.first].stage != CaseProgress::Stage::running) {
            alarm(options_.timeout_seconds);
            try {
                shared = device.compile(module_text({cases_.begin() + batch.first, cases_.begin() + batch.end}),
                                        cases_[batch.first]->optimize);
            } catch (const Error&) {
                shared = nullptr;  // Compiling each alone shows which one is at fault.
            }
        }
        for (std::size_t index = batch.first; index < batch.end; ++index) {
            CaseProgress& progress = progress_[index];
            const Case& test_case = *cases_[index];
            if (progress.stage == CaseProgress::Stage::done) {
                continue;
            }
            progress.stage = CaseProgress::Stage::running;
            alarm(options_.timeout_seconds);
            try {
                // A whole module may have variables, which each case must find as they were initialised.
                const bool alone = shared == nullptr || test_case.ptx.find(".global .") != std::string::npos;
                CUmodule module = alone ? device.compile(module_text({&test_case}), test_case.optimize) : shared;
                const std::string kernel = kernel_name(test_case, alone ? 0 : index - batch.first);
                const Bytes outputs = device.run(test_case, module, kernel);
                std::copy(outputs.begin(), outputs.end(), &outputs_[offsets_[index]]);
            } catch (const Error& error) {
                set_message(progress.failure, error.what());
            }
            progress.stage = CaseProgress::Stage::done;
            if (progress.failure.front() != '\0' && !device.is_healthy()) {
                return false;
            }
        }
        return true;
    }

    const std::vector<const Case*>& cases_;
    GpuOptions options_;
    std::vector<Batch> batches_;
    std::vector<std::uint64_t> offsets_;
    SharedArray<std::byte> outputs_;
    SharedArray<CaseProgress> progress_;
    SharedArray<WorkerProgress> workers_;
    SharedArray<std::atomic<std::size_t>> next_batch_;
};

}  // namespace

GpuResults run_on_gpu(const std::vector<const Case*>& cases, const GpuOptions& options) {
    return GpuRun(cases, options).run();
}

}  // namespace d4r::hardware

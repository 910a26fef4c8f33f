// A driver may lack any of these queries, and then that figure is left out.
#include "replay/cuda/timing.h"

namespace d4r::replay::cuda {

Stopwatch::Stopwatch(const Driver& driver, std::size_t dispatches) : driver_(driver) {
    while (events_.size() <= dispatches) {
        events_.push_back(create_event(driver, CU_EVENT_DEFAULT));
    }
}

void Stopwatch::mark(std::size_t place) const {
    D4R_CALL(driver_, cuEventRecord, events_.at(place).get(), nullptr);
}

std::optional<double> Stopwatch::seconds_between(std::size_t first, std::size_t last) const {
    float milliseconds = 0;
    const CUresult result =
        D4R_CALL(driver_, cuEventElapsedTime, &milliseconds, events_[first].get(), events_[last].get());
    return result == CUDA_SUCCESS ? std::optional(milliseconds / 1000.0) : std::nullopt;
}

PlanOutcome Stopwatch::read() const {
    PlanOutcome outcome{.seconds = seconds_between(0, events_.size() - 1)};
    for (std::size_t place = 1; outcome.seconds && place < events_.size(); ++place) {
        outcome.dispatch_seconds.push_back(seconds_between(place - 1, place).value_or(0));
    }
    return outcome;
}

KernelFigures figures_of(const Driver& driver, CUdevice device, CUfunction function, const LaunchShape& shape) {
    const auto attribute = [&](CUfunction_attribute which, std::uint64_t more) -> std::optional<std::uint64_t> {
        int value = 0;
        const bool known = D4R_CALL(driver, cuFuncGetAttribute, &value, which, function) == CUDA_SUCCESS;
        return known ? std::optional(value + more) : std::nullopt;
    };
    KernelFigures figures{.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, 0),
                          .shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, shape.dynamic_shared_bytes),
                          .spill_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 0)};
    constexpr std::uint64_t warp_threads = 32;
    int blocks = 0;
    int most_threads = 0;
    if (D4R_CALL(driver, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function,
                 static_cast<int>(shape.block.volume()), shape.dynamic_shared_bytes) == CUDA_SUCCESS &&
        D4R_CALL(driver, cuDeviceGetAttribute, &most_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                 device) == CUDA_SUCCESS &&
        most_threads > 0) {
        figures.occupancy = static_cast<double>(blocks * round_up(shape.block.volume(), warp_threads)) / most_threads;
    }
    return figures;
}

}  // namespace d4r::replay::cuda

// An integer and f32 loop on one core: as PTX on the executor, and as scalar C++.
#include "replay/cpu/executor.h"
#include "tests/benchmarks/ratios.h"

namespace d4r::benchmarks {
namespace {

constexpr std::uint32_t arithmetic_threads = 4096;
constexpr std::uint32_t arithmetic_turns = 256;

// A hashed counter drives a damped oscillator. Successive turns overlap, so the scalar code is not held up by latency.
std::uint32_t oscillate(std::uint32_t thread, std::uint32_t turns) {
    std::uint32_t counter = thread;
    std::uint32_t checksum = 0;
    float position = 0;
    float speed = 1;
    for (std::uint32_t turn = 0; turn < turns; ++turn) {
        counter += 0x9e3779b9;
        std::uint32_t hash = (counter ^ counter >> 16) * 0x7feb352d;
        hash = (hash ^ hash >> 15) * 0x846ca68b;
        checksum += hash;
        const float force = static_cast<float>(static_cast<std::int32_t>(hash)) * 0x1p-31F - position;
        position += speed * 0.125F;
        speed = speed * 0.875F + force;
    }
    return checksum ^ std::bit_cast<std::uint32_t>(position);
}

constexpr std::string_view oscillate_ptx = R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry oscillate(.param .u64 results, .param .u32 turns) {
    .reg .b32 %thread, %counter, %checksum, %turn, %turns, %r<9>;
    .reg .f32 %position, %speed, %f<5>;
    .reg .b64 %results;
    .reg .pred %again;
    ld.param.u64 %results, [results];
    ld.param.u32 %turns, [turns];
    mov.u32 %r0, %ctaid.x;
    mov.u32 %r1, %ntid.x;
    mov.u32 %r2, %tid.x;
    mad.lo.u32 %thread, %r0, %r1, %r2;
    mov.u32 %counter, %thread;
    mov.u32 %checksum, 0;
    mov.u32 %turn, 0;
    mov.f32 %position, 0.0;
    mov.f32 %speed, 1.0;
LOOP:
    add.u32 %counter, %counter, 0x9e3779b9;
    shr.u32 %r3, %counter, 16;
    xor.b32 %r4, %counter, %r3;
    mul.lo.u32 %r5, %r4, 0x7feb352d;
    shr.u32 %r6, %r5, 15;
    xor.b32 %r7, %r5, %r6;
    mul.lo.u32 %r8, %r7, 0x846ca68b;
    add.u32 %checksum, %checksum, %r8;
    cvt.rn.f32.s32 %f0, %r8;
    mul.rn.f32 %f1, %f0, 0f30000000;
    sub.rn.f32 %f2, %f1, %position;
    mul.rn.f32 %f3, %speed, 0.125;
    add.rn.f32 %position, %position, %f3;
    mul.rn.f32 %f4, %speed, 0.875;
    add.rn.f32 %speed, %f4, %f2;
    add.u32 %turn, %turn, 1;
    setp.lt.u32 %again, %turn, %turns;
    @%again bra LOOP;
    mov.b32 %r0, %position;
    xor.b32 %checksum, %checksum, %r0;
    mad.wide.u32 %results, %thread, 4, %results;
    st.global.u32 [%results], %checksum;
    ret;
})";

void arithmetic_scalar(benchmark::State& state) {
    std::vector<std::uint32_t> results(arithmetic_threads);
    std::uint32_t turns = arithmetic_turns;
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(turns);
        for (std::uint32_t thread = 0; thread < arithmetic_threads; ++thread) {
            results[thread] = oscillate(thread, turns);
        }
        benchmark::DoNotOptimize(results);
    }
}
BENCHMARK(arithmetic_scalar)->Apply(best_of_several);

void arithmetic_executor(benchmark::State& state) {
    const cpu::Program program({std::string(oscillate_ptx)});
    std::vector<std::uint32_t> results(arithmetic_threads);
    constexpr DeviceAddress address{0x7f0000000000};
    cpu::AddressSpace memory;
    memory.map(address, std::as_writable_bytes(std::span(results)));
    const std::uint64_t arguments[] = {raw(address), arithmetic_turns};
    while (state.KeepRunning()) {
        program.run("oscillate", {{arithmetic_threads / 256}, {256}}, std::as_bytes(std::span(arguments)), memory,
                    {.threads = 1});
    }
    for (std::uint32_t thread = 0; thread < arithmetic_threads; ++thread) {
        if (results[thread] != oscillate(thread, arithmetic_turns)) {
            fail("thread {} of the arithmetic kernel differs from the scalar loop", thread);
        }
    }
}
BENCHMARK(arithmetic_executor)->Apply(best_of_several);

const Ratio arithmetic_ratio("integer and f32 kernel / the loop as scalar C++", "arithmetic_executor",
                             "arithmetic_scalar", Bound::at_most, 1);

}  // namespace
}  // namespace d4r::benchmarks

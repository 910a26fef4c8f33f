// The gate kernel (protocol.h). gate.ptx is made from this by the target d4r_regenerate_gate.
//
// Blocks take chunks from a list of sources, which grows as they find references. No block waits for one that has yet
// to start, so any grid will do, and every wait ends when the mailbox is closed or patience runs out.
#include "capture/vulkan/gate/reading.cuh"
#include "formats/lean_hash.h"

namespace d4r::capture::vulkan::gate {
namespace {

constexpr u64 chunk_bytes = sizeof(Mailbox::chunks[0]);
constexpr u32 no_place = ~0U;

template <typename Value>
__device__ volatile Value& live(Value& value) {
    return value;
}

__device__ u64 add_to(u64& counter, u64 amount) {
    return atomicAdd(reinterpret_cast<unsigned long long*>(&counter), amount);
}

__device__ u64 nanoseconds() {
    u64 now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__device__ u64 folded_product(u64 left, u64 right) {
    return left * right ^ __umul64hi(left, right);
}

// What the threads of a block agree on. The first thread writes it.
struct Shared {
    Job job;
    Source source;
    u32 source_index;  // no_source once the list is done
    u32 chunk;
    u32 ticket;
    u32 place;  // in the mailbox
    Digest sums[threads / 32];
};

class Gate {
public:
    __device__ Gate(Workspace& workspace, Shared& shared)
        : workspace_(workspace),
          setup_(workspace.setup),
          mailbox_(*reinterpret_cast<Mailbox*>(workspace.setup.mailbox)),
          replies_(*reinterpret_cast<Replies*>(workspace.setup.replies)),
          shared_(shared),
          job_(shared.job) {}

    __device__ void run(Site& site) {
        if (is_first() && has(Job::is_wanted) && atomicAdd(&setup_.arrived_blocks, 1) == 0 && !has(Job::is_after)) {
            send_time(MessageKind::begin);
        }
        for (u32 entry = 0; has(Job::is_wanted);) {
            if (is_first()) {
                take_chunk(entry);
            }
            __syncthreads();
            if (shared_.source_index == no_source) {
                break;
            }
            if (has(Job::seeks_addresses | Job::seeks_handles) && shared_.source.access == Access::memory) {
                seek_references();
            }
            look_at_chunk();
            if (is_first()) {
                atomicSub(&setup_.busy_blocks, 1);
            }
        }
        if (is_first()) {
            __threadfence();
            if (atomicAdd(&setup_.finished_blocks, 1) + 1 == gridDim.x) {
                finish(site);
            }
        }
    }

private:
    __device__ static bool is_first() { return threadIdx.x == 0; }
    __device__ bool has(u32 flags) const { return (job_.flags & flags) != 0; }
    __device__ Source& source(u32 index) const { return reinterpret_cast<Source*>(setup_.sources)[index]; }
    __device__ u32 seed(u32 entry) const { return reinterpret_cast<const u32*>(job_.seeds)[entry]; }
    __device__ volatile u32& found(u32 entry) const { return reinterpret_cast<u32*>(setup_.found)[entry]; }

    template <typename Condition>
    __device__ bool wait_until(const Condition& is_met) const {
#pragma unroll 1
        for (const u64 began = nanoseconds(); !is_met();) {
            // The clock can step back when a block is moved to another multiprocessor.
            if (static_cast<std::int64_t>(nanoseconds() - began) > setup_.patience && !is_met()) {
                live(mailbox_.is_closed) = 1;
                __threadfence_system();
                live(replies_.is_closed) = 1;
            }
            if (live(replies_.is_closed) != 0) {
                return false;
            }
        }
        return true;
    }

    // The place for the message with the next ticket, once the host has emptied it.
    __device__ u32 reserve(u32& ticket) const {
        ticket = atomicAdd(&workspace_.sent_messages, 1);
        return wait_until([&] { return ticket - live(replies_.taken_messages) < mailbox_places; })
                   ? ticket % mailbox_places
                   : no_place;
    }

    __device__ void post(u32 ticket, const Message& contents) const {
        Message& message = mailbox_.messages[ticket % mailbox_places];
        message.kind = contents.kind;
        message.submission = setup_.submission;
        message.job = job_.number;
        message.source = contents.source;
        message.position = contents.position;
        message.value = contents.value;
        message.sums = contents.sums;
        message.refused = contents.refused;
        __threadfence_system();
        live(message.number) = ticket + 1;
    }

    __device__ void send(const Message& contents) const {
        if (u32 ticket = 0; reserve(ticket) != no_place) {
            post(ticket, contents);
        }
    }

    __device__ void send_time(MessageKind kind) const {
        send({.kind = kind, .value = add_to(*reinterpret_cast<u64*>(setup_.clock), 1)});
    }

    // no_source past the end of the list. A busy block may yet make it longer.
    __device__ u32 listed_source(u32 entry) const {
        if (entry < job_.seed_count) {
            return seed(entry);
        }
        entry -= job_.seed_count;
        if (has(Job::seeks_addresses | Job::seeks_handles)) {
            wait_until([&] { return live(setup_.busy_blocks) == 0 || entry < live(setup_.found_count); });
            __threadfence();
        }
        const bool is_listed = entry < live(setup_.found_count) && wait_until([&] { return found(entry) != 0; });
        return is_listed ? found(entry) - 1 : no_source;
    }

    __device__ void take_chunk(u32& entry) const {
        for (; (shared_.source_index = listed_source(entry)) != no_source; ++entry) {
            Source& listed = source(shared_.source_index);
            if (listed.is_writable != 0 || !has(Job::is_after)) {
                shared_.chunk = atomicAdd(&listed.next_chunk, 1);
                if (shared_.chunk * chunk_bytes < listed.size) {
                    atomicAdd(&setup_.busy_blocks, 1);
                    shared_.source = listed;
                    return;
                }
            }
        }
    }

    // Returns the source if it is one too many.
    __device__ u32 add_to_list(u32 index) const {
        bool is_new = index != no_source && atomicExch(&source(index).found_by, job_.number) != job_.number;
#pragma unroll 1
        for (u32 entry = 0; is_new && entry < job_.seed_count; ++entry) {
            is_new = seed(entry) != index;
        }
        if (!is_new) {
            return no_source;
        }
        if (add_to(setup_.found_bytes, source(index).size) + source(index).size > job_.spare_bytes) {
            return index;
        }
        found(atomicAdd(&setup_.found_count, 1)) = index + 1;
        __threadfence();
        return no_source;
    }

    __device__ void look_up(MessageKind kind, u64 value, u64 offset) const {
        auto* const targets = reinterpret_cast<Target*>(setup_.targets);
        u32 first = kind == MessageKind::address ? 0 : setup_.address_count;
        u32 end = kind == MessageKind::address ? setup_.address_count : setup_.target_count;
        if (first == end || value < targets[first].first || value > targets[end - 1].first + targets[end - 1].span) {
            return;
        }
        while (end - first > 1) {
            const u32 half = (first + end) / 2;
            (targets[half].first <= value ? first : end) = half;
        }
        Target& target = targets[first];
        if (value - target.first <= target.span && live(target.found_by) != job_.number &&
            atomicExch(&target.found_by, job_.number) != job_.number) {
            send({.kind = kind,
                  .source = shared_.source_index,
                  .position = offset,
                  .value = value,
                  .refused = add_to_list(target.source)});
        }
    }

    // At multiples of 4, and for addresses in a buffer of one chunk, at any byte.
    __device__ void seek_references() const {
        const u64 start = shared_.source.address;
        const u64 size = shared_.source.size;
        const u32 step = size <= chunk_bytes ? 1 : 4;
        const u64 first = shared_.chunk * chunk_bytes + (0 - start) % step;
#pragma unroll 1
        for (u64 offset = first + threadIdx.x * step; offset < first + chunk_bytes && offset + 4 <= size;
             offset += threads * step) {
            const bool is_aligned = (start + offset) % 4 == 0;
            const bool is_whole = offset + 8 <= size;
            const auto* words = reinterpret_cast<const u32*>(start + offset);
            const u64 value = is_aligned ? __ldcg(words) | (is_whole ? u64{__ldcg(words + 1)} << 32 : 0)
                                         : read_bytes(start + offset, is_whole ? 8 : 0).low;
            const bool seeks_handle = has(Job::seeks_handles) && is_aligned;
            // As an address, as a 32-bit handle, and as a 64-bit one.
#pragma unroll 1
            for (u32 reading = 0; reading < 3 && value != 0; ++reading) {
                if (reading == 0 ? has(Job::seeks_addresses) && is_whole
                                 : seeks_handle && (reading == 1 || value >> 32 != 0)) {
                    look_up(reading == 0 ? MessageKind::address : MessageKind::handle,
                            reading == 1 ? static_cast<u32>(value) : value, offset);
                }
            }
        }
    }

    // lean_digest_of()'s sums, for the first thread. The bytes also go to `copy`, unless that is null.
    __device__ Digest hash_chunk(unsigned char* copy) const {
        const u64 first = shared_.chunk * chunk_bytes;
        const u32 size = shared_.source.size - first < chunk_bytes ? shared_.source.size - first : chunk_bytes;
        const u64 seed = setup_.seed;
        constexpr u64 multipliers[] = {lean_hash::multipliers[0], lean_hash::multipliers[1], lean_hash::multipliers[2],
                                       lean_hash::multipliers[3]};
        Digest sums{};
#pragma unroll 1
        for (u32 block = threadIdx.x; block * lean_hash::block_bytes < size; block += threads) {
            Bits bits = read_block(shared_.source, first + block * lean_hash::block_bytes);
            if (copy != nullptr) {
                reinterpret_cast<ulonglong2*>(copy)[block] = {bits.low, bits.high};
            }
            const u64 key = seed + block * lean_hash::key_step;
            for (int round = 0; round < 4; round += 2) {
                bits.high ^= folded_product(bits.low ^ key, multipliers[round]);
                bits.low ^= folded_product(bits.high ^ key, multipliers[round + 1]);
            }
            sums = {sums.low + bits.low, sums.high + bits.high};
        }
        if (copy != nullptr) {
            __threadfence_system();
        }
        for (int distance = 16; distance != 0; distance /= 2) {
            sums.low += __shfl_xor_sync(~0U, sums.low, distance);
            sums.high += __shfl_xor_sync(~0U, sums.high, distance);
        }
        if (threadIdx.x % 32 == 0) {
            shared_.sums[threadIdx.x / 32] = sums;
        }
        __syncthreads();
        for (u32 warp = 1; is_first() && warp < threads / 32; ++warp) {
            sums = {sums.low + shared_.sums[warp].low, sums.high + shared_.sums[warp].high};
        }
        return sums;
    }

    // A chunk that changed is hashed again as it is sent, so its digest is always that of the bytes that the host has.
    __device__ void look_at_chunk() const {
        Digest& known = workspace_.digests[(shared_.source.first_place + shared_.chunk) % digest_places];
        const u64 tag = shared_.source.tag + (shared_.chunk + 1) * lean_hash::key_step;
        unsigned char* copy = nullptr;
#pragma unroll 1
        for (bool is_last_pass = false; !is_last_pass;) {
            const Digest sums = hash_chunk(copy);
            is_last_pass = copy != nullptr || !has(Job::sends_bytes);
            if (is_first()) {
                const Digest tagged{sums.low ^ tag, sums.high ^ job_.epoch};
                if (copy == nullptr) {
                    const bool is_same = live(known.low) == tagged.low && live(known.high) == tagged.high;
                    shared_.place = is_same ? no_place : reserve(shared_.ticket);
                }
                if (is_last_pass && shared_.place != no_place) {
                    known = tagged;
                    post(shared_.ticket, {.kind = MessageKind::chunk,
                                          .source = shared_.source_index,
                                          .position = shared_.chunk,
                                          .value = shared_.source.address,
                                          .sums = sums});
                }
            }
            __syncthreads();
            is_last_pass |= shared_.place == no_place;
            copy = mailbox_.chunks[shared_.place % mailbox_places];
        }
        __syncthreads();
    }

    // What was found before a launch stays listed for the gate after it.
    __device__ void finish(Site& site) const {
        __threadfence();
        if (has(Job::is_wanted)) {
#pragma unroll 1
            for (u32 entry = 0; entry < job_.seed_count; ++entry) {
                source(seed(entry)).next_chunk = 0;
            }
#pragma unroll 1
            for (u32 entry = 0; entry < live(setup_.found_count); ++entry) {
                source(found(entry) - 1).next_chunk = 0;
                found(entry) = has(Job::is_after) ? 0 : found(entry);
            }
            send_time(MessageKind::end);
        }
        if (has(Job::is_after)) {
            setup_.found_count = 0;
            setup_.found_bytes = 0;
        }
        setup_.arrived_blocks = 0;
        setup_.finished_blocks = 0;
        live(site.job) = job_.next;
    }

    Workspace& workspace_;
    Setup& setup_;
    Mailbox& mailbox_;
    Replies& replies_;
    Shared& shared_;
    const Job& job_;
};

}  // namespace

extern "C" __global__ void __launch_bounds__(threads) d4r_gate(Site* site) {
    __shared__ Shared shared;
    __shared__ Workspace* workspace;
    if (threadIdx.x == 0) {
        const u64 job = live(site->job);
        workspace = job == 0 ? nullptr : reinterpret_cast<Workspace*>(live(site->workspace));
        if (workspace != nullptr && workspace->setup.submission == live(site->submission) &&
            live(reinterpret_cast<Replies*>(workspace->setup.replies)->is_closed) == 0) {
            shared.job = *reinterpret_cast<const Job*>(job);
        } else {
            workspace = nullptr;
        }
    }
    __syncthreads();
    if (workspace != nullptr) {
        Gate(*workspace, shared).run(*site);
    }
}

}  // namespace d4r::capture::vulkan::gate

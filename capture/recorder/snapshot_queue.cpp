// Chooses between scanning and copying for each resource, cuts it into pieces, and waits when staging memory runs out.
#include "capture/recorder/snapshot_queue.h"

#include <algorithm>
#include <bit>

#include "capture/recorder/resource_copies.h"
#include "capture/writing/timings.h"
#include "formats/lean.h"

namespace d4r::capture {
namespace {

constexpr std::uint64_t largest_copied_piece = 4 << 20;
constexpr std::uint64_t bounce_bytes = 2 << 20;
constexpr std::uint64_t largest_scanned_piece = 64 << 20;
// A piece that sends only digests needs no slots, so only the kernel's 32-bit offsets limit it.
constexpr std::uint64_t largest_digested_piece = 1 << 30;
// A stored pointer may straddle two pieces, so a piece's copy starts a little early.
constexpr std::uint64_t lead_bytes = lean_hash::block_bytes;

std::uint64_t whole_chunks_in(std::uint64_t size) {
    return std::max(size / chunk_bytes, std::uint64_t{1}) * chunk_bytes;
}

// In a workspace's table, each scan of a launch has its tallies after the targets.
std::uint64_t tallies_offset(const Targets& targets, std::size_t scan) {
    const std::uint64_t count = targets.ranges.size();
    return sizeof(ScanWorkspace) + count * sizeof(ScanTarget) +
           scan * (sizeof(ScanTallies) + count * sizeof(std::uint32_t));
}

}  // namespace

SnapshotQueue::SnapshotQueue(Session& session, PendingLaunch& pending)
    : session_(session),
      pending_(pending),
      context_(*pending.stream.context),
      targets_(context_.trackers().targets_of(pending.reach->index())) {}

void SnapshotQueue::take_before(const ResourcePointer& resource) {
    SnapshotPair& pair = pending_.snapshots[resource->record.id];
    pair.resource = resource;
    pair.tracker = context_.trackers().tracker_for(resource, pending_.activity, session_.timeline);
    const std::optional<Lean>& lean = pending_.launch.lean;
    if (lean && std::exchange(pair.tracker->full_state, lean->full_state) != lean->full_state) {
        pair.tracker->table_matches_track = false;
    }
    take(pair, pair.before, pair.tracker->track, Origin::outside);
}

void SnapshotQueue::take_before_in_case(const ResourcePointer& resource) {
    SnapshotPair& pair = pending_.snapshots[resource->record.id];
    pair.resource = resource;
    take(pair, pair.before, std::make_shared<Track>(resource->record), Origin::outside);
}

void SnapshotQueue::take_after(Origin origin) {
    is_after_launch_ = true;
    // Scans are left over only if an exception came before catch_up(), and now it is too late for them.
    drop_scans(std::exchange(batch_, {}), "recording failed before the launch");
    for (auto& [id, pair] : pending_.snapshots) {
        // The host may write its own memory while the kernel runs, which no replay would do again.
        const bool is_the_hosts = pair.resource->record.kind == ResourceKind::host_memory;
        if (pair.before.failure.empty() && may_be_written(*pair.resource)) {
            take(pair, pair.after, pair.before.result->track, is_the_hosts ? Origin::kept : origin);
        }
    }
    launch_scans();
}

// Kernels write to arrays only through surfaces. In a held stream, not all of the launch's are known yet.
bool SnapshotQueue::may_be_written(const LiveResource& resource) const {
    const std::vector<ImageObject>& objects = pending_.reach->objects();
    return resource.record.kind != ResourceKind::array || is_held_ ||
           std::any_of(objects.begin(), objects.end(), [&](const ImageObject& object) {
               return object.resource == resource.record.id && object.description.kind == ObjectKind::surface;
           });
}

bool SnapshotQueue::catch_up() {
    launch_scans();
    if (!is_held_) {
        const Stopwatch stopwatch(Cost::waiting_for_stream);
        is_held_ = !session_.timeline.catch_up(*pending_.activity, pending_.stream);
    }
    if (is_held_) {
        return false;
    }
    for (std::shared_ptr<Piece>& piece : std::exchange(in_flight_, {})) {
        piece->harvest(context_);
        harvested_.push_back(std::move(piece));
    }
    return true;
}

void SnapshotQueue::take(SnapshotPair& pair, Snapshot& snapshot, const std::shared_ptr<Track>& track, Origin origin) {
    snapshot.result = std::make_shared<SnapshotResult>(SnapshotResult{track, origin});
    const bool may_hold_references = !is_after_launch_ && pair.resource->record.kind != ResourceKind::array;
    const Request request{pair, snapshot, may_hold_references ? targets_ : nullptr};
    try {
        const bool is_scanned = scan(request);
        if (!is_scanned) {
            copy(request);
        }
        if (pair.tracker) {
            pair.tracker->table_matches_track = is_scanned;
        }
    } catch (const Error& error) {
        snapshot.failure = error.what();
    }
}

bool SnapshotQueue::scan(const Request& request) {
    const LiveResource& resource = *request.pair.resource;
    const std::uint64_t size = resource.record.size;
    const bool is_array = resource.record.kind == ResourceKind::array;
    CUdeviceptr address = raw(resource.record.address);
    if (context_.scan_kernel() == nullptr || !request.pair.tracker || size <= chunk_bytes ||
        address % sizeof address != 0) {
        return false;
    }
    Tracker& tracker = *request.pair.tracker;
    const bool needs_copies = !is_array && !is_readable_in_place(resource, tracker);
    std::uint64_t piece_bytes = std::min(largest_scanned_piece, context_.staging().limit() / 2);
    if (needs_copies) {
        piece_bytes = std::min(piece_bytes, context_.device_memory().limit() / 8);
    } else if (request.snapshot.result->origin == Origin::produced) {
        piece_bytes = std::min(largest_digested_piece, piece_bytes * (chunk_bytes / sizeof(ScanRecord)));
    }
    piece_bytes = whole_chunks_in(piece_bytes);
    const ImageObject* surface = is_array ? surface_over(resource) : nullptr;
    const bool copies_array = is_array && surface == nullptr;
    const std::uint64_t copy_bytes = copies_array ? size : needs_copies ? lead_bytes + std::min(size, piece_bytes) : 0;
    if (!reserve_device_memory(tracker.table, chunk_count(size) * sizeof(ChunkId)) || !prepare_workspace(copy_bytes)) {
        return false;
    }
    if (copies_array) {
        address = take_copy_space(size);
        try {
            copy_array(resource, CU_MEMORYTYPE_DEVICE, address, pending_.stream, [this] { return catch_up(); });
        } catch (const DriverError&) {
            return false;  // Within the device, a driver may refuse rows that are not padded.
        }
    }

    // The kernel reads whole blocks of 16 bytes, so a last chunk of any other size is copied.
    const std::uint64_t scanned = size % lean_hash::block_bytes == 0 ? size : whole_chunks_in(size);
    for (std::uint64_t offset = 0; offset < scanned; offset += piece_bytes) {
        scan_piece(request, offset, std::min(piece_bytes, scanned - offset),
                   {needs_copies ? 0 : address + offset, surface});
    }
    if (scanned != size) {
        copy_piece(request, scanned, size - scanned, address + scanned);
        request.snapshot.pieces.back()->borrowed.push_back(workspace_->copy);
    }
    return true;
}

// Reading an array in place saves a copy that takes four times as long as the scan. Only the program's own surfaces are
// used, since making one would change the handles that it gets later.
const ImageObject* SnapshotQueue::surface_over(const LiveResource& array) const {
    const ImageShape& shape = array.record.shape;
    if (!context_.scans_surfaces() || shape.height == 0 || shape.depth != 0 || shape.mip_levels != 0 ||
        array.record.size > UINT32_MAX || shape.width * shape.texel.texel_bytes() % lean_hash::block_bytes != 0) {
        return nullptr;
    }
    for (const LiveObject& object : pending_.reach->index()->objects) {
        if (object.resource.get() == &array && object.record.description.kind == ObjectKind::surface &&
            object.context == context_.handle() && object.obstacle.empty()) {
            return &object.record;
        }
    }
    return nullptr;
}

void SnapshotQueue::scan_piece(const Request& request, std::uint64_t offset, std::uint64_t size, Source source) {
    const Tracker& tracker = *request.pair.tracker;
    const std::uint64_t count = chunk_count(size);
    const std::uint64_t slot_count = request.snapshot.result->origin == Origin::produced ? 0 : count;
    const std::uint64_t slots_offset = sizeof(ScanReport) + count * sizeof(ScanRecord);
    const std::uint64_t hits_offset = slots_offset + slot_count * sizeof(CUdeviceptr);
    const std::uint64_t hit_count = request.targets ? request.targets->ranges.size() : 0;
    std::vector<PoolBlock> slots = slot_count == 0 ? std::vector<PoolBlock>() : take_staging(chunk_bytes, slot_count);
    PoolBlock report = std::move(take_staging(hits_offset + hit_count * sizeof(std::uint32_t)).front());

    write_at(report.bytes(), 0, ScanReport{.changed_chunks = UINT32_MAX});
    auto* slot_address = reinterpret_cast<CUdeviceptr*>(report.address() + slots_offset);
    for (const PoolBlock& block : slots) {
        for (std::uint64_t slot = 0; slot < block.size(); slot += chunk_bytes) {
            *slot_address++ = block.address() + slot;
        }
    }
    CUdeviceptr data = source.surface != nullptr ? raw(source.surface->handle) : source.address;
    if (data == 0) {
        const std::uint64_t lead = std::min(offset, lead_bytes);
        data = take_copy_space(lead + size) + lead;
        D4R_CHECK(context_.driver(), cuMemcpyDtoDAsync_v2, data - lead,
                  raw(request.pair.resource->record.address) + offset - lead, lead + size, pending_.stream.handle);
    }
    ScanArguments arguments{
        .data = data,
        .size = static_cast<std::uint32_t>(size),
        .flags = (tracker.table_matches_track ? 0 : ScanArguments::table_is_unknown) |
                 (offset == 0 ? 0 : ScanArguments::has_lead),
        .seed = session_.seed,
        .table = tracker.table->address() + offset / chunk_bytes * sizeof(ChunkId),
        .workspace = workspace_->table->address(),
        .report = report.address(),
        .slots = slot_count == 0 ? 0 : report.address() + slots_offset,
        .hits = hit_count == 0 ? 0 : report.address() + hits_offset,
        .tallies = workspace_->table->address() + tallies_offset(*targets_, batch_.members().size())};
    if (source.surface != nullptr) {
        const ImageShape& shape = request.pair.resource->record.shape;
        arguments.row_bytes = shape.width * shape.texel.texel_bytes();
        arguments.surface_offset = static_cast<std::uint32_t>(offset);
    }
    if (workspace_->produced) {
        const Origin origin = request.snapshot.result->origin;
        arguments.produced = workspace_->produced->address();
        arguments.produced_tag = pending_.launch.lean->full_state;  // which spares clearing it at each full state
        if (origin == Origin::outside) {
            arguments.flags |= ScanArguments::skips_produced;
        } else if (origin == Origin::produced && tracker.table_matches_track) {
            arguments.flags |= ScanArguments::notes_produced;
        }
    }
    Piece& piece = add_piece(request, offset, size, std::move(slots));
    piece.report.emplace(std::move(report));
    piece.arguments = arguments;
    piece.borrowed = {tracker.table, workspace_->table, workspace_->copy};
    batch_.add({&piece, &request.snapshot});
    if (batch_.is_full()) {
        launch_scans();
    }
}

void SnapshotQueue::launch_scans() {
    const ScanBatch batch = std::exchange(batch_, {});
    try {
        if (!batch.members().empty()) {
            batch.launch(pending_.stream);
        }
    } catch (const Error& error) {
        drop_scans(batch, error.what());
    }
}

void SnapshotQueue::drop_scans(const ScanBatch& batch, const std::string& reason) {
    for (const ScanBatch::Member& member : batch.members()) {
        member.snapshot->failure = reason;
        std::erase_if(in_flight_, [&](const std::shared_ptr<Piece>& piece) { return piece.get() == member.piece; });
    }
}

// The space is for the scans that are queued before the next call.
CUdeviceptr SnapshotQueue::take_copy_space(std::uint64_t size) {
    if (copy_bytes_taken_ + size > workspace_->copy->size()) {
        launch_scans();  // They have yet to read what will be overwritten.
        copy_bytes_taken_ = 0;
    }
    return workspace_->copy->address() +
           std::exchange(copy_bytes_taken_, round_up(copy_bytes_taken_ + size, MemoryPool::alignment));
}

void SnapshotQueue::copy(const Request& request) {
    const LiveResource& resource = *request.pair.resource;
    const std::uint64_t size = resource.record.size;
    if (resource.record.kind == ResourceKind::array) {
        std::vector<PoolBlock> staging = take_staging(size);
        const std::uint64_t destination = staging.front().address();
        // The launch holds the block meanwhile, since some levels may have been queued when another fails.
        pending_.borrowed.push_back(std::make_shared<PoolBlock>(std::move(staging.front())));
        copy_array(resource, CU_MEMORYTYPE_HOST, destination, pending_.stream, [this] { return catch_up(); });
        staging.clear();
        staging.push_back(std::move(*pending_.borrowed.back()));
        add_piece(request, 0, size, std::move(staging));
        return;
    }
    const std::uint64_t piece_bytes = whole_chunks_in(std::min(largest_copied_piece, context_.staging().limit() / 4));
    for (std::uint64_t offset = 0; offset < size || offset == 0; offset += piece_bytes) {
        copy_piece(request, offset, std::min(piece_bytes, size - offset), raw(resource.record.address) + offset);
    }
}

void SnapshotQueue::copy_piece(const Request& request, std::uint64_t offset, std::uint64_t size, CUdeviceptr source) {
    const std::uint64_t lead = std::min(offset, lead_bytes);
    std::vector<PoolBlock> staging = take_staging(lead + size);
    const bool is_in_host_memory = request.pair.resource->record.kind == ResourceKind::host_memory;
    copy_buffer_to_host(source - lead, is_in_host_memory ? &bounce_buffer() : nullptr,
                        staging.front().bytes().first(lead + size), pending_.stream);
    add_piece(request, offset, size, std::move(staging)).lead = lead;
}

Piece& SnapshotQueue::add_piece(const Request& request, std::uint64_t offset, std::uint64_t size,
                                std::vector<PoolBlock> staging) {
    auto piece = std::make_shared<Piece>();
    piece->resource = request.pair.resource;
    piece->result = request.snapshot.result;
    piece->offset = offset;
    piece->size = size;
    piece->is_last = offset + size == request.pair.resource->record.size;
    piece->targets = request.targets;
    piece->staging = std::move(staging);
    request.snapshot.pieces.push_back(piece);
    return *in_flight_.emplace_back(std::move(piece));
}

// A kernel that reads what it may not kills the program's context, where a copy only fails. So mappings, whose access
// the program sets, and the memory of other contexts are copied first. So is memory that a read would migrate.
bool SnapshotQueue::is_readable_in_place(const LiveResource& resource, Tracker& tracker) const {
    if (!tracker.is_readable_in_place) {
        const CUdeviceptr address = raw(resource.record.address);
        CUdeviceptr usable = 0;
        const CUresult result =
            D4R_CALL(context_.driver(), cuPointerGetAttribute, &usable, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
        tracker.is_readable_in_place = resource.record.kind == ResourceKind::device_memory &&
                                       !resource.joins_neighbours && resource.context == context_.handle() &&
                                       address % lean_hash::block_bytes == 0 && result == CUDA_SUCCESS &&
                                       usable == address;
    }
    return *tracker.is_readable_in_place;
}

void SnapshotQueue::take_workspace() {
    if (workspace_) {
        return;
    }
    workspace_ = context_.trackers().workspace_for(pending_.activity, session_.timeline);
    if (!pending_.launch.lean || context_.scan_kernel() == nullptr || workspace_->produced) {
        return;
    }
    // Cleared, since memory that was a table of sums would look like it.
    constexpr std::uint64_t produced_bytes = ScanArguments::produced_places * sizeof(ChunkId);
    if (std::shared_ptr<PoolBlock> block; reserve_device_memory(block, produced_bytes)) {
        pending_.borrowed.push_back(block);
        if (D4R_CALL(context_.driver(), cuMemsetD8Async, block->address(), 0, produced_bytes, pending_.stream.handle) ==
            CUDA_SUCCESS) {
            workspace_->produced = block;
        }
    }
}

const PoolBlock& SnapshotQueue::bounce_buffer() {
    take_workspace();
    if (!workspace_->bounce) {
        std::vector<PoolBlock> taken = context_.device_memory().take(bounce_bytes, 1, MemoryPool::Limit::exceeded);
        workspace_->bounce = std::make_shared<PoolBlock>(std::move(taken.front()));
    }
    return *workspace_->bounce;
}

bool SnapshotQueue::prepare_workspace(std::uint64_t copy_bytes) {
    take_workspace();
    // Rounded up, so that it grows only a few times.
    const bool has_copy = copy_bytes == 0 || (workspace_->copy && workspace_->copy->size() >= copy_bytes) ||
                          reserve_device_memory(workspace_->copy, round_up(copy_bytes, std::bit_floor(copy_bytes))) ||
                          reserve_device_memory(workspace_->copy, copy_bytes);
    if (!has_copy || workspace_->targets == targets_) {
        return has_copy;
    }
    const ByteView ranges = std::as_bytes(std::span(targets_->ranges));
    const std::uint64_t size = tallies_offset(*targets_, ScanLaunch::most_scans);
    if (!reserve_device_memory(workspace_->table, std::bit_ceil(size))) {
        return false;
    }
    workspace_->targets.reset();
    const MutableByteView upload =
        pending_.borrowed.emplace_back(std::make_shared<PoolBlock>(std::move(take_staging(size).front())))->bytes();
    write_at(upload, 0, targets_->header);
    std::fill(std::copy(ranges.begin(), ranges.end(), upload.begin() + sizeof(ScanWorkspace)), upload.end(),
              std::byte{0});
    D4R_CHECK(context_.driver(), cuMemcpyHtoDAsync_v2, workspace_->table->address(), upload.data(), size,
              pending_.stream.handle);
    workspace_->targets = targets_;
    return true;
}

// Keeps a block that is large enough.
bool SnapshotQueue::reserve_device_memory(std::shared_ptr<PoolBlock>& block, std::uint64_t size) {
    if (block && block->size() >= size) {
        return true;
    }
    try {
        std::vector<PoolBlock> taken = context_.device_memory().take(size, 1, MemoryPool::Limit::kept);
        if (!taken.empty()) {
            pending_.borrowed.push_back(std::exchange(block, std::make_shared<PoolBlock>(std::move(taken.front()))));
            return true;
        }
    } catch (const DriverError&) {
        return false;  // The program has all of the device's memory, and the host path needs none.
    }
    return false;
}

std::vector<PoolBlock> SnapshotQueue::take_staging(std::uint64_t unit_bytes, std::uint64_t count) {
    MemoryPool& pool = context_.staging();
    std::vector<PoolBlock> blocks;
    const auto has_blocks = [&] {
        if (blocks.empty()) {
            blocks = pool.take(unit_bytes, count, MemoryPool::Limit::kept);
        }
        return !blocks.empty();
    };
    const auto wait_for_writers = [&] {
        const Stopwatch stopwatch(Cost::waiting_for_writers);
        session_.journal.pass_on_early(pending_, std::exchange(harvested_, {}));
        session_.journal.wait_for_writing(has_blocks);
        return has_blocks();
    };
    // After the launch, waiting for the stream means waiting for the kernel, so the writers are asked first.
    if (has_blocks() || (is_after_launch_ && wait_for_writers())) {
        return blocks;
    }
    catch_up();
    if (has_blocks() || wait_for_writers()) {
        return blocks;
    }
    // Nothing more will come free until the program goes on and releases a wait. A launch at the limit then needs twice
    // its reach.
    if (pool.used_bytes() + unit_bytes * count > 2 * session_.settings.max_reach + pool.limit()) {
        fail("too many launches were queued behind a wait; raise --max-reach");
    }
    return pool.take(unit_bytes, count, MemoryPool::Limit::exceeded);
}

}  // namespace d4r::capture

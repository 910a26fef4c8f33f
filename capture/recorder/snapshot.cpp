// Reads what a copy or a scan has left in pinned memory.
#include "capture/recorder/snapshot.h"

#include <algorithm>

#include "formats/lean.h"

namespace d4r::capture {
namespace {

void harvest_copy(Piece& piece) {
    const ByteView copied = piece.staging.front().bytes().first(piece.lead + piece.size);
    if (piece.targets) {
        piece.targets->find_in(piece.resource->record, piece.offset - piece.lead, copied, piece.references);
    }
    for (std::uint64_t chunk = 0; chunk < chunk_count(piece.size); ++chunk) {
        piece.chunks.push_back(
            {.index = piece.offset / chunk_bytes + chunk, .bytes = chunk_of(copied.subspan(piece.lead), chunk)});
    }
}

// Throws before it gives anything back, so a second attempt fails in the same way.
void harvest_scan(Piece& piece, RecordingContext& context) {
    const ScanArguments& arguments = piece.arguments;
    const auto* report = reinterpret_cast<const ScanReport*>(arguments.report);
    const auto* records = reinterpret_cast<const ScanRecord*>(report + 1);
    const auto* slots = reinterpret_cast<const std::byte* const*>(arguments.slots);
    const std::uint64_t count = chunk_count(piece.size);
    if (report->changed_chunks > count) {
        fail("the scan kernel did not report; use --scan host");
    }
    std::uint64_t filled = 0;
    piece.chunks.reserve(report->changed_chunks);
    for (std::uint32_t item = 0; item < report->changed_chunks; ++item) {
        const ScanRecord& record = records[item];
        if (record.chunk >= count) {
            fail("the scan kernel's report is wrong; use --scan host");
        }
        const std::uint64_t size = chunk_size(piece.size, record.chunk);
        piece.chunks.push_back({piece.offset / chunk_bytes + record.chunk,
                                lean_hash::finish(record.sums.low, record.sums.high, size),
                                record.is_sent != 0 ? ByteView(slots[item], size) : ByteView()});
        filled = record.is_sent != 0 ? (item + 1) * chunk_bytes : filled;
    }

    if (!piece.chunks.empty() && !piece.chunks[0].bytes.empty() && context.should_check_digest()) {
        if (lean_digest_of(piece.chunks[0].bytes, arguments.seed) != piece.chunks[0].digest) {
            fail("the driver computes wrong digests in the scan kernel; use --scan host");
        }
        context.note_agreed_digest();
    }

    const auto* hits = reinterpret_cast<const std::uint32_t*>(arguments.hits);
    for (std::size_t target = 0; hits != nullptr && target < piece.targets->ranges.size(); ++target) {
        if (hits[target] != 0) {
            const std::uint32_t end = ~hits[target];
            piece.references.push_back(
                {piece.targets->ranges[target].first, piece.offset + end - sizeof(std::uint64_t)});
        }
    }

    for (PoolBlock& block : piece.staging) {
        block.shrink(std::min(filled, block.size()));
        filled -= block.size();
    }
    piece.report.reset();
}

}  // namespace

void Piece::harvest(RecordingContext& context) {
    if (is_harvested) {
        return;
    }
    chunks.clear();
    report ? harvest_scan(*this, context) : harvest_copy(*this);
    borrowed.clear();
    is_harvested = true;
}

std::vector<Reference> Snapshot::references() const {
    std::vector<Reference> all;
    for (const std::shared_ptr<Piece>& piece : pieces) {
        all.insert(all.end(), piece->references.begin(), piece->references.end());
    }
    std::stable_sort(all.begin(), all.end(),
                     [](const Reference& left, const Reference& right) { return left.offset < right.offset; });
    return all;
}

}  // namespace d4r::capture

// Goes on past each fault, so that the report says which launches are still good.
#include "formats/archive/verify.h"

#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "formats/archive/codec.h"
#include "formats/archive/index.h"
#include "formats/archive/reader.h"
#include "formats/names.h"
#include "formats/parallel.h"
#include "formats/presented.h"
#include "formats/stage_dump.h"

namespace d4r {
namespace {

using archive::IndexEntry;
using archive::RecordType;

class Verifier {
public:
    Verifier(const std::filesystem::path& path, const std::function<void(std::uint64_t, std::uint64_t)>& progress)
        : file_(path), index_(file_), reader_(path), progress_(progress) {}

    Verification run() {
        attempt("", [this] { check_index(); });
        attempt("", [this] { check_chunks(); });
        attempt("", [this] { check_small_records(); });
        attempt("", [this] { check_launches(); });
        return std::move(result_);
    }

private:
    void attempt(const std::string& context, const std::function<void()>& check) {
        try {
            check();
        } catch (const Error& error) {
            note(context + error.what());
        }
    }

    void note(const std::string& damage) {
        if (noted_.insert(damage).second) {
            result_.damage.push_back(damage);
        }
    }

    void check_index() {
        archive::ScanResult scan = archive::scan_records(file_);
        if (scan.damaged) {
            fail("{}", scan.ending);
        }
        if (!reader_.is_finished()) {
            if (scan.ending.empty()) {
                fail("{}", index_.unfinished_reason());
            }
            return;
        }
        bool same = scan.ending.empty() && index_.types().size() == scan.tables.size();
        for (const auto& [type, entries] : scan.tables) {
            same = same && index_.count(type) == entries.size() && index_.find(type) == entries;
        }
        if (!same) {
            fail("the index does not agree with the records");
        }
    }

    void check_chunks() {
        std::vector<IndexEntry> entries = index_.find(RecordType::chunk);
        std::sort(entries.begin(), entries.end(),
                  [](const IndexEntry& left, const IndexEntry& right) { return left.offset < right.offset; });
        WorkerPool workers;
        archive::CodecPool codecs;
        constexpr std::size_t batch_size = 1024;
        for (std::size_t first = 0; first < entries.size(); first += batch_size) {
            const auto batch = std::span(entries).subspan(first, std::min(batch_size, entries.size() - first));
            std::vector<std::uint32_t> sizes(batch.size());
            std::vector<std::string> problems(batch.size());
            workers.for_each(batch.size(), [&](std::uint64_t item) {
                try {
                    sizes[item] = check_chunk(batch[item], codecs);
                } catch (const Error& error) {
                    problems[item] = error.what();
                }
            });
            for (std::size_t item = 0; item < batch.size(); ++item) {
                sound_chunk_sizes_[{batch[item].minor, batch[item].major}] = sizes[item];
                result_.expanded_bytes += sizes[item];
                if (!problems[item].empty()) {
                    note(problems[item]);
                }
            }
            result_.chunks += batch.size();
            if (progress_) {
                progress_(result_.chunks, entries.size());
            }
        }
    }

    std::uint32_t check_chunk(const IndexEntry& entry, archive::CodecPool& codecs) const {
        const archive::CodecPool::Loan codec(codecs);
        file_.read_record(entry.offset, RecordType::chunk, codec->payload());
        try {
            std::array<std::byte, chunk_bytes> chunk;
            const std::uint32_t size = read_at<archive::ChunkHeader>(codec->payload(), 0).size;
            codec->unpack(codec->payload(), {entry.minor, entry.major}, slice(MutableByteView(chunk), 0, size));
            return size;
        } catch (const Error& error) {
            fail("the record at byte {}: {}", entry.offset, error.what());
        }
    }

    // What a chunk that the archive lacks may be.
    enum class Absent { damage, produced_earlier, produced_here };

    // A node of a content's tree, which stands for `size` bytes at `offset`, and could stand for `reach`.
    struct Subtree {
        ChunkId id;
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
        std::uint64_t reach = chunk_bytes;
    };
    using SubtreeSet = std::set<std::array<std::uint64_t, 4>>;

    void check_content(const Content& content, Absent absent = Absent::damage) {
        Subtree root{content.root, 0, content.size};
        while (root.reach < root.size) {
            root.reach *= archive::tree_fan_out;
        }
        SubtreeSet met;
        check_subtree(root, absent, met);
    }

    // Gives whether all of it is stored. No node is read twice, so a few records that stand for a terabyte cost little.
    bool check_subtree(const Subtree& tree, Absent absent, SubtreeSet& met) {
        if (tree.size == 0 || is_constant(tree.id)) {
            return true;
        }
        if (tree.reach == chunk_bytes) {
            return check_leaf(tree, absent);
        }
        const std::array key{tree.id.high, tree.id.low, tree.size, tree.reach};
        if (const bool is_sound = sound_subtrees_.contains(key); is_sound || !met.insert(key).second) {
            return is_sound;
        }
        const std::uint64_t step = tree.reach / archive::tree_fan_out;
        std::vector<ChunkId> children(round_up(tree.size, step) / step);
        reader_.read_chunk(tree.id, std::as_writable_bytes(std::span(children)));
        bool is_stored = true;
        for (std::uint64_t start = 0; start < tree.size; start += step) {
            const Subtree child{children[start / step], tree.offset + start, std::min(step, tree.size - start), step};
            is_stored = check_subtree(child, absent, met) && is_stored;
        }
        if (is_stored) {
            sound_subtrees_.insert(key);
        }
        return is_stored;
    }

    bool check_leaf(const Subtree& leaf, Absent absent) {
        const auto known = sound_chunk_sizes_.find(leaf.id);
        if (known == sound_chunk_sizes_.end() && absent != Absent::damage) {
            if (absent == Absent::produced_here) {
                produced_.insert(leaf.id);
            } else if (!produced_.contains(leaf.id)) {
                fail("the chunk at offset {} is neither stored nor produced since the last full state", leaf.offset);
            }
            return false;
        }
        if (known == sound_chunk_sizes_.end() || known->second != leaf.size) {
            fail("the chunk at offset {} is {}", leaf.offset,
                 known == sound_chunk_sizes_.end() ? "not in the archive" : "damaged");
        }
        return true;
    }

    void check_module(ModuleId id) {
        const Module module = reader_.module(id);
        check_content(module.image);
        for (const LinkInput& input : module.link_inputs) {
            check_content(input.image);
        }
    }

    void check_small_records() {
        reader_.provenance();
        reader_.gaps();
        for (const ModuleId id : reader_.modules()) {
            attempt(text("module {}: ", raw(id)), [this, id] { check_module(id); });
        }
        attempt("", [this] { reader_.presented_image(0); });  // throws for one that cannot be read
        for (const std::uint64_t frame : reader_.presented_frames()) {
            attempt(text("the presented image of frame {}: ", frame),
                    [this, frame] { check_content(reader_.presented_image(frame).value_or(PresentedImage{}).texels); });
        }
        for (const auto& [offset, resource] : reader_.releases()) {
            attempt(text("the release at byte {}: ", offset), [this, id = resource] { reader_.resource(id); });
        }
        for (const auto& placed : reader_.transfers()) {
            attempt(text("the transfer at byte {}: ", placed.first), [this, &placed] {
                for (const ResourceId id : {placed.second.destination.resource, placed.second.source.resource}) {
                    if (id != ResourceId{}) {
                        reader_.resource(id);
                    }
                }
            });
        }
    }

    void check_launches() {
        std::optional<std::uint64_t> previous;
        for (const LaunchEntry& entry : reader_.launches()) {
            if (previous == entry.index) {
                note(text("launch {} is recorded more than once", entry.index));
            }
            previous = entry.index;
            attempt(text("launch {}: ", entry.index), [this, &entry] { check_launch(reader_.launch(entry)); });
            ++result_.launches;
        }
    }

    void check_launch(const Launch& launch) {
        reader_.stage_dumps(launch.index);
        // A flawed launch says itself that parts of it may be missing.
        if (launch.flaws.empty()) {
            for (const Resource& resource : reader_.checked_resources(launch)) {
                if (resource.kind == ResourceKind::module_global) {
                    check_module(resource.module);
                }
            }
            check_module(launch.module);
        }
        if (launch.lean && std::exchange(full_state_, launch.lean->full_state) != launch.lean->full_state) {
            produced_.clear();
        }
        check_states(launch, &ResourceUse::before, launch.lean ? Absent::produced_earlier : Absent::damage);
        check_states(launch, &ResourceUse::after, launch.lean ? Absent::produced_here : Absent::damage);
    }

    void check_states(const Launch& launch, Content ResourceUse::*state, Absent absent) {
        const std::string kernel = short_name(launch.kernel, 60);
        for (const ResourceUse& use : launch.resources) {
            attempt(text("launch {} ({}): resource {}: ", launch.index, kernel, raw(use.resource)),
                    [&] { check_content(use.*state, absent); });
        }
    }

    archive::RecordFile file_;
    archive::Index index_;
    ArchiveReader reader_;
    const std::function<void(std::uint64_t, std::uint64_t)>& progress_;
    Verification result_;
    std::set<std::string> noted_;
    std::unordered_map<ChunkId, std::uint32_t, ChunkIdHash> sound_chunk_sizes_;  // 0 for a damaged chunk
    SubtreeSet sound_subtrees_;
    std::uint64_t full_state_ = 0;
    std::unordered_set<ChunkId, ChunkIdHash> produced_;  // by the lean launches since that full state
};

}  // namespace

Verification verify_archive(const std::filesystem::path& path,
                            const std::function<void(std::uint64_t, std::uint64_t)>& progress) {
    return Verifier(path, progress).run();
}

}  // namespace d4r

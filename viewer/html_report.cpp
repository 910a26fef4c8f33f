// Spends a report's size on what matters most: the first failure, then the other failures, then the rest.
#include "viewer/html_report.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "formats/presented.h"
#include "viewer/differences.h"
#include "viewer/page.h"
#include "viewer/presented.h"
#include "viewer/recorded_state.h"
#include "viewer/stage_tables.h"

namespace d4r::viewer {
namespace {

using compare::LaunchVerdict;

constexpr std::uint64_t most_details = 5000;
constexpr Windows few_values{8, 32};
constexpr std::array content_windows = {Windows{256, 64, true}, Windows{4096, 64, true}, Windows{65536, 64, true}};

struct Row {
    const Run* run = nullptr;
    std::size_t run_number = 0;
    std::size_t number = 0;

    const compare::LaunchResult& launch() const { return run->report.launches[number]; }
};

std::uint64_t archive_key(const std::string& path) {
    return checksum_of(bytes_of(path), 0);
}

int urgency_of(const compare::LaunchResult& launch) {
    if (launch.is_wrong()) {
        return 3;
    }
    return !launch.was_compared() ? 2 : launch.verdict == LaunchVerdict::within || launch.probes ? 1 : 0;
}

std::vector<Row> rows_by_urgency(std::span<const Run> runs) {
    std::vector<Row> rows;
    for (std::size_t run = 0; run < runs.size(); ++run) {
        for (std::size_t number = 0; number < runs[run].report.launches.size(); ++number) {
            rows.push_back({&runs[run], run, number});
        }
    }
    std::stable_sort(rows.begin(), rows.end(), [](const Row& left, const Row& right) {
        return urgency_of(left.launch()) > urgency_of(right.launch());
    });
    return rows;
}

// Null where the launches came from something else, such as frames.
std::unique_ptr<ArchiveReader> open_source_of(const compare::Report& report) {
    const std::string& path = report.is_replay ? report.archive : report.reference;
    std::error_code problem;
    if (report.launches.empty() || !std::filesystem::is_regular_file(path, problem)) {
        return nullptr;
    }
    try {
        return std::make_unique<ArchiveReader>(path);
    } catch (const Error&) {
        return nullptr;
    }
}

// Elements of the page, for as long as they fit.
class Items {
public:
    explicit Items(std::uint64_t room) : room_(room) {}

    bool add(const std::string& name, const std::string& document) {
        const std::string element = item_element(name, deflated(bytes_of(document)));
        const bool fits = elements_.size() + element.size() <= room_;
        elements_ += fits ? element : "";
        return fits;
    }
    const std::string& elements() const { return elements_; }

private:
    std::uint64_t room_;
    std::string elements_;
};

std::string detail_items(std::span<const Row> rows, std::uint64_t room, std::vector<std::string>& left_out) {
    Items items(room);
    std::size_t kept = 0;
    for (const Row& row : rows) {
        const compare::LaunchResult& launch = row.launch();
        const auto stages = launch.probes ? std::span(launch.probes->stages) : std::span<const compare::StageOutcome>();
        if (kept == most_details ||
            !items.add(text("launch/{}/{}", row.run_number, row.number), detail_document(*row.run, launch, stages))) {
            left_out.push_back(text("The arguments and figures of {} of {} are left out; failures come first.",
                                    rows.size() - kept, counted(rows.size(), "launch", "launches")));
            break;
        }
        ++kept;
    }
    return items.elements();
}

std::string stage_items(std::span<const Row> rows, std::uint64_t room, bool with_contents,
                        std::vector<std::string>& left_out) {
    Items items(room);
    std::uint64_t dropped = 0;
    for (const Row& row : rows) {
        const std::optional<compare::ProbeReport>& probes = row.launch().probes;
        for (std::size_t number = 0; probes && number < probes->stages.size(); ++number) {
            const compare::StageOutcome& stage = probes->stages[number];
            const StageDump* actual = stage.actual_sample ? &*stage.actual_sample : nullptr;
            if (!stage.expected_sample || stage.expected_sample->samples.empty() ||
                (actual == nullptr && !with_contents)) {
                continue;
            }
            const bool fits =
                dropped == 0 && items.add(text("stage/{}/{}/{}", row.run_number, row.number, number),
                                          stage_document(*stage.expected_sample, actual, 0, with_contents));
            dropped += fits ? 0 : 1;
        }
    }
    if (dropped != 0) {
        left_out.push_back(text("The values of {} are left out, to fit --html-limit.", counted(dropped, "stage")));
    }
    return items.elements();
}

// The most urgent frame may take half of the room, and the others share the rest.
std::string presented_items(std::span<const Row> rows, std::uint64_t room, std::vector<std::string>& left_out) {
    constexpr std::size_t most_frames = 200;
    std::vector<const Row*> firsts;
    std::map<const Run*, std::set<std::uint64_t>> waiting;
    for (const Row& row : rows) {
        const auto [frames, is_new] = waiting.try_emplace(row.run);
        if (is_new && row.run->archive != nullptr) {
            const std::vector<std::uint64_t> all = row.run->archive->presented_frames();
            frames->second.insert(all.begin(), all.end());
        }
        if (frames->second.erase(row.launch().frame) != 0) {
            firsts.push_back(&row);
        }
    }
    Items items(room);
    std::size_t kept = 0;
    const std::size_t count = std::min(firsts.size(), most_frames);
    for (const Row* row : std::span(firsts).first(count)) {
        const std::uint64_t frame = row->launch().frame;
        try {
            if (const std::optional<PresentedImage> image = row->run->archive->presented_image(frame)) {
                const std::uint64_t allowance = room / 2 / (row == firsts.front() ? 1 : count - 1);
                kept += items.add(text("presented/{}/{}", row->run_number, frame),
                                  PresentedPicture(*row->run->archive, *image).item(allowance));
            }
        } catch (const Error& error) {
            left_out.push_back(text("The presented image of frame {} cannot be read: {}.", frame, error.what()));
            break;
        }
    }
    if (kept != firsts.size()) {
        left_out.push_back(text("The presented images of {} of {} are left out; failures come first.",
                                firsts.size() - kept, counted(firsts.size(), "frame")));
    }
    return items.elements();
}

std::vector<Excerpt> excerpts_of(std::span<const Row> rows, const Spool& spool) {
    std::map<std::tuple<std::uint64_t, std::uint64_t, ResourceId>, std::vector<Piece>> pieces;
    for (const Piece& piece : spool.pieces()) {
        pieces[{piece.archive, piece.launch, piece.resource}].push_back(piece);
    }
    std::vector<Excerpt> excerpts;
    for (const Row& row : rows) {
        for (const compare::ResourceResult& result : row.launch().resources) {
            auto found =
                pieces.extract({archive_key(row.run->report.archive), row.launch().index, result.use.resource});
            const bool differs = result.verdict != LaunchVerdict::identical;
            if (found || differs) {
                const double weight = !differs ? 0.5 : &row == &rows.front() ? 12 : row.launch().is_wrong() ? 1 : 0.25;
                excerpts.push_back({text("{}/{}/{}", row.run_number, row.number, raw(result.use.resource)), weight,
                                    differs, found ? std::move(found.mapped()) : std::vector<Piece>()});
            }
        }
    }
    return excerpts;
}

}  // namespace

compare::Witness HtmlReport::witness() {
    return [this](const std::string& archive, std::uint64_t launch, const Resource& resource,
                  const compare::ResourceResult& result, const compare::States& states) {
        if (result.verdict == LaunchVerdict::identical || !result.difference) {
            return;
        }
        const std::lock_guard lock(mutex_);
        const Piece piece{archive_key(archive), launch, resource.id};
        try {
            keep(piece, resource, result, states);
        } catch (const std::exception& error) {
            keep_absence(piece, error.what());
        }
    };
}

void HtmlReport::keep(Piece piece, const Resource& resource, const compare::ResourceResult& result,
                      const compare::States& states) {
    const bool is_image = resource.kind == ResourceKind::array && resource.shape.texel.is_known();
    Tally& tally = spool_.tally((is_image ? 2 : 0) + (result.verdict == LaunchVerdict::within ? 1 : 0));
    if (tally.least_bytes >= options_.most_bytes || tally.resources >= most_details) {
        return;
    }
    // Before compression. The Nth resource of its sort will never get much more than an Nth of the file.
    const std::uint64_t allowance = options_.most_bytes * (tally.resources == 0 ? 4 : 2) / (tally.resources + 1);
    const std::uint64_t first_offset = result.difference->first_offset;
    const std::uint64_t offset = first_offset < resource.size ? first_offset : 0;
    ++tally.resources;
    tally.least_bytes += item_element_bytes(
        is_image ? keep_image(piece, SlicePair(resource.shape, offset, states.expected, &states.actual), allowance)
                 : keep_buffer(piece, states, offset, allowance));
}

std::uint64_t HtmlReport::keep_image(Piece piece, const SlicePair& slices, std::uint64_t allowance) {
    std::uint64_t least = 0;
    for (const PieceKind kind : {PieceKind::overview, PieceKind::window}) {
        piece.kind = kind;
        for (const Patch& patch : kind == PieceKind::overview ? slices.overviews() : slices.windows()) {
            if (least == 0 || slices.packed_size(patch) <= allowance) {
                const Bytes bytes = deflated(slices.packed(patch));
                piece.patch = patch;
                spool_.add(piece, bytes);
                least = least == 0 ? bytes.size() : least;
            }
        }
    }
    return least;
}

std::uint64_t HtmlReport::keep_buffer(Piece piece, const compare::States& states, std::uint64_t offset,
                                      std::uint64_t allowance) {
    piece.kind = PieceKind::values;
    const Json map = difference_map(states.expected, states.actual);
    const auto add = [&](Windows windows) {
        const Bytes bytes = deflated(bytes_of(windows_document(states.expected, states.actual, map, offset, windows)));
        spool_.add(piece, bytes);
        return bytes.size();
    };
    const std::uint64_t least = add(few_values);
    for (const Windows windows : content_windows) {
        // Two sides, with two digits for each byte.
        const std::uint64_t bytes = std::min(windows.bytes * windows.most, states.expected.size());
        if (!options_.with_contents || 4 * bytes > allowance) {
            break;
        }
        add(windows);
        if (bytes == states.expected.size()) {
            break;
        }
    }
    return least;
}

void HtmlReport::keep_absence(Piece piece, std::string_view reason) {
    constexpr std::size_t longest_reason = 400;
    piece.kind = PieceKind::absence;
    try {
        spool_.add(piece, bytes_of(reason.substr(0, longest_reason)));
    } catch (const Error&) {
        // With a full disk the report says only that the contents were left out.
        return;
    }
}

// The images that did not differ, as they were recorded: a witness sees them before it knows that the launch fails.
void HtmlReport::keep_inputs(const Run& run, const compare::LaunchResult& result) {
    constexpr std::size_t most_inputs = 16;
    std::size_t kept = 0;
    for (const compare::ResourceResult& input : result.resources) {
        const Resource& resource = run.report.resources.at(input.use.resource);
        if (input.verdict != LaunchVerdict::identical || resource.kind != ResourceKind::array || ++kept > most_inputs) {
            continue;
        }
        const Piece piece{archive_key(run.report.archive), result.index, resource.id};
        try {
            if (const std::optional<Launch> launch = find_launch(run.archive, result.index)) {
                const RecordedState state(*run.archive, *launch, resource.id, StateMoment::after);
                keep_image(piece, SlicePair(resource.shape, 0, state, nullptr), options_.most_bytes / 8);
            }
        } catch (const Error& error) {
            keep_absence(piece, error.what());
        }
    }
}

std::string HtmlReport::render(std::span<const compare::Report> reports) {
    std::vector<std::unique_ptr<ArchiveReader>> archives;
    std::vector<Run> runs;
    std::string items;
    for (const compare::Report& report : reports) {
        runs.push_back({report, archives.emplace_back(open_source_of(report)).get()});
        items += item_element(text("launches/{}", runs.size() - 1), deflated(bytes_of(launches_document(runs.back()))));
    }
    const std::string title = title_of(reports, true);
    const auto index_item = [&reports](const std::vector<std::string>& lines) {
        return item_element("index", deflated(bytes_of(index_document(reports, true, lines))));
    };
    constexpr std::uint64_t room_for_omissions = 4096;
    const std::uint64_t fixed_bytes = report_page(title, index_item({})).size() + room_for_omissions;
    const auto room = [&] { return options_.most_bytes - std::min(options_.most_bytes, fixed_bytes + items.size()); };

    const std::vector<Row> rows = rows_by_urgency(runs);
    std::vector<std::string> left_out;
    items += detail_items(rows, room() / 3, left_out);
    items += stage_items(rows, room() / 3, options_.with_contents, left_out);
    items += presented_items(rows, room() / 4, left_out);
    if (!rows.empty() && urgency_of(rows.front().launch()) > 0) {
        keep_inputs(*rows.front().run, rows.front().launch());
    }
    std::vector<Excerpt> excerpts = excerpts_of(rows, spool_);
    choose_pieces(excerpts, room());
    items += excerpt_items(excerpts, spool_);
    spool_.clear();

    const std::vector<std::string> omissions = omissions_of(excerpts);
    left_out.insert(left_out.begin(), omissions.begin(), omissions.end());
    if (!options_.with_contents && !excerpts.empty()) {
        left_out.emplace_back(
            "Buffers and dumped registers can hold weights, so only their first differing values are here. "
            "--html-contents adds more.");
    }
    return report_page(title, items + index_item(left_out));
}

}  // namespace d4r::viewer

// An item's name is parsed into numbers and fixed words, and nothing else of a request is looked at.
#include "viewer/browser.h"

#include <algorithm>
#include <charconv>

#include "formats/presented.h"
#include "viewer/differences.h"
#include "viewer/page.h"
#include "viewer/presented.h"
#include "viewer/stage_tables.h"

namespace d4r::viewer {
namespace {

constexpr std::uint64_t most_bytes_at_once = std::uint64_t{1} << 30;

struct NoSuchItem : std::exception {};

bool are_comparable(const StageDump& left, const StageDump& right) {
    return (left.matrix && right.matrix) ||
           std::equal(left.registers.begin(), left.registers.end(), right.registers.begin(), right.registers.end(),
                      [](const StageRegister& one, const StageRegister& other) { return one.type == other.type; });
}

}  // namespace

// Takes the parts of a name from the front. All throw NoSuchItem.
class Browser::Request {
public:
    explicit Request(std::string_view name) : rest_(name) {}

    bool is_done() const { return rest_.empty(); }

    std::string_view word() {
        const std::string_view part = rest_.substr(0, rest_.find('/'));
        rest_.remove_prefix(std::min(rest_.size(), part.size() + 1));
        return part;
    }

    std::uint64_t number(std::uint64_t end = UINT64_MAX) {
        const std::string_view part = word();
        std::uint64_t value = 0;
        const auto [stop, problem] = std::from_chars(part.begin(), part.end(), value);
        if (problem != std::errc{} || stop != part.end() || value >= end) {
            throw NoSuchItem();
        }
        return value;
    }

    const compare::LaunchResult& launch(const compare::Report& report) {
        return report.launches[number(report.launches.size())];
    }

private:
    std::string_view rest_;
};

compare::Report listing_of(const std::string& path, const ArchiveReader& archive, const Selection& selection) {
    compare::Report report;
    report.archive = path;
    report.recording = archive.provenance();
    report.gaps = archive.gaps();
    const std::vector<LaunchEntry> entries = archive.launches(selection);
    report.launches.reserve(entries.size());
    for (const LaunchEntry& entry : entries) {
        compare::LaunchResult& result = report.launches.emplace_back();
        result.index = entry.index;
        result.frame = entry.frame;
        try {
            Launch launch = archive.launch(entry);
            result.kernel = std::move(launch.kernel);
            result.flaws = std::move(launch.flaws);
        } catch (const Error& error) {
            result.kernel = "(unreadable)";
            result.message = error.what();
        }
    }
    return report;
}

Browser::Browser(const compare::Report& report, const ArchiveReader& archive, const ArchiveReader* other)
    : run_{report, &archive, other != nullptr}, other_(other) {}

std::string Browser::page() const {
    return served_page(title_of({&run_.report, 1}, run_.compared));
}

std::optional<std::string> Browser::item(std::string_view name) const {
    try {
        Request request(name);
        std::string contents = answer(request);
        return request.is_done() ? std::optional(std::move(contents)) : std::nullopt;
    } catch (const NoSuchItem&) {
        return std::nullopt;
    }
}

std::string Browser::answer(Request& request) const {
    const std::string_view kind = request.word();
    if (kind == "index") {
        return index_document({&run_.report, 1}, run_.compared, {});
    }
    if (kind == "bytes" || kind == "map" || kind == "next" || kind == "previous") {
        return content_item(kind, request);
    }
    request.number(1);  // the run: a report can have several
    if (kind == "launches") {
        return launches_document(run_);
    }
    if (kind == "launch") {
        return launch_item(request);
    }
    if (kind == "stage") {
        return stage_item(request);
    }
    if (kind == "presented") {
        if (const std::optional<PresentedImage> image = run_.archive->presented_image(request.number())) {
            return PresentedPicture(*run_.archive, *image).item();
        }
    }
    throw NoSuchItem();
}

std::string Browser::launch_item(Request& request) const {
    const compare::LaunchResult& result = request.launch(run_.report);
    std::vector<compare::StageOutcome> stages;
    for (const auto& [expected, actual] : dumps_of(result)) {
        stages.push_back(actual ? compare::compare_stage(expected, *actual) : compare::describe_stage(expected));
    }
    return detail_document(run_, result, stages);
}

std::string Browser::stage_item(Request& request) const {
    const std::vector<DumpPair> dumps = dumps_of(request.launch(run_.report));
    const auto& [expected, actual] = dumps[request.number(dumps.size())];
    const auto sample = request.is_done() ? std::nullopt : std::optional<std::size_t>(request.number());
    return stage_document(expected, actual ? &*actual : nullptr, sample, true);
}

std::string Browser::content_item(std::string_view kind, Request& request) const {
    const compare::LaunchResult& result = request.launch(run_.report);
    const ResourceId resource{request.number()};
    const RecordedState left = state_of(result, resource, request.word());
    if (kind == "bytes") {
        const std::uint64_t offset = request.number();
        const std::uint64_t size = request.number();
        if (size > most_bytes_at_once) {
            fail("{} are too much to show at once.", byte_count_text(size));
        }
        return std::string(characters_of(left.read(offset, size)));
    }
    const RecordedState right = state_of(result, resource, request.word());
    if (left.size() != right.size()) {
        fail("The two sides have {} and {} bytes.", left.size(), right.size());
    }
    if (kind == "map") {
        return difference_map(left, right).document();
    }
    const std::uint64_t offset = request.number();
    return Json(kind == "next" ? next_difference(left, right, offset) : previous_difference(left, right, offset))
        .document();
}

RecordedState Browser::state_of(const compare::LaunchResult& result, ResourceId resource, std::string_view side) const {
    if (side == "before" || side == "reference") {
        if (const std::optional<Launch> launch = find_launch(run_.archive, result.index)) {
            return {*run_.archive, *launch, resource, side == "before" ? StateMoment::before : StateMoment::after};
        }
    }
    const auto compared = std::find_if(result.resources.begin(), result.resources.end(),
                                       [resource](const auto& each) { return each.use.resource == resource; });
    if (side == "replay" && compared != result.resources.end()) {
        if (const std::optional<Launch> launch = find_launch(other_, result.other_index)) {
            return {*other_, *launch, compared->other, StateMoment::after};
        }
    }
    throw NoSuchItem();
}

// A replayed archive may hold both sides of a stage. Otherwise the first archive's dump stands for the reference.
std::vector<Browser::DumpPair> Browser::dumps_of(const compare::LaunchResult& result) const {
    std::vector<StageDump> dumps = run_.archive->stage_dumps(result.index);
    std::vector<StageDump> others =
        other_ != nullptr ? other_->stage_dumps(result.other_index) : std::vector<StageDump>();
    const auto is_reference = [](const StageDump& dump) { return dump.is_reference; };
    if (std::any_of(others.begin(), others.end(), is_reference)) {
        dumps.clear();
    } else if (!others.empty()) {
        std::erase_if(dumps, is_reference);
        for (StageDump& dump : dumps) {
            dump.is_reference = true;
        }
    }
    std::move(others.begin(), others.end(), std::back_inserter(dumps));
    std::stable_partition(dumps.begin(), dumps.end(), is_reference);

    std::vector<DumpPair> pairs;
    for (StageDump& dump : dumps) {
        const auto partner = std::find_if(pairs.begin(), pairs.end(), [&dump](const DumpPair& pair) {
            return pair.expected.name == dump.name && pair.expected.is_reference && !dump.is_reference &&
                   !pair.actual && are_comparable(pair.expected, dump);
        });
        if (partner == pairs.end()) {
            pairs.push_back({std::move(dump)});
        } else {
            partner->actual = std::move(dump);
        }
    }
    return pairs;
}

}  // namespace d4r::viewer

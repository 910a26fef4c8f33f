// Reads JSON reports back, to outline them and to join them. Launches are taken one at a time, since there may be many.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <set>

#include "compare/ci/merge.h"
#include "compare/ci/outline.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/text_files.h"

namespace d4r::compare {
namespace {

using Stored = nlohmann::ordered_json;

template <typename Verdict>
Verdict verdict_in(const Stored& json) {
    for (auto code = raw(Verdict{}); code <= raw(Verdict::error); ++code) {
        if (json.at("verdict").get<std::string>() == name_of(Verdict{code})) {
            return Verdict{code};
        }
    }
    fail("it has an unknown verdict");
}

// Empty for a key that is absent or null.
std::string words_at(const Stored& json, const char* key) {
    return json.contains(key) && json.at(key).is_string() ? json.at(key).get<std::string>() : "";
}

// The library would convert any number, whether or not it fits.
template <typename Count = std::uint64_t>
Count count_at(const Stored& json, const std::string& key) {
    const Stored& value = json.at(key);
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > std::numeric_limits<Count>::max()) {
        fail("its \"{}\" is not a whole number from 0 to {}", key, std::numeric_limits<Count>::max());
    }
    return value.get<Count>();
}

// Gives all but the launches, which go to `take`.
Stored read_report(std::string_view json, const std::function<void(const Stored&)>& take) {
    constexpr int deepest = 64;
    bool in_launches = false;
    const auto filter = [&](int depth, Stored::parse_event_t event, Stored& parsed) {
        if (depth > deepest) {
            fail("it is nested too deeply for a report");
        }
        if (depth == 1 && event == Stored::parse_event_t::key) {
            in_launches = parsed == "launches";
        }
        const bool is_launch = in_launches && depth == 2 && event == Stored::parse_event_t::object_end;
        if (is_launch) {
            take(parsed);
        }
        return !is_launch;
    };
    Stored head = Stored::parse(json, filter);
    if (!head.is_object() || !head.contains("schema") || !head.contains("verdict") || !head.contains("launches")) {
        fail("it is not a report that --json wrote");
    }
    if (head.at("schema") != 1) {
        fail("it has schema {}; this version reads 1", head.at("schema").dump());
    }
    head.erase("launches");
    return head;
}

// A report of one archive is that archive's head itself.
std::vector<Stored> heads_in(const Stored& head) {
    return head.contains("archives") ? head.at("archives").get<std::vector<Stored>>() : std::vector<Stored>(1, head);
}

LaunchOutline launch_outline(const Stored& json) {
    LaunchOutline launch{count_at(json, "index"), count_at(json, "frame"), words_at(json, "kernel"),
                         verdict_in<LaunchVerdict>(json)};
    launch.is_wrong = json.value("wrong", launch.verdict == LaunchVerdict::different);
    launch.seconds = json.at("seconds").is_number() ? json.at("seconds").get<double>() : 0;
    launch.notes = json.value("notes", std::vector<std::string>());
    const auto take_psnr = [&launch](const Stored& part) {
        if (part.contains("psnr") && part.at("psnr").is_number()) {
            const auto decibels = part.at("psnr").get<double>();
            launch.lowest_psnr = std::min(launch.lowest_psnr.value_or(decibels), decibels);
        }
    };
    for (const Stored& resource : json.at("resources")) {
        take_psnr(resource);
        std::ranges::for_each(resource.value("values", std::vector<Stored>()), take_psnr);
    }
    return launch;
}

std::string divergence_outline(const Stored& found) {
    std::string line = text("launch {} ({})", found.at("launch").dump(), short_name(words_at(found, "kernel"), 60));
    for (const char* key : {"stage", "line", "register"}) {
        if (const Stored value = found.value(key, Stored()); !value.is_null()) {
            line += text(", {} {}", key, value.is_string() ? value.get<std::string>() : value.dump());
        }
    }
    const std::string instruction = words_at(found, "text");
    return instruction.empty() ? line : text("{}: {}", line, instruction);
}

ArchiveOutline archive_outline(const Stored& head) {
    ArchiveOutline archive{words_at(head, "archive")};
    const auto add_fact = [&archive](const char* name, const std::string& value) {
        if (!value.empty()) {
            archive.facts.emplace_back(name, value);
        }
    };
    add_fact("reference", words_at(head.at("reference"), "name"));
    add_fact("engine", words_at(head, "engine"));
    for (const Stored& use : head.at("devices")) {
        add_fact("device", text("{}: {}", words_at(use, "backend"), words_at(use, "device")));
    }
    if (head.contains("shard")) {
        add_fact("shard", text("{}/{}", head.at("shard").at("index").dump(), head.at("shard").at("count").dump()));
    }
    archive.psnr_definition = text("{} ({})", words_at(head, "psnr_definition"),
                                   words_at(head.value("psnr_settings", Stored::object()), "description"));
    if (const Stored found = head.value("first_divergence", Stored()); found.is_object()) {
        archive.first_divergence = divergence_outline(found);
    }
    archive.warnings = head.at("warnings").get<std::vector<std::string>>();
    return archive;
}

struct StoredLaunch {
    std::string archive;  // if the report has several
    std::uint64_t index = 0;
    std::string json;
};

struct StoredShard {
    std::string path;
    Judgement judgement;
    std::uint32_t index = 1;
    std::uint32_t count = 1;
    std::vector<Stored> heads;
    std::vector<StoredLaunch> launches;
};

// A report without shards is the only one of its job.
StoredShard read_shard(const std::string& path) {
    StoredShard shard{path};
    const Stored head = read_report(read_text_file(path), [&shard](const Stored& json) {
        shard.launches.push_back({words_at(json, "archive"), launch_outline(json).index, json.dump()});
    });
    shard.judgement = {verdict_in<RunVerdict>(head), words_at(head, "reason")};
    shard.heads = heads_in(head);
    // What the outline needs is checked now, while there is still a file to blame.
    std::ranges::for_each(shard.heads, archive_outline);
    if (shard.heads.empty() || head.contains("merged")) {
        fail("it is a merged report; name the shards' own");
    }
    if (const Stored& first = shard.heads.front(); first.contains("shard")) {
        shard.index = count_at<std::uint32_t>(first.at("shard"), "index");
        shard.count = count_at<std::uint32_t>(first.at("shard"), "count");
    }
    if (shard.index == 0 || shard.index > shard.count) {
        fail("it claims to be shard {} of {}", shard.index, shard.count);
    }
    return shard;
}

// Empty if the two are parts of one job. Jobs may have their files in other folders, so only names are compared.
std::string disagreement(const StoredShard& one, const StoredShard& other) {
    if (one.count != other.count || one.heads.size() != other.heads.size()) {
        return one.count != other.count ? "number of shards" : "number of archives";
    }
    const auto name_at = [](const Stored& json, const char* key) {
        return std::filesystem::path(words_at(json, key)).filename();
    };
    for (std::size_t place = 0; place < one.heads.size(); ++place) {
        const Stored& left = one.heads[place];
        const Stored& right = other.heads[place];
        for (const char* key : {"gates", "psnr_settings", "chained"}) {
            if (left.value(key, Stored()) != right.value(key, Stored())) {
                return text("value of \"{}\"", key);
            }
        }
        if (name_at(left, "engine") != name_at(right, "engine") ||
            name_at(left.at("reference"), "name") != name_at(right.at("reference"), "name")) {
            return "engine or reference";
        }
        // A shard that could not open its archive has no digest, and an error of its own.
        const std::string job = words_at(left.value("shard", Stored::object()), "job");
        const std::string other_job = words_at(right.value("shard", Stored::object()), "job");
        if (job != other_job && !job.empty() && !other_job.empty()) {
            return "archive or selection";
        }
    }
    return "";
}

void add_fallback(const Stored& fallback, Stored& fallbacks) {
    for (Stored& known : fallbacks) {
        if (known.at("kernel") == fallback.at("kernel") && known.at("reason") == fallback.at("reason")) {
            known["launches"] = count_at(known, "launches") + count_at(fallback, "launches");
            return;
        }
    }
    fallbacks.push_back(fallback);
}

// Shards come in the order of their launches, so the first value that is not null is the run's first.
void join_head(const Stored& head, Stored& joint) {
    for (const auto& item : head.items()) {
        const Stored& value = item.value();
        Stored& kept = joint[item.key()];
        if (kept.is_null()) {
            kept = value;
        } else if (item.key() == "counts") {
            for (const auto& count : value.items()) {
                const std::string& name = count.key();
                kept[name] = (kept.contains(name) ? count_at(kept, name) : 0) + count_at(value, name);
            }
        } else if (kept.is_array() && value.is_array()) {
            for (const Stored& entry : value) {
                if (item.key() == "fallbacks") {
                    add_fallback(entry, kept);
                } else if (std::find(kept.begin(), kept.end(), entry) == kept.end()) {
                    kept.push_back(entry);
                }
            }
        }
    }
}

class Merger {
public:
    Merged merge(const std::vector<std::string>& paths) {
        for (const std::string& path : paths) {
            try {
                add(read_shard(path));
            } catch (const Stored::exception& error) {
                problems_.push_back(text("{} is not a whole report: {}", path, error.what()));
            } catch (const Error& error) {
                const std::string_view reason = error.what();
                problems_.push_back(reason.find(path) == std::string::npos ? text("{}: {}", path, reason)
                                                                           : error.what());
            }
        }
        find_missing();
        // Some keys are first looked at when two reports meet.
        try {
            return joined(paths);
        } catch (const Stored::exception& error) {
            problems_.push_back(text("one of the reports is not whole: {}", error.what()));
        } catch (const Error& error) {
            problems_.push_back(text("one of the reports is not whole: {}", error.what()));
        }
        shards_.clear();
        return joined(paths);
    }

private:
    Merged joined(const std::vector<std::string>& paths) {
        std::vector<const StoredLaunch*> launches;
        Stored archives = Stored::array();
        for (std::size_t place = 0; !shards_.empty() && place < shards_.begin()->second.heads.size(); ++place) {
            archives.push_back(joint_head(place, launches));
        }
        const Judgement judgement = judge_shards([](const StoredShard& shard) { return shard.judgement; });
        Stored head = archives.size() == 1 ? archives.front() : Stored{{"schema", 1}, {"archives", archives}};
        set_judgement(judgement, head);
        head["merged"] = {{"shards", count_}, {"reports", paths}, {"missing", missing_}, {"problems", problems_}};
        head["launches"] = Stored::array();
        std::string json = head.dump(2, ' ', false, Stored::error_handler_t::replace);
        json.erase(json.rfind(']'));
        for (const StoredLaunch* launch : launches) {
            json.append(launch == launches.front() ? "\n    " : ",\n    ").append(launch->json);
        }
        return {judgement, json + "\n  ]\n}\n", table()};
    }

    void add(StoredShard shard) {
        for (const auto& [index, known] : shards_) {
            if (const std::string matter = disagreement(known, shard); !matter.empty()) {
                fail("{} is not of the same job as {}: it has another {}", shard.path, known.path, matter);
            }
            if (index == shard.index) {
                fail("{} and {} are both shard {} of {}", known.path, shard.path, index, shard.count);
            }
        }
        count_ = shard.count;
        const std::uint32_t index = shard.index;
        shards_.emplace(index, std::move(shard));
    }

    void find_missing() {
        constexpr std::size_t most_named = 20;
        std::string list;
        for (std::uint32_t index = 1; index <= count_ && missing_.size() < most_named; ++index) {
            if (!shards_.contains(index)) {
                list += text("{}{}", missing_.empty() ? "" : ", ", index);
                missing_.push_back(index);
            }
        }
        if (const std::size_t lacking = count_ - shards_.size(); lacking != 0) {
            problems_.push_back(text("{} {}{} of {} {} missing", lacking == 1 ? "shard" : "shards", list,
                                     lacking > most_named ? " and more" : "", count_, lacking == 1 ? "is" : "are"));
        }
    }

    Stored joint_head(std::size_t place, std::vector<const StoredLaunch*>& launches) {
        Stored joint = Stored::object();
        std::set<std::uint64_t> indices;
        std::uint64_t wanted = 0;
        for (auto& [index, shard] : shards_) {
            const Stored& head = shard.heads[place];
            join_head(head, joint);
            if (head.contains("shard") && head.at("shard").contains("total_launches")) {
                wanted = std::max(wanted, count_at(head.at("shard"), "total_launches"));
            }
            for (StoredLaunch& launch : shard.launches) {
                if (shard.heads.size() > 1 && launch.archive != words_at(head, "archive")) {
                    continue;
                }
                if (launch.archive != words_at(joint, "archive") && !launch.archive.empty()) {
                    Stored renamed = Stored::parse(launch.json);
                    renamed["archive"] = joint.at("archive");
                    launch.json = renamed.dump();
                }
                indices.insert(launch.index);
                launches.push_back(&launch);
            }
        }
        if (indices.size() < wanted && problems_.empty()) {
            problems_.push_back(text("the shards hold only {} of the {} launches of {}", indices.size(), wanted,
                                     words_at(joint, "archive")));
        }
        launch_count_ += indices.size();
        joint.erase("shard");
        set_judgement(
            judge_shards([place](const StoredShard& shard) {
                return Judgement{verdict_in<RunVerdict>(shard.heads[place]), words_at(shard.heads[place], "reason")};
            }),
            joint);
        return joint;
    }

    Judgement judge_shards(const std::function<Judgement(const StoredShard&)>& judgement_of) const {
        for (const RunVerdict verdict : {RunVerdict::fail, RunVerdict::error}) {
            for (const auto& [index, shard] : shards_) {
                if (const Judgement own = judgement_of(shard); own.verdict == verdict) {
                    const std::string also = problems_.empty() ? "" : "; also, " + problems_.front();
                    return {verdict, printable(text("shard {} of {}: {}{}", index, count_, own.reason, also))};
                }
            }
        }
        if (!problems_.empty() || shards_.empty()) {
            return {RunVerdict::error, problems_.empty() ? "there are no reports" : printable(problems_.front())};
        }
        return count_ == 1 ? judgement_of(shards_.begin()->second)
                           : Judgement{RunVerdict::pass, text("all {} shards pass, with {} in all", count_,
                                                              counted(launch_count_, "launch", "launches"))};
    }

    static void set_judgement(const Judgement& judgement, Stored& head) {
        head["verdict"] = name_of(judgement.verdict);
        head["reason"] = judgement.reason;
    }

    std::string table() const {
        Table table({{"shard", Table::Align::right}, {"launches", Table::Align::right}, {"verdict"}, {"report"}});
        for (const auto& [index, shard] : shards_) {
            table.add_row({text("{}/{}", index, count_), text("{}", shard.launches.size()),
                           std::string(name_of(shard.judgement.verdict)), printable(shard.path)});
            table.add_note(2, printable(shard.judgement.reason));
        }
        std::string output = shards_.empty() ? "" : table.render() + '\n';
        for (std::size_t place = 1; place < problems_.size(); ++place) {
            output += text("Also: {}.\n", printable(problems_[place]));
        }
        return output;
    }

    std::map<std::uint32_t, StoredShard> shards_;
    std::uint32_t count_ = 0;
    std::uint64_t launch_count_ = 0;
    std::vector<std::uint32_t> missing_;
    std::vector<std::string> problems_;
};

}  // namespace

Outline outline_of(const std::string& json) {
    try {
        std::map<std::string, std::vector<LaunchOutline>> launches;
        const Stored head = read_report(json, [&launches](const Stored& launch) {
            launches[words_at(launch, "archive")].push_back(launch_outline(launch));
        });
        Outline outline{{verdict_in<RunVerdict>(head), words_at(head, "reason")}};
        for (const Stored& part : heads_in(head)) {
            ArchiveOutline& archive = outline.archives.emplace_back(archive_outline(part));
            archive.launches.swap(launches[head.contains("archives") ? archive.name : ""]);
        }
        return outline;
    } catch (const Stored::exception& error) {
        fail("it is not a whole report: {}", error.what());
    }
}

Merged merge_reports(const std::vector<std::string>& paths) {
    return Merger().merge(paths);
}

}  // namespace d4r::compare

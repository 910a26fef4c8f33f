// Writes each module and resource once, and keeps the tally that d4r-capture reads.
#include "capture/recorder/run_archive.h"

#include <ctime>

#include "capture/writing/timings.h"
#include "formats/files.h"
#include "formats/version.h"

namespace d4r::capture {
namespace {

// A fault in the setting tends to mark every launch, and the summary has the count.
constexpr std::uint64_t most_reported_launches = 3;

std::vector<std::string> own_command_line() {
    std::vector<std::string> words;
    std::error_code ignored;
    const Bytes line =
        std::filesystem::exists("/proc/self/cmdline", ignored) ? read_file("/proc/self/cmdline") : Bytes();
    for (std::string_view rest = characters_of(line); !rest.empty();) {
        rest.remove_prefix(std::min(words.emplace_back(rest.substr(0, rest.find('\0'))).size() + 1, rest.size()));
    }
    return words;
}

}  // namespace

RunArchive::RunArchive(const Settings& settings)
    : settings_(settings), claim_(settings.output), writer_(claim_.path()), states_(writer_, settings.workers) {
    write_provenance({});
}

void RunArchive::write_provenance(Provenance device) {
    device.tool_version = tool_version();
    device.command = own_command_line();
    device.start_time = std::time(nullptr);
    for (const OptionName& name : option_names) {
        if (const std::string& value = settings_.options.*name.value; !value.empty()) {
            device.settings.emplace_back(name.flag, value);
        }
    }
    device.settings.insert(device.settings.end(), settings_.environment.begin(), settings_.environment.end());
    writer_.write(device);
}

void RunArchive::write_release(ResourceId resource) {
    states_.in_order([this, resource] {
        if (resources_.erase(resource) != 0) {
            writer_.write_release(resource);
        }
    });
}

void RunArchive::write_gap(const std::string& reason) {
    states_.in_order([this, reason] {
        has_gap_ = true;
        writer_.write_gap(reason);
        publish_tally();
    });
}

void RunArchive::finish() {
    {
        const Stopwatch stopwatch(Cost::finishing);
        states_.drain();
        writer_.finish();
    }
    tally_.is_complete = !has_gap_;
    publish_tally();
    if (!claim_.is_watched()) {
        report(summary_line(tally_, std::chrono::steady_clock::now() - began_, claim_.path()));
    }
    if (settings_.reports_timings) {
        for (const std::string& line : timing_lines(writer_.time_writing())) {
            report(line);
        }
    }
    tally_.is_complete = false;  // until what is written from now on has been finished too
}

void RunArchive::declare(const LoadedModule& module) {
    if (!modules_.insert(module.id).second) {
        return;
    }
    Module record{.id = module.id, .image = writer_.store(module.image, 1), .jit_options = module.jit_options};
    if (module.link) {
        for (const LinkSource& source : module.link->sources) {
            record.link_inputs.push_back({source.type, writer_.store(source.image, 1)});
        }
    }
    writer_.write(record);
}

void RunArchive::declare(const LiveResource& resource) {
    if (resources_.insert(resource.record.id).second) {
        if (resource.module) {
            declare(*resource.module);
        }
        writer_.write(resource.record);
    }
}

void RunArchive::describe_device(const Provenance& device) {
    if (tally_.launches == 0) {
        write_provenance(device);
    }
}

void RunArchive::write(const Launch& launch) {
    writer_.write(launch);
    ++tally_.launches;
    if (std::exchange(last_frame_, launch.frame) != launch.frame) {
        ++tally_.frames;
    }
    if (!launch.flaws.empty() && ++tally_.flawed_launches <= most_reported_launches) {
        report(text("launch {} ({}) is marked: {}", launch.index, launch.kernel, launch.flaws.front().reason));
    }
    publish_tally();
}

void RunArchive::publish_tally() {
    tally_.bytes = writer_.bytes_written();
    claim_.publish(tally_);
}

}  // namespace d4r::capture

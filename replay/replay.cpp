// Supervises the processes that replay, so that every selected launch gets a verdict whatever becomes of them.
#include "replay/replay.h"

#include <utility>

#include "formats/overwriting.h"
#include "formats/version.h"
#include "replay/backend_choice.h"
#include "replay/planning.h"
#include "replay/worker.h"

namespace d4r::replay {
namespace {

using compare::LaunchResult;
using compare::LaunchVerdict;
using compare::ReferenceKind;

// Lets a back end that watches the time itself say where the kernel was.
constexpr std::chrono::milliseconds timeout_grace{500};

// Says who ran each launch, and holds what it cost against its caps.
void add_steps(const Stage& stage, bool measures, std::span<LaunchResult> results) {
    for (const Step& step : stage.steps) {
        for (LaunchResult& result : results.subspan(step.first - stage.first, step.count)) {
            result.backend = step.backend;
            result.entry = step.coverage.entry;
            result.fallback_reason = step.coverage.reason;
        }
        LaunchResult& first = results[step.first - stage.first];
        if (!first.cost && !step.coverage.figures.empty() && (measures || step.coverage.caps.any())) {
            first.cost.emplace();
            for (const auto& [kernel, figures] : step.coverage.figures) {
                first.cost->kernels.push_back({kernel, figures});
            }
        }
        if (first.cost) {
            first.caps = compare::check_caps(first.cost->kernels, step.coverage.caps);
        }
    }
    for (const Step& step : stage.reference_steps) {
        for (LaunchResult& result : results.subspan(step.first - stage.first, step.count)) {
            result.reference = {step.backend, step.coverage.entry, step.coverage.reason,
                                result.reference ? result.reference->cost : std::nullopt};
        }
    }
}

class Supervisor {
public:
    Supervisor(Setup& setup, compare::Report& report) : setup_(setup), options_(setup.options), report_(report) {}

    void replay_all() {
        try {
            plan_stages(setup_, report_);
        } catch (const Error&) {
            report_.engine_files = engine_files(setup_);
            throw;
        }
        report_.engine_files = engine_files(setup_);
        if (setup_.stages.empty()) {
            return;
        }
        start_backends();
        if (!options_.output.empty()) {
            output_.emplace(options_.output, setup_.archive, provenance_of_replay());
        }
        std::string lost_device;
        const std::size_t total = setup_.stages.back().first + setup_.stages.back().count - setup_.stages.front().first;
        for (; next_stage_ < setup_.stages.size(); ++next_stage_) {
            options_.progress(report_.launches.size(), total);
            const bool starts_again = !child_ && lost_device.empty();
            if (const auto failure = starts_again ? start_child() : std::nullopt) {
                lost_device = text("the back end did not start again: {}", failure->second);
            }
            const Stage& stage = setup_.stages[next_stage_];
            std::vector<LaunchResult> results =
                child_ ? await_results(stage) : unfinished(stage, LaunchVerdict::error, lost_device, false);
            if (starts_again && (options_.chained || setup_.engine)) {
                results.front().warnings.push_back(
                    text("The replay went on in a new process at launch {}, from the recorded state.",
                         setup_.schedule.launches[stage.first].index));
            }
            add(stage, std::move(results));
        }
        if (output_) {
            refuse_engine_file(report_, "-o", options_.output);
            output_->finish();
        }
    }

private:
    cpu::Numerics numerics() const { return options_.numerics.value_or(numerics_for(report_.recording)); }

    bool may_restart() const { return options_.restart && !has_started_; }

    // Each back end that does not start changes the choice, and costs a process.
    void start_backends() {
        std::map<std::string, std::string> unavailable;
        while (true) {
            choice_ = choose_backends(options_, unavailable, setup_.stages);
            auto failure = start_child();
            if (!failure) {
                break;
            }
            unavailable.insert(std::move(*failure));
        }
        has_started_ = true;
        bool checks = false;
        bool has_numerics = false;
        for (const auto& [name, device] : started_) {
            checks = checks || device.checks;
            has_numerics = has_numerics || device.has_numerics;
            report_.devices.push_back({name, device.device});
        }
        report_.backend = choice_.main;
        if ((options_.check && !checks) || (options_.numerics && !has_numerics)) {
            fail("the {} back end has no {}; use --backend cpu", report_.backend,
                 options_.check ? "--check" : "--numerics");
        }
        report_.device = started_.contains(choice_.main) ? started_.at(choice_.main).device : "";
        report_.numerics = has_numerics ? numerics_names().at(raw(numerics())) : "";
        if (options_.reference_kind == ReferenceKind::backend) {
            report_.reference_driver = started_.at(options_.reference).driver;
        }
        if (!choice_.announcement.empty()) {
            options_.announce(choice_.announcement);
        }
    }

    // The back end that did not start, and why.
    std::optional<std::pair<std::string, std::string>> start_child() {
        child_.reset();
        started_.clear();
        const BackendOptions wanted{
            .driver = options_.driver,
            .recording = report_.recording,
            .may_restart = may_restart(),
            .numerics = numerics(),
            .threads = options_.threads,
            .check = options_.check,
            .timeout = options_.timeout,
            .cache_folder = options_.cache_folder,
        };
        auto child = std::make_unique<ChildProcess>(
            [&](const ChildProcess::Send& send) { serve(setup_, choice_.needed, wanted, next_stage_, send); });
        for (const BackendChoice* backend : choice_.needed) {
            const std::optional<Bytes> bytes = child->receive();
            if (!bytes) {
                return std::pair(backend->name, text("its process {}", child->cause_of_end()));
            }
            const Message message = decode_message(*bytes);
            if (message.kind == Message::Kind::restart_wanted && may_restart()) {
                child.reset();
                options_.restart();
            }
            if (message.kind != Message::Kind::started) {
                return std::pair(backend->name, message.reason);
            }
            started_.emplace(backend->name, message.capabilities);
        }
        child_ = std::move(child);
        return std::nullopt;
    }

    std::vector<LaunchResult> await_results(const Stage& stage) {
        unsigned runs = 0;
        const auto abandon = [&](const std::string& reason) {
            child_.reset();
            return unfinished(stage, LaunchVerdict::error, reason, runs != 0);
        };
        while (true) {
            if (runs != 0 && options_.timeout.count() != 0 &&
                !child_->wait_for(options_.timeout * runs + timeout_grace)) {
                return abandon(text("the kernel was still running after {} s (--timeout)",
                                    std::chrono::duration<double>(options_.timeout).count()));
            }
            const std::optional<Bytes> bytes = child_->receive();
            if (!bytes) {
                return abandon(text("the back end's process {}", child_->cause_of_end()));
            }
            Message message = decode_message(*bytes);
            runs = message.runs;
            if (message.kind == Message::Kind::chunk) {
                output_.value().add_chunk(message.chunk);
            } else if (message.kind == Message::Kind::stage_dump) {
                output_.value().add(decode_stage_dump(message.chunk));
            } else if (message.kind == Message::Kind::states) {
                changes_.push_back(std::move(message.changes));
            } else if (message.kind == Message::Kind::last_result) {
                child_.reset();
            }
            if (message.kind == Message::Kind::result || message.kind == Message::Kind::last_result) {
                report_.engine_files.insert(report_.engine_files.end(), message.files.begin(), message.files.end());
                return std::move(message.results);
            }
        }
    }

    void add(const Stage& stage, std::vector<LaunchResult> results) {
        const std::span<const LaunchEntry> entries = setup_.launches_of(stage.first, stage.count);
        add_steps(stage, options_.time, results);
        write_output(stage, results.front());
        for (std::size_t index = 0; index < entries.size(); ++index) {
            LaunchResult& result = report_.launches.emplace_back(std::move(results[index]));
            result.index = entries[index].index;
            result.frame = entries[index].frame;
            if (entries.size() > 1) {
                result.run_first = entries.front().index;
                result.run_last = entries.back().index;
            }
            try {
                Launch launch = setup_.archive.launch(entries[index]);
                result.kernel = std::move(launch.kernel);
                result.flaws = std::move(launch.flaws);
                // Failed regeneration reaches the replay as a flaw, and has become the message.
                std::erase_if(result.flaws, [&](const Flaw& flaw) { return flaw.reason == result.message; });
            } catch (const Error& error) {
                result.verdict = LaunchVerdict::error;
                result.message = error.what();
            }
        }
    }

    void write_output(const Stage& stage, const LaunchResult& result) {
        const std::vector<std::vector<StateChange>> changes = std::exchange(changes_, {});
        if (!output_) {
            return;
        }
        if (!result.was_compared()) {
            for (const LaunchEntry& entry : setup_.launches_of(stage.first, stage.count)) {
                output_->add_unreplayed(entry, result.message);
            }
            return;
        }
        for (std::size_t index = 0; index < stage.steps.size(); ++index) {
            output_->add(setup_.launches_of(stage.steps[index].first, stage.steps[index].count), changes.at(index));
        }
    }

    // The program and the compute capability stay, since they say which of a module's codes was run.
    Provenance provenance_of_replay() const {
        Provenance provenance = report_.recording;
        provenance.tool_version = tool_version();
        provenance.device_name = text("{} back end: {}", report_.backend, report_.device);
        const auto main = started_.find(report_.backend);
        provenance.driver_kind = setup_.engine || main == started_.end() ? DriverKind::other : main->second.driver;
        provenance.driver_path.clear();
        provenance.driver_version = 0;
        const std::map<std::string, std::string> settings = {
            {"replayed", options_.chained ? "chained" : "isolated"},
            {"--engine", options_.engine},
            {"--numerics", main != started_.end() && main->second.has_numerics ? report_.numerics : ""}};
        std::erase_if(provenance.settings,
                      [&settings](const auto& setting) { return settings.contains(setting.first); });
        for (const auto& [name, value] : settings) {
            if (!value.empty()) {
                provenance.settings.emplace_back(name, value);
            }
        }
        return provenance;
    }

    Setup& setup_;
    const ReplayOptions& options_;
    compare::Report& report_;
    BackendSelection choice_;
    std::map<std::string, Capabilities> started_;
    bool has_started_ = false;
    std::size_t next_stage_ = 0;
    std::optional<ReplayedArchive> output_;
    std::vector<std::vector<StateChange>> changes_;  // of the stage under way, by step
    std::unique_ptr<ChildProcess> child_;
};

}  // namespace

Setup::Setup(const ReplayOptions& given)
    : options(given), archive(given.archive), schedule(archive, given.selection, given.gates.allow_flawed) {}

compare::Report replay(const ReplayOptions& options) {
    compare::Report report;
    report.archive = options.archive;
    report.gates = options.gates;
    report.engine = options.engine;
    report.reference_kind = options.reference_kind;
    report.reference = options.reference;
    report.chained = options.chained;
    report.poison = options.poison;
    report.repeat = options.repeat;
    report.shard = options.shard;
    bool opened = false;
    try {
        Setup setup(options);
        Supervisor supervisor(setup, report);
        opened = true;
        supervisor.replay_all();
    } catch (const Error& error) {
        report.failure = opened ? error.what() : text("{}: {}", options.archive, error.what());
    }
    return report;
}

void refuse_engine_file(const compare::Report& report, std::string_view option, const std::string& output) {
    for (const std::string& file : report.engine_files) {
        refuse_to_overwrite(std::array{NamedInput{file, "a file of the engine"}}, option, output);
    }
}

}  // namespace d4r::replay

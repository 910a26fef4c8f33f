// Supervises the processes that replay, so that every selected launch gets a verdict whatever becomes of them.
#include "replay/replay.h"

#include "replay/child_process.h"
#include "replay/messages.h"
#include "replay/session.h"

namespace d4r::replay {
namespace {

// Lets a back end that watches the time itself say where the kernel was.
constexpr std::chrono::milliseconds timeout_grace{500};

class Supervisor {
public:
    Supervisor(const ReplayOptions& options, compare::Report& report)
        : options_(options),
          report_(report),
          archive_(options.archive),
          schedule_(archive_, options.selection, options.gates.allow_flawed) {
        report_.recording = archive_.provenance();
        report_.gaps = archive_.gaps();
        report_.recorded_launches = archive_.launch_count();
        report_.resources = schedule_.resources;
    }

    bool has_work() const { return report_.launches.size() < schedule_.launches.size(); }

    void choose_backend() {
        std::string passed_over;
        for (const BackendChoice& choice : options_.backends) {
            backend_ = &choice;
            Capabilities capabilities;
            try {
                capabilities = start_child();
            } catch (const Error& error) {
                passed_over +=
                    text("{}{} is not available: {}", passed_over.empty() ? "" : "; ", choice.name, error.what());
                continue;
            }
            if ((options_.check && !capabilities.checks) || (options_.numerics && !capabilities.has_numerics)) {
                fail("the {} back end has no {}; use --backend cpu", choice.name,
                     options_.check ? "--check" : "--numerics");
            }
            report_.backend = choice.name;
            report_.device = capabilities.device;
            report_.numerics = capabilities.has_numerics ? numerics_names().at(raw(numerics())) : "";
            options_.announce(
                text("using the {} back end{}", choice.name, passed_over.empty() ? "" : text(" ({})", passed_over)));
            return;
        }
        fail("{}", passed_over);
    }

    void replay_all() {
        std::string lost_device;
        while (has_work()) {
            options_.progress(report_.launches.size(), schedule_.launches.size());
            try {
                if (!child_ && lost_device.empty()) {
                    start_child();
                }
            } catch (const Error& error) {
                lost_device = text("the back end did not start again: {}", error.what());
            }
            add(child_ ? await_result() : compare::LaunchResult{.message = lost_device});
        }
    }

private:
    cpu::Numerics numerics() const { return options_.numerics.value_or(numerics_for(report_.recording)); }

    bool may_restart() const { return options_.restart && report_.launches.empty(); }

    // The child's whole life.
    void serve(const ChildProcess::Send& send_bytes) const {
        const auto send = [&send_bytes](const Message& message) { send_bytes(encode_message(message)); };
        BackendOptions wanted{
            .driver = options_.driver,
            .recording = report_.recording,
            .may_restart = may_restart(),
            .numerics = numerics(),
            .threads = options_.threads,
            .check = options_.check,
            .timeout = options_.timeout,
        };
        for (const auto& [id, resource] : schedule_.resources) {
            wanted.expected_resources.push_back(resource);
        }
        std::unique_ptr<Backend> backend;
        try {
            backend = backend_->make(wanted);
        } catch (const RestartWanted& wish) {
            send({.kind = Message::Kind::restart_wanted, .reason = wish.what()});
            return;
        } catch (const std::exception& error) {
            send({.kind = Message::Kind::unavailable, .reason = error.what()});
            return;
        }
        send({.kind = Message::Kind::ready, .capabilities = backend->capabilities()});

        WorkerPool workers(options_.threads);
        const Workbench bench{archive_, *backend, workers};
        Session session(bench, schedule_, options_.gates, [&send](bool running) {
            send({running ? Message::Kind::kernel_started : Message::Kind::kernel_ended});
        });
        for (std::size_t position = report_.launches.size(); position < schedule_.launches.size(); ++position) {
            Message message{.kind = Message::Kind::result, .result = session.replay(position)};
            message.kind = session.is_poisoned() ? Message::Kind::last_result : message.kind;
            send(message);
            if (session.is_poisoned()) {
                break;
            }
        }
        // Tidying up after a fault could hang, and the end of the process frees everything sooner.
        std::_Exit(0);
    }

    Capabilities start_child() {
        child_.reset();
        auto child = std::make_unique<ChildProcess>([this](const ChildProcess::Send& send) { serve(send); });
        const std::optional<Bytes> bytes = child->receive();
        if (!bytes) {
            fail("its process {}", child->cause_of_end());
        }
        const Message message = decode_message(*bytes);
        if (message.kind == Message::Kind::restart_wanted && may_restart()) {
            child.reset();
            options_.restart();
        }
        if (message.kind != Message::Kind::ready) {
            fail("{}", message.reason);
        }
        child_ = std::move(child);
        return message.capabilities;
    }

    compare::LaunchResult await_result() {
        bool running = false;
        const auto abandon = [&](const std::string& reason) {
            child_.reset();
            return compare::LaunchResult{.message = reason, .faulted = running};
        };
        while (true) {
            if (running && options_.timeout.count() != 0 && !child_->wait_for(options_.timeout + timeout_grace)) {
                return abandon(text("the kernel was still running after {} s (--timeout)",
                                    std::chrono::duration<double>(options_.timeout).count()));
            }
            const std::optional<Bytes> bytes = child_->receive();
            if (!bytes) {
                return abandon(text("the back end's process {}", child_->cause_of_end()));
            }
            Message message = decode_message(*bytes);
            running = message.kind == Message::Kind::kernel_started;
            if (message.kind == Message::Kind::last_result) {
                child_.reset();
            }
            if (message.kind == Message::Kind::result || message.kind == Message::Kind::last_result) {
                return std::move(message.result);
            }
        }
    }

    void add(compare::LaunchResult result) {
        const LaunchEntry& entry = schedule_.launches[report_.launches.size()];
        result.index = entry.index;
        result.frame = entry.frame;
        result.backend = backend_->name;
        try {
            Launch launch = archive_.launch(entry);
            result.kernel = std::move(launch.kernel);
            result.flaws = std::move(launch.flaws);
            for (std::size_t index = 0; index < result.resources.size(); ++index) {
                result.resources[index].use = launch.resources.at(index);
            }
        } catch (const Error& error) {
            result.verdict = compare::LaunchVerdict::error;
            result.message = error.what();
            result.resources.clear();
        }
        report_.launches.push_back(std::move(result));
    }

    const ReplayOptions& options_;
    compare::Report& report_;
    const ArchiveReader archive_;
    const Schedule schedule_;
    const BackendChoice* backend_ = nullptr;
    std::unique_ptr<ChildProcess> child_;
};

}  // namespace

compare::Report replay(const ReplayOptions& options) {
    compare::Report report;
    report.archive = options.archive;
    report.gates = options.gates;
    bool opened = false;
    try {
        Supervisor supervisor(options, report);
        opened = true;
        if (supervisor.has_work()) {
            supervisor.choose_backend();
            supervisor.replay_all();
        }
    } catch (const Error& error) {
        report.failure = opened ? error.what() : text("{}: {}", options.archive, error.what());
    }
    return report;
}

cpu::Numerics numerics_for(const Provenance& recording) {
    const std::uint32_t capability = recording.compute_capability;
    if (recording.driver_kind == DriverKind::zluda) {
        return cpu::Numerics::ada;
    }
    if (recording.driver_kind == DriverKind::software || capability == 0 || capability / 10 == 9) {
        return cpu::Numerics::hopper;
    }
    if (capability >= 100) {
        return cpu::Numerics::blackwell;
    }
    return capability == 89 ? cpu::Numerics::ada : cpu::Numerics::ampere;
}

const std::vector<std::string>& numerics_names() {
    static const std::vector<std::string> names = {"hopper", "ada", "ampere", "blackwell", "ieee"};
    return names;
}

}  // namespace d4r::replay

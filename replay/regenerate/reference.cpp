// The child says what it is about to do, so that the parent knows what to blame if it dies.
#include "replay/regenerate/reference.h"

#include <algorithm>
#include <cstdlib>

namespace d4r::replay {
namespace {

struct Signal {
    enum class Kind : std::uint64_t {
        starting,   // a back end, which `words` names
        launching,  // launch `first` on such a back end
        kernels,    // `first` is 0 once they have ended
        idle,
        poisoned,
        restart_wanted,
        progress,
        announcement,
        failed,
        finished,
    };
    static constexpr std::size_t head_bytes = 24;

    Kind kind = Kind::idle;
    std::string words;
    std::uint64_t first = 0;
    std::uint64_t second = 0;

    void send_by(const ChildProcess::Send& send) const {
        Bytes bytes = copy_of(bytes_of(std::string(head_bytes, '\0') + words));
        write_at(bytes, 0, std::array{raw(kind), first, second});
        send(bytes);
    }

    static Signal from(ByteView bytes) {
        const auto head = read_at<std::array<std::uint64_t, 3>>(bytes, 0);
        return {Kind{head[0]}, std::string(characters_of(bytes.subspan(head_bytes))), head[1], head[2]};
    }
};

// Tidying up after a back end could hang, and the end of the process frees everything sooner.
[[noreturn]] void leave_with(const Signal& signal, const ChildProcess::Send& send) {
    signal.send_by(send);
    std::_Exit(0);
}

Selection selection_of(std::span<const LaunchEntry> launches) {
    // Launch 0 is never valid, so an empty list selects the last number there is.
    std::string list = launches.empty() ? text("{}", UINT64_MAX) : "";
    for (const LaunchEntry& entry : launches) {
        list += text("{}{}", list.empty() ? "" : ",", std::max<std::uint64_t>(entry.index, 1));
    }
    return {.launches = {list, "launches"}};
}

// Nothing if the work has to start again.
std::optional<std::string> supervise(std::unique_ptr<ChildProcess> child, const ReferenceOptions& options,
                                     Casualties& casualties) {
    using enum Signal::Kind;
    constexpr std::chrono::milliseconds grace{500};
    Signal task;
    bool kernels_run = false;
    const auto blame = [&](const std::string& reason) {
        if (task.kind == starting) {
            casualties.backends.emplace(task.words, reason);
        } else if (task.kind == launching) {
            casualties.launches.emplace(std::pair(task.words, task.first), reason);
        } else {
            fail("{}", reason);
        }
        return std::nullopt;
    };
    while (true) {
        if (kernels_run && options.timeout.count() != 0 && !child->wait_for(options.timeout + grace)) {
            return blame("the kernel was still running at the end of --timeout");
        }
        const std::optional<Bytes> bytes = child->receive();
        if (!bytes) {
            return blame(text("the back end's process {}", child->cause_of_end()));
        }
        Signal signal = Signal::from(*bytes);
        switch (signal.kind) {
            case kernels: kernels_run = signal.first != 0; break;
            case poisoned: return blame(signal.words);
            case restart_wanted:
                child.reset();
                options.restart();
                return blame(signal.words);
            case progress: options.progress(signal.first, signal.second); break;
            case announcement: options.announce(signal.words); break;
            case failed: throw Error(signal.words);
            case finished: return std::move(signal.words);
            default: task = std::move(signal);
        }
    }
}

}  // namespace

ReferenceRunner::ReferenceRunner(const ArchiveReader& archive, const Schedule& schedule,
                                 const ReferenceOptions& options, const Casualties& casualties,
                                 const ChildProcess::Send& send)
    : archive_(archive),
      schedule_(schedule),
      options_(options),
      casualties_(casualties),
      send_(send),
      workers_(options.threads) {
    // A back end that wants the recorded addresses must ask before the work's own memory takes them.
    if (!schedule.launches.empty() && !options.backends.empty()) {
        device(options.backends.front());
    }
}

Device* ReferenceRunner::device(const BackendChoice& choice) {
    if (!devices_.contains(choice.name) && !casualties_.backends.contains(choice.name)) {
        BackendOptions wanted{.driver = options_.driver,
                              .recording = archive_.provenance(),
                              .may_restart = options_.restart && devices_.empty(),
                              .threads = options_.threads,
                              .timeout = options_.timeout,
                              .device = options_.device,
                              .cache_folder = options_.cache_folder};
        wanted.numerics = options_.numerics.value_or(numerics_for(wanted.recording));
        for (const auto& [id, resource] : schedule_.resources) {
            wanted.expected_resources.push_back(resource);
        }
        Signal{Signal::Kind::starting, choice.name}.send_by(send_);
        try {
            devices_.try_emplace(choice.name, choice.make(wanted), archive_, schedule_, workers_,
                                 [this](unsigned runs) {
                                     Signal{Signal::Kind::kernels, "", runs}.send_by(send_);
                                 });
        } catch (const RestartWanted& wish) {
            leave_with({Signal::Kind::restart_wanted, wish.what()}, send_);
        } catch (const std::exception& error) {
            casualties_.backends.emplace(choice.name, error.what());
        }
        Signal{}.send_by(send_);
    }
    const auto found = devices_.find(choice.name);
    return found == devices_.end() ? nullptr : &found->second;
}

std::pair<std::string, Capabilities> ReferenceRunner::first_backend() {
    std::string reasons;
    for (const BackendChoice& choice : options_.backends) {
        if (const Device* started = device(choice)) {
            return {choice.name, started->capabilities()};
        }
        reasons += text("{}{} is not available: {}", reasons.empty() ? "" : "; ", choice.name,
                        casualties_.backends.at(choice.name));
    }
    fail("{}", reasons);
}

void ReferenceRunner::attempt(const Launch& launch, const std::function<std::optional<std::string>(Device&)>& use) {
    if (launch.module == ModuleId{}) {
        fail("its module was not recorded");
    }
    first_backend();
    work_ = work_for(launch, archive_.checked_resources(launch));
    const auto place = std::ranges::lower_bound(schedule_.launches, launch.index, {}, &LaunchEntry::index);
    std::string reasons;
    for (const BackendChoice& choice : options_.backends) {
        Device* started = device(choice);
        if (started == nullptr) {
            continue;
        }
        std::optional<std::string> problem;
        if (const auto fatal = casualties_.launches.find({choice.name, launch.index});
            fatal != casualties_.launches.end()) {
            problem = fatal->second;
        } else {
            Signal{Signal::Kind::launching, choice.name, launch.index}.send_by(send_);
            try {
                started->retire_before(place - schedule_.launches.begin());
                started->prepare(work_);
                problem = use(*started);
            } catch (const Refusal& refusal) {
                problem = refusal.what();
            } catch (const std::exception& error) {
                const auto* fault = dynamic_cast<const LaunchFault*>(&error);
                if (fault == nullptr || fault->poisons_process()) {
                    leave_with({Signal::Kind::poisoned, error.what()}, send_);
                }
                problem = error.what();
            }
            Signal{}.send_by(send_);
        }
        if (!problem) {
            return;
        }
        reasons += text("{}on {}, {}", reasons.empty() ? "" : "; ", choice.name, *problem);
    }
    fail("{}", reasons);
}

Snapshots ReferenceRunner::run(const Launch& launch, const Snapshots& before, const Check& check) {
    Snapshots after;
    attempt(launch, [&](Device& started) {
        after = before;
        started.run(after, {});
        return check ? check(after) : std::nullopt;
    });
    return after;
}

Footprint ReferenceRunner::trace(const Launch& launch, const Snapshots& before) {
    Footprint footprint;
    attempt(launch, [&](Device& started) {
        footprint = started.trace(before);
        return std::optional<std::string>();
    });
    return footprint;
}

void ReferenceRunner::progress(std::uint64_t done, std::uint64_t total) const {
    Signal{Signal::Kind::progress, "", done, total}.send_by(send_);
}

void ReferenceRunner::announce(const std::string& line) const {
    Signal{Signal::Kind::announcement, line}.send_by(send_);
}

std::string with_reference(const ArchiveReader& archive, std::span<const LaunchEntry> launches,
                           const ReferenceOptions& options, const std::function<std::string(ReferenceRunner&)>& work) {
    const Schedule schedule(archive, selection_of(launches), true);
    Casualties casualties;
    const auto body = [&](const ChildProcess::Send& send) {
        std::optional<ReferenceRunner> reference;
        try {
            leave_with({Signal::Kind::finished, work(reference.emplace(archive, schedule, options, casualties, send))},
                       send);
        } catch (const std::exception& error) {
            leave_with({Signal::Kind::failed, error.what()}, send);
        }
    };
    while (true) {
        if (auto result = supervise(std::make_unique<ChildProcess>(body), options, casualties)) {
            return std::move(*result);
        }
    }
}

Content store_snapshot(ArchiveCopier& copier, const Snapshot& state, std::uint32_t element_bytes) {
    std::vector<ChunkId> chunks(state.count());
    for (std::uint64_t index = 0; index < chunks.size(); ++index) {
        chunks[index] = state[index].id;
    }
    return copier.store(std::move(chunks), state.size(), element_bytes,
                        [&state](std::uint64_t index, MutableByteView bytes) { state[index].read(bytes); });
}

}  // namespace d4r::replay

// Sends the replayed states too, where the parent writes them to an archive.
#include "replay/worker.h"

#include <unordered_set>

namespace d4r::replay {
namespace {

class Sender {
public:
    explicit Sender(const ChildProcess::Send& send) : send_(send) {}

    void send(const Message& message) const { send_(encode_message(message)); }

    void send_states(const JobResult& job) {
        Message message{Message::Kind::states};
        for (const auto& [resource, before] : job.before) {
            message.changes.push_back({resource, send_chunks(before), send_chunks(job.after.at(resource))});
        }
        send(message);
    }

private:
    // Returns the ids of them all.
    Bytes send_chunks(const Snapshot& state) {
        Bytes ids(state.count() * sizeof(ChunkId));
        for (std::uint64_t index = 0; index < state.count(); ++index) {
            const Chunk& chunk = state[index];
            write_at(ids, index * sizeof(ChunkId), chunk.id);
            if (chunk.bytes && sent_.insert(chunk.id).second) {
                send({.kind = Message::Kind::chunk, .chunk = *chunk.bytes});
            }
        }
        return ids;
    }

    const ChildProcess::Send& send_;
    std::unordered_set<ChunkId, ChunkIdHash> sent_;
};

std::string device_for(const ReplayOptions& options, const std::string& backend) {
    auto device = options.devices.find(backend);
    device = device != options.devices.end() ? device : options.devices.find("");
    return device != options.devices.end() ? device->second : "";
}

}  // namespace

void serve(const Setup& setup, std::span<const BackendChoice* const> backends, BackendOptions wanted,
           std::size_t first_stage, const ChildProcess::Send& send) {
    Sender sender(send);
    for (const auto& [id, resource] : setup.schedule.resources) {
        wanted.expected_resources.push_back(resource);
    }
    Session::Backends started;
    for (const BackendChoice* choice : backends) {
        wanted.device = device_for(setup.options, choice->name);
        try {
            const Backend& backend = *(started[choice->name] = choice->make(wanted));
            sender.send({.kind = Message::Kind::started, .capabilities = backend.capabilities()});
        } catch (const RestartWanted& wish) {
            sender.send({.kind = Message::Kind::restart_wanted, .reason = wish.what()});
            return;
        } catch (const std::exception& error) {
            sender.send({.kind = Message::Kind::unavailable, .reason = error.what()});
            return;
        }
    }

    Session session(setup, std::move(started), [&sender](unsigned runs) {
        sender.send({.kind = runs == 0 ? Message::Kind::kernels_ended : Message::Kind::kernels_started, .runs = runs});
    });
    std::set<std::string> known_files;
    for (std::size_t index = first_stage; index < setup.stages.size() && !session.is_poisoned(); ++index) {
        StageVerdict verdict = session.replay(setup.stages[index]);
        for (std::size_t job = 0; job < verdict.jobs.size() && !setup.options.output.empty(); ++job) {
            sender.send_states(verdict.jobs[job]);
        }
        for (const StageDump& dump : verdict.dumps) {
            sender.send({.kind = Message::Kind::stage_dump, .chunk = encode_stage_dump(dump)});
        }
        Message message{.kind = session.is_poisoned() ? Message::Kind::last_result : Message::Kind::result,
                        .results = std::move(verdict.launches),
                        .files = engine_files(setup)};
        std::erase_if(message.files,
                      [&known_files](const std::string& file) { return !known_files.insert(file).second; });
        sender.send(message);
    }
    // Tidying up after a fault could hang, and the end of the process frees everything sooner.
    std::_Exit(0);
}

std::vector<std::string> engine_files(const Setup& setup) {
    std::vector<std::string> files;
    for (const Engine* engine : {setup.engine.get(), setup.baseline.get()}) {
        if (engine != nullptr) {
            const std::vector<std::filesystem::path> paths = engine->files();
            files.insert(files.end(), paths.begin(), paths.end());
        }
    }
    return files;
}

}  // namespace d4r::replay

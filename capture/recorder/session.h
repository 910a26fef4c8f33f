// One process's recording: the tables that the hooks keep, and the machinery behind them.
#pragma once

#include <set>
#include <thread>

#include "capture/recorder/journal.h"
#include "capture/recorder/launch_counter.h"
#include "capture/recorder/modules.h"
#include "capture/recorder/quiet_launches.h"
#include "capture/writing/lean_policy.h"

namespace d4r::capture {

// A stream as a call names it.
struct StreamArgument {
    CUstream handle = nullptr;
    bool null_is_per_thread = false;
};

// Never destroyed, since hooks run until the process ends. A forked child starts a new one.
class Session {
public:
    Session(const Driver& real_driver, Settings chosen_settings);

    const Driver& driver;
    const Settings settings;
    const std::uint64_t seed = random_seed();  // of the digests
    Timeline timeline;
    Journal journal;
    QuietLaunches quiet_launches{*this};

    // Guards the four tables and the functions that say so. It is never held while waiting, nor across a call of the
    // program's, because another thread may be what that call is waiting for.
    std::mutex mutex;
    ResourceTable resources;
    ModuleTable modules;
    LaunchCounter counter;
    PresentChooser presents;
    LeanPolicy lean{settings, seed};

    CUcontext current_context() const;
    // Sets up recording in the current context, if there is one. That may wait for the device, so it is done at the
    // program's first allocation or module, before it can hold a stream. Needs the lock.
    void prepare_context();
    // Nothing for a stream that is being captured into a graph, or that the call will fail on. Needs the lock.
    std::optional<Stream> resolve(StreamArgument stream);
    void forget_stream(CUstream stream);
    // The buffer at an address, asking the driver if no hook saw it. Needs the lock.
    ResourcePointer find_buffer(CUdeviceptr address);
    // Drops the buffers learnt from the driver that it no longer knows. Needs the lock.
    void check_discovered_buffers();
    // Journals an entry after the releases that came before it. Needs the lock.
    void add_to_journal(JournalEntry entry);

    // Says that something was not recorded: once for each reason, to the user and in the archive.
    void note_gap(const std::string& reason) noexcept;
    // Runs the program's call that may destroy a context, after all that is staged there has been written.
    CUresult end_context(CUcontext context, const std::function<CUresult()>& call,
                         const std::function<bool()>& has_ended);
    // Has the archive finished once the launches in flight are in it.
    void end_selection();
    // Finishes the archive now, and again after anything that is recorded later.
    void end_process();
    void finish_if_ending();

private:
    const std::shared_ptr<RecordingContext>& recording_context(CUcontext current);

    std::map<CUcontext, std::shared_ptr<RecordingContext>> contexts_;
    std::map<std::tuple<CUcontext, CUstream, std::thread::id>, std::uint64_t> stream_numbers_;
    std::uint64_t last_stream_number_ = 0;
    std::vector<ResourcePointer> discovered_;
    std::atomic<bool> selection_is_over_ = false;
    std::atomic<bool> ending_ = false;

    std::mutex gaps_mutex_;
    std::set<std::string> gaps_;
};

}  // namespace d4r::capture

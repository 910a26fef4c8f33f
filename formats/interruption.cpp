// A handler may take no lock, so the files are in a table of atomics, and whoever takes an entry out owns it.
#include "formats/interruption.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace d4r {
namespace {

struct UnfinishedFile {
    pid_t process;  // a forked child inherits the table, but not the files
    std::string path;
};

struct UnfinishedSlot {
    std::atomic<const void*> owner;
    std::atomic<UnfinishedFile*> file;
};

// A command writes a few files at a time, or one on each thread. Any beyond these are left behind.
std::array<UnfinishedSlot, 256> unfinished_slots;

void remove_files_and_end(int signal) {
    for (UnfinishedSlot& slot : unfinished_slots) {
        if (const UnfinishedFile* file = slot.file.exchange(nullptr); file != nullptr && file->process == getpid()) {
            unlink(file->path.c_str());
        }
    }
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

}  // namespace

void clean_up_on_interruption() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction action {};
        if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
            action.sa_handler = remove_files_and_end;
            sigfillset(&action.sa_mask);
            sigaction(signal, &action, nullptr);
        }
    }
}

void remove_on_interruption(const void* owner, const std::filesystem::path& file) {
    for (UnfinishedSlot& slot : unfinished_slots) {
        if (const void* nobody = nullptr; slot.owner.compare_exchange_strong(nobody, owner)) {
            slot.file = new UnfinishedFile{getpid(), file.string()};
            return;
        }
    }
}

void forget_on_interruption(const void* owner) {
    for (UnfinishedSlot& slot : unfinished_slots) {
        if (slot.owner == owner) {
            delete slot.file.exchange(nullptr);
            slot.owner = nullptr;
            return;
        }
    }
}

}  // namespace d4r

// A handler may take no lock, so the files are in a table of atomics, and whoever takes an entry out owns it.
#include "formats/interruption.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>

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

// std::filesystem and readdir allocate, which a handler may not. Links are removed, and never followed.
void remove_with_contents(int parent, const char* name) {
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        unlinkat(parent, name, 0);
        return;
    }
    alignas(dirent64) std::array<char, 1024> entries{};
    for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
        for (ssize_t place = 0; place < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + place);
            place += entry->d_reclen;
            if (const std::string_view inner = entry->d_name; inner != "." && inner != "..") {
                remove_with_contents(folder, entry->d_name);
            }
        }
    }
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_files_and_end(int signal) {
    for (UnfinishedSlot& slot : unfinished_slots) {
        if (const UnfinishedFile* file = slot.file.exchange(nullptr); file != nullptr && file->process == getpid()) {
            remove_with_contents(AT_FDCWD, file->path.c_str());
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

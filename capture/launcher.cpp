// Prepares the environment that puts the interposer between a program and its driver, and waits for the program.
#include "capture/launcher.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <functional>

#include "capture/tally.h"
#include "formats/driver/driver.h"
#include "formats/files.h"

namespace d4r::capture {
namespace {

// What a shell answers for a command that it cannot start.
constexpr int not_executable_status = 126;
constexpr int not_found_status = 127;

std::filesystem::path temporary_folder() {
    // The loader's variables have no way to quote their separators.
    const char* chosen = std::getenv("TMPDIR");
    return chosen == nullptr || *chosen == '\0' || std::strpbrk(chosen, " :;") != nullptr ? "/tmp" : chosen;
}

class RunFolder {
public:
    RunFolder() {
        std::string pattern = std::filesystem::absolute(temporary_folder()) / "d4r-capture-XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr) {
            fail("cannot create {}: {}; set TMPDIR to a writable folder", pattern, std::strerror(errno));
        }
        path_ = pattern;
    }
    ~RunFolder() {
        std::error_code ignored;
        if (!is_kept_) {
            std::filesystem::remove_all(path_, ignored);
        }
    }
    RunFolder(const RunFolder&) = delete;
    RunFolder& operator=(const RunFolder&) = delete;

    const std::filesystem::path& path() const { return path_; }
    void keep() { is_kept_ = true; }

private:
    std::filesystem::path path_;
    bool is_kept_ = false;
};

// Better to hear of it now than after the game has loaded.
void check_writable(const std::filesystem::path& archive) {
    if (std::filesystem::is_directory(archive)) {
        fail("{} is a folder; -o takes the name of the archive file", archive.string());
    }
    if (access((std::filesystem::exists(archive) ? archive : archive.parent_path() / ".").c_str(), W_OK) != 0) {
        fail("cannot write {}: {}", archive.string(), std::strerror(errno));
    }
}

void prepend_to(const char* variable, const std::string& entry) {
    const char* present = std::getenv(variable);
    setenv(variable, (present == nullptr || *present == '\0' ? entry : entry + ":" + present).c_str(), 1);
}

void prepare_environment(const Settings& settings, const std::filesystem::path& run_folder) {
    std::filesystem::path interposer = support_folder() / "libd4r-capture.so";
    if (!std::filesystem::exists(interposer)) {
        fail("{} is missing", interposer.string());
    }
    Options options = settings.options;
    options.output = settings.output;
    if (options.driver == "system") {
        options.driver.clear();
    }
    if (!options.driver.empty()) {
        options.driver = driver_library_for(options.driver);
        // The program must find a libcuda even on a machine that has none.
        std::filesystem::create_symlink(interposer, run_folder / "libcuda.so.1");
        std::filesystem::create_symlink(interposer, run_folder / "libcuda.so");
        prepend_to("LD_LIBRARY_PATH", run_folder);
    }
    if (interposer.string().find_first_of(" :") != std::string::npos) {
        // LD_PRELOAD would split it.
        std::filesystem::create_symlink(interposer, run_folder / interposer.filename());
        interposer = run_folder / interposer.filename();
    }
    prepend_to("LD_PRELOAD", interposer);
    // A program built with AddressSanitizer otherwise refuses to start behind a preloaded library.
    prepend_to("ASAN_OPTIONS", "verify_asan_link_order=0");
    setenv(run_folder_variable, run_folder.c_str(), 1);
    for (const OptionName& name : option_names) {
        setenv(name.variable, (options.*name.value).c_str(), 1);
    }
}

std::atomic<pid_t> captured_process = 0;

void pass_signal_on(int signal, siginfo_t* origin, void* /*context*/) {
    // The terminal sends its signals to the whole process group, so the program has those already.
    if (origin->si_code != SI_KERNEL && captured_process > 0) {
        kill(captured_process, signal);
    }
}

void pass_signals_on() {
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
        struct sigaction action {};
        // An ignored signal, as under nohup, stays ignored for the program.
        if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
            action.sa_sigaction = pass_signal_on;
            action.sa_flags = SA_SIGINFO | SA_RESTART;
            sigaction(signal, &action, nullptr);
        }
    }
}

// Returns 0 or an errno value.
int spawn(std::vector<std::string> command, pid_t& process) {
    const auto start = [&] {
        std::vector<char*> arguments(command.size() + 1);
        std::transform(command.begin(), command.end(), arguments.begin(),
                       [](std::string& word) { return word.data(); });
        return posix_spawnp(&process, arguments[0], nullptr, nullptr, arguments.data(), environ);
    };
    if (const int cause = start(); cause != ENOEXEC) {
        return cause;
    }
    // A script with no #! line, which shells run all the same.
    command.insert(command.begin(), {"/bin/sh", "-c", R"(exec "$0" "$@")"});
    return start();
}

bool has_running_children() {
    pid_t ended = 0;
    do {
        ended = waitpid(-1, nullptr, WNOHANG);
    } while (ended > 0);
    return ended == 0;
}

// Helpers, such as those of Python's multiprocessing, end a moment after their program.
bool has_lingering_children() {
    for (int attempt = 0; attempt < 50 && has_running_children(); ++attempt) {
        usleep(10'000);
    }
    return has_running_children();
}

// Reaps the orphans that end meanwhile, too.
int wait_for_program(pid_t process) {
    int status = 0;
    for (pid_t ended = 0; ended != process;) {
        ended = waitpid(-1, &status, 0);
        if (ended < 0 && errno != EINTR) {
            fail("lost track of the program: {}", std::strerror(errno));
        }
    }
    return status;
}

}  // namespace

int run_captured(const Options& options, const std::vector<std::string>& command) {
    const Settings settings(options);
    check_writable(settings.output);
    RunFolder run_folder;
    prepare_environment(settings, run_folder.path());

    pass_signals_on();
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the program's status would be lost.
    // Processes that outlive the program become children of this one, which so learns of them.
    const bool adopts_orphans = !has_running_children() && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    const auto began = std::chrono::steady_clock::now();
    pid_t process = 0;
    if (const int cause = spawn(command, process)) {
        report(text("cannot run {}: {}", command.front(), std::strerror(cause)));
        return cause == ENOENT ? not_found_status : not_executable_status;
    }
    captured_process = process;
    const int status = wait_for_program(process);
    captured_process = 0;
    std::signal(SIGPIPE, SIG_IGN);  // A summary that nobody reads must not change the status.
    const auto time = std::chrono::steady_clock::now() - began;

    if (WIFSIGNALED(status)) {
        report(text("{} was ended by signal {} ({})", command.front(), WTERMSIG(status), strsignal(WTERMSIG(status))));
    }
    const std::filesystem::path output = options.output.empty() ? settings.output.filename().string() : options.output;
    const std::vector<Tally> tallies = read_tallies(run_folder.path());
    unsigned ordinal = 0;
    for (const Tally& tally : tallies) {
        report(summary_line(tally, time, archive_path(output, ++ordinal)));
    }
    const bool is_done =
        !tallies.empty() && std::all_of(tallies.begin(), tallies.end(), std::mem_fn(&Tally::is_complete));
    if (!is_done && adopts_orphans && has_lingering_children()) {
        run_folder.keep();  // They may have yet to find their driver in it.
        report(
            text("{} has left processes running; what they launch still goes to {}", command.front(), output.string()));
    } else if (tallies.empty()) {
        report(text("no kernel launch was recorded, so {} was not written", output.string()));
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace d4r::capture

// Prepares the environment that puts the interposer and the Vulkan layer under a program, and waits for the program.
#include "capture/launcher.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <functional>

#include "capture/bridge.h"
#include "capture/frames/triggers.h"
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

void check_trigger_file(const std::filesystem::path& file) {
    if (!file.has_filename() || std::filesystem::is_directory(file)) {
        fail("{} is a folder; --trigger-file takes the name of a file", file.string());
    }
    if (!std::filesystem::is_directory(file.parent_path())) {
        fail("--trigger-file {} could never appear: its folder does not exist", file.string());
    }
    if (std::filesystem::exists(file)) {
        report(text("{} exists already, so recording starts with the first frame", file.string()));
    }
}

// The support folder, by a path that no loader would split or expand.
std::filesystem::path plain_support_folder(const std::filesystem::path& run_folder) {
    if (support_folder().string().find_first_of(" :$") == std::string::npos) {
        return support_folder();
    }
    std::filesystem::create_directory_symlink(support_folder(), run_folder / "lib");
    return run_folder / "lib";
}

// A 32-bit process complains of a 64-bit library in LD_PRELOAD. The loader replaces $PLATFORM with the kind of its
// process, and the build has put an empty library in the folders of the 32-bit kinds.
std::filesystem::path preload_entry(const std::filesystem::path& support) {
    const std::filesystem::path interposer = support / interposer_file_name;
    const auto* platform = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));  // NOLINT(performance-no-int-to-ptr)
    std::error_code ignored;
    // A copy of the build may have lost its links, and a sandbox may name no platform.
    const bool has_choice =
        platform != nullptr &&
        std::filesystem::equivalent(support / "preload" / platform / interposer_file_name, interposer, ignored);
    return has_choice ? support / "preload/$PLATFORM" / interposer_file_name : interposer;
}

bool is_set(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0';
}

void prepend_to(const char* variable, const std::string& entry, const char* separator = ":") {
    setenv(variable, (is_set(variable) ? entry + separator + std::getenv(variable) : entry).c_str(), 1);
}

// The layer is an implicit one, which every loader and Steam's container look for under XDG_DATA_DIRS. So the
// variables for explicit layers stay the user's, and those layers lie below this one and see all that it does.
void enable_vulkan_layer(const std::filesystem::path& support) {
    if (!is_set("XDG_DATA_DIRS")) {
        setenv("XDG_DATA_DIRS", "/usr/local/share:/usr/share", 1);
    }
    prepend_to("XDG_DATA_DIRS", support / "share");
    // With this one set, newer loaders look nowhere else.
    if (is_set("VK_IMPLICIT_LAYER_PATH")) {
        prepend_to("VK_IMPLICIT_LAYER_PATH", support / "share/vulkan/implicit_layer.d");
    }
    if (is_set("VK_LOADER_LAYERS_DISABLE")) {
        prepend_to("VK_LOADER_LAYERS_ALLOW", "VK_LAYER_D4R_capture", ",");
    }
    setenv("D4R_CAPTURE_VULKAN_LAYER", "1", 1);
}

void prepare_environment(const Settings& settings, const std::filesystem::path& run_folder) {
    const std::filesystem::path interposer = support_folder() / interposer_file_name;
    if (!std::filesystem::exists(interposer)) {
        fail("{} is missing", interposer.string());
    }
    Options options = settings.options;
    options.output = settings.output;
    options.trigger_file = settings.triggers.file;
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
    const std::filesystem::path support = plain_support_folder(run_folder);
    prepend_to("LD_PRELOAD", preload_entry(support));
    enable_vulkan_layer(support);
    lead_bridge_to(interposer);
    if (settings.frame_source == FrameSource::range) {
        setenv("NVTX_INJECTION64_PATH", interposer.c_str(), 1);
    }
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
    if (!settings.triggers.file.empty()) {
        check_trigger_file(settings.triggers.file);
    }
    warn_of_bridge_settings();
    pass_warnings_on();
    RunFolder run_folder;
    prepare_environment(settings, run_folder.path());

    pass_signals_on();
    if (const int signal = settings.triggers.signal) {
        count_signals_for_run(signal, run_folder.path());
        report(text("to record {}, run: kill -{} {}", counted(settings.triggers.frames, "frame"), signal, getpid()));
    }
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
        if ((options.driver.empty() || options.driver == "system") && dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
            report("this machine has no libcuda.so.1; with no GPU, a driver-API program runs under --driver cpu");
        }
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace d4r::capture

// Prepares the environment that puts the interposer between a program and its driver, and waits for the program.
#include "capture/launcher.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "capture/tally.h"
#include "formats/driver/driver.h"
#include "formats/files.h"

namespace d4r::capture {
namespace {

// What a shell answers for a command that it cannot start.
constexpr int not_executable_status = 126;
constexpr int not_found_status = 127;

class RunFolder {
public:
    RunFolder() {
        std::string pattern = std::filesystem::temp_directory_path() / "d4r-capture-XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr) {
            fail("cannot create {}: {}; set TMPDIR to a writable folder", pattern, std::strerror(errno));
        }
        path_ = pattern;
    }
    ~RunFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }
    RunFolder(const RunFolder&) = delete;
    RunFolder& operator=(const RunFolder&) = delete;

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

// Better to hear of it now than after the game has loaded.
void check_writable(const std::filesystem::path& archive) {
    if (std::filesystem::is_directory(archive)) {
        fail("{} is a folder; -o takes the name of the archive file", archive.string());
    }
    if (access((std::filesystem::exists(archive) ? archive : archive.parent_path()).c_str(), W_OK) != 0) {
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
        // LD_PRELOAD has no way to quote its separators.
        std::filesystem::create_symlink(interposer, run_folder / interposer.filename());
        interposer = run_folder / interposer.filename();
    }
    prepend_to("LD_PRELOAD", interposer);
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

}  // namespace

int run_captured(const Options& options, const std::vector<std::string>& command) {
    const Settings settings(options);
    check_writable(settings.output);
    const RunFolder run_folder;
    prepare_environment(settings, run_folder.path());

    std::vector<char*> arguments(command.size() + 1);
    for (std::size_t index = 0; index < command.size(); ++index) {
        arguments[index] = const_cast<char*>(command[index].c_str());
    }
    pass_signals_on();
    const auto began = std::chrono::steady_clock::now();
    pid_t process = 0;
    if (const int cause = posix_spawnp(&process, arguments[0], nullptr, nullptr, arguments.data(), environ)) {
        report(text("cannot run {}: {}", command.front(), std::strerror(cause)));
        return cause == ENOENT ? not_found_status : not_executable_status;
    }
    captured_process = process;
    int status = 0;
    if (waitpid(process, &status, 0) != process) {
        fail("lost track of {}: {}", command.front(), std::strerror(errno));
    }
    captured_process = 0;
    const auto time = std::chrono::steady_clock::now() - began;

    if (WIFSIGNALED(status)) {
        report(text("{} was ended by signal {} ({})", command.front(), WTERMSIG(status), strsignal(WTERMSIG(status))));
    }
    const std::filesystem::path output = options.output.empty() ? settings.output.filename().string() : options.output;
    unsigned ordinal = 0;
    for (const Tally& tally : read_tallies(run_folder.path())) {
        report(summary_line(tally, time, archive_path(output, ++ordinal)));
    }
    if (ordinal == 0) {
        report(text("no kernel launch was recorded, so {} was not written", output.string()));
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace d4r::capture

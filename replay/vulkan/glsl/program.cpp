// Runs glslang in a scratch folder, and reads what it leaves there.
#include "replay/vulkan/glsl/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "formats/files.h"

namespace d4r::replay::glsl {
namespace {

class TemporaryFolder {
public:
    TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "d4r-glsl-XXXXXX") {
        if (mkdtemp(path_.data()) == nullptr) {
            fail("{}: {}; set TMPDIR to a folder that can be written", path_, std::strerror(errno));
        }
    }
    ~TemporaryFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    std::string file(const char* name) const { return path_ + "/" + name; }

private:
    std::string path_;
};

struct ProgramRun {
    bool succeeded = false;
    std::string log;
};

ProgramRun run_program(std::vector<std::string> command, const TemporaryFolder& folder) {
    const std::string log_path = folder.file("log");
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) {
        arguments.push_back(word.data());
    }
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        fail("{}, which D4R_GLSLANG names, cannot be run: {}", command[0], std::strerror(error));
    }
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return {status == 0, std::string(characters_of(read_file(log_path)))};
}

// A make rule: the target, a colon, and the files, with backslashes before awkward characters and dollars doubled.
std::vector<std::filesystem::path> files_in_rule(std::string_view rule) {
    std::vector<std::filesystem::path> files;
    std::string word;
    for (std::size_t index = rule.find(": ") + 1; index <= rule.size(); ++index) {
        const char letter = index < rule.size() ? rule[index] : '\n';
        if ((letter == '\\' || letter == '$') && index + 1 < rule.size()) {
            word += rule[++index];
        } else if (letter != ' ' && letter != '\n') {
            word += letter;
        } else if (!word.empty()) {
            files.push_back(std::filesystem::path(std::exchange(word, {})).lexically_normal());
        }
    }
    return files;
}

}  // namespace

std::string tidy_log(std::string_view log) {
    std::string tidied;
    while (!log.empty()) {
        std::string_view line = log.substr(0, log.find('\n'));
        log.remove_prefix(std::min(line.size() + 1, log.size()));
        const bool is_error = line.starts_with("ERROR: ");
        if ((!is_error && !line.starts_with("WARNING: ")) ||
            line.find("compilation errors.") != std::string_view::npos ||
            line.find("'' : compilation terminated") != std::string_view::npos ||
            (line.find("Missing entry point") != std::string_view::npos && !tidied.empty())) {
            continue;
        }
        line.remove_prefix(line.find(' ') + 1);
        line = line.substr(0, line.find_last_not_of(' ') + 1);
        const std::size_t place_end = line.find(": '");
        const std::size_t message = place_end == std::string_view::npos ? 0 : place_end + 2;
        tidied += text("{}{}{}: {}", tidied.empty() ? "" : "\n", line.substr(0, message),
                       is_error ? "error" : "warning", line.substr(message));
    }
    return tidied;
}

CompiledKernel compile_with_program(const std::string& program, const CompileRequest& request) {
    const TemporaryFolder folder;
    std::vector<std::string> command{program,        std::string("-P") + include_extension,
                                     "--target-env", "vulkan1.3",
                                     "-S",           "comp",
                                     "-o",           folder.file("shader.spv"),
                                     "--depfile",    folder.file("rule")};
    for (const Define& define : request.defines) {
        command.push_back(text("-D{}={}", define.name, define.value));
    }
    for (const std::filesystem::path& include : request.include_folders) {
        command.push_back("-I" + include.string());
    }
    command.insert(command.end(), request.options.begin(), request.options.end());
    command.push_back(std::filesystem::absolute(request.source));
    ProgramRun run = run_program(command, folder);
    // glslang 12 takes no preamble, so there a shader enables #include itself.
    if (!run.succeeded && run.log.find("Error: -P#") != std::string::npos) {
        command.erase(command.begin() + 1);
        run = run_program(command, folder);
    }
    const std::string messages = tidy_log(run.log);
    if (!run.succeeded) {
        fail("{}", messages.empty() ? text("{}: {} failed: {}", request.source.string(), program, run.log) : messages);
    }
    return {read_file(folder.file("shader.spv")), files_in_rule(characters_of(read_file(folder.file("rule")))),
            messages};
}

std::string version_of_program(const std::string& program) {
    const std::string log = run_program({program, "--version"}, TemporaryFolder()).log;
    return log.substr(0, log.find('\n'));
}

}  // namespace d4r::replay::glsl

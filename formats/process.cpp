// Starts a child with its output in scratch files, which cannot fill up as pipes do.
#include "formats/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "formats/files.h"
#include "formats/interruption.h"

namespace d4r {

ProcessResult run_process(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
    std::vector<std::string> words{"env"};
    words.insert(words.end(), environment.begin(), environment.end());
    if (command.front().find('=') != std::string::npos) {
        words.insert(words.end(), {"sh", "-c", R"(exec "$0" "$@")"});  // env would take the path for a variable.
    }
    words.insert(words.end(), command.begin(), command.end());
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index) {
        arguments[index] = words[index].data();
    }

    const ScratchFolder folder;
    const std::string output = folder / "output";
    const std::string errors = folder / "errors";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    pid_t child = 0;
    const int failure = posix_spawnp(&child, "env", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    if (failure != 0 || waitpid(child, &status, 0) != child) {
        fail("cannot run {}", command.front());
    }
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            std::string(characters_of(read_file(output))), std::string(characters_of(read_file(errors)))};
}

ScratchFolder::ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "d4r-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
        fail("cannot create {}", pattern);
    }
    path_ = pattern;
    remove_on_interruption(this, path_);
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    forget_on_interruption(this);
}

}  // namespace d4r

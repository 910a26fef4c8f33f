// Runs glslang in a scratch folder, and reads what it leaves there.
#include "replay/vulkan/glsl/program.h"

#include <utility>

#include "formats/files.h"
#include "formats/process.h"

namespace d4r::replay::glsl {
namespace {

ProcessResult run_glslang(const std::vector<std::string>& command) {
    ProcessResult run = run_process(command);
    if (run.status == 126 || run.status == 127) {
        fail("{}, which D4R_GLSLANG names, cannot be run", command[0]);
    }
    run.output += run.errors;
    return run;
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
    const ScratchFolder folder;
    std::vector<std::string> command{program,        std::string("-P") + include_extension,
                                     "--target-env", "vulkan1.3",
                                     "-S",           "comp",
                                     "-o",           folder / "shader.spv",
                                     "--depfile",    folder / "rule"};
    for (const Define& define : request.defines) {
        command.push_back(text("-D{}={}", define.name, define.value));
    }
    for (const std::filesystem::path& include : request.include_folders) {
        command.push_back("-I" + include.string());
    }
    command.insert(command.end(), request.options.begin(), request.options.end());
    command.push_back(std::filesystem::absolute(request.source));
    ProcessResult run = run_glslang(command);
    // glslang 12 takes no preamble, so there a shader enables #include itself.
    if (run.status != 0 && run.output.find("Error: -P#") != std::string::npos) {
        command.erase(command.begin() + 1);
        run = run_glslang(command);
    }
    const std::string messages = tidy_log(run.output);
    if (run.status != 0) {
        fail("{}",
             messages.empty() ? text("{}: {} failed: {}", request.source.string(), program, run.output) : messages);
    }
    return {read_file(folder / "shader.spv"), files_in_rule(characters_of(read_file(folder / "rule"))), messages};
}

std::string version_of_program(const std::string& program) {
    const std::string log = run_glslang({program, "--version"}).output;
    return log.substr(0, log.find('\n'));
}

}  // namespace d4r::replay::glsl

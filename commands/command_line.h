// Command-line parsing and exit statuses for every command. Only command_line.cpp compiles CLI11, which is slow to.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/selection.h"

// NOLINTNEXTLINE(readability-identifier-naming): CLI11's name
namespace CLI {
class App;
}

namespace d4r {

constexpr int exit_pass = 0;
constexpr int exit_fail = 1;   // differences, or a failed gate
constexpr int exit_error = 2;  // could not do the job

// A command or one of its subcommands. The variables that it is given must live until the line has been parsed.
class Command {
public:
    explicit Command(CLI::App& app) : app_(&app) {}

    // `names` is as "-o,--output"; `value_name` is as "FILE". Where the variable has a value, that is the default.
    void flag(const std::string& names, bool& value, const std::string& help);
    void option(const std::string& names, const std::string& value_name, std::string& value, const std::string& help);
    void choice(const std::string& names, const std::vector<std::string>& choices, std::string& value,
                const std::string& help);
    // These take numbers that are finite and not negative.
    void option(const std::string& names, const std::string& value_name, unsigned& value, const std::string& help);
    void option(const std::string& names, const std::string& value_name, std::optional<double>& value,
                const std::string& help);
    // Calls `take` while parsing, which may throw Error.
    void option(const std::string& names, const std::string& value_name,
                const std::function<void(const std::string&)>& take, const std::string& help);
    // The same for an option that may be given again and again.
    void repeated_option(const std::string& names, const std::string& value_name,
                         const std::function<void(const std::string&)>& take, const std::string& help);
    // The options that follow stand under this heading in --help and the manual. Without one, they are plain options.
    void section(const std::string& title = "Options");
    // --frames, --kernel and --launch.
    void selection(Selection& selection);
    // --threads, which leaves 0 for one on each processor.
    void threads(unsigned& count);

    void positional(const std::string& name, std::string& value, const std::string& help);
    // One or more words, among which options may stand.
    void positional(const std::string& name, std::vector<std::string>& values, const std::string& help);
    // One or more words; after "--" they may start with a dash.
    void positionals(const std::string& name, std::vector<std::string>& values, const std::string& help);

    // A command that has subcommands needs exactly one.
    Command subcommand(const std::string& name, const std::string& description, const std::string& footer);
    bool was_chosen() const;

private:
    CLI::App* app_;
};

class CommandLine {
public:
    // The footer ends --help, and should hold an example.
    CommandLine(const std::string& name, const std::string& description, const std::string& footer);
    ~CommandLine();
    CommandLine(const CommandLine&) = delete;
    CommandLine& operator=(const CommandLine&) = delete;

    Command command() const { return Command(*app_); }

    // Parses, and returns what `work` returns. Answers --help, --version and --generate itself. Bad usage, an
    // exception, or standard output that could not be written gives a message on standard error and exit_error.
    int run(int argument_count, char** arguments, const std::function<int()>& work);

private:
    std::unique_ptr<CLI::App> app_;
};

}  // namespace d4r

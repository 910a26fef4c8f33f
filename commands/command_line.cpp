// The thin layer over CLI11.
#include "commands/command_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "commands/manual/description.h"
#include "formats/error.h"
#include "formats/interruption.h"
#include "formats/names.h"
#include "formats/version.h"
#include "formats/words.h"

namespace d4r {
namespace {

template <typename Number>
Number parse_quantity(const std::string& word, const std::string& option, std::string_view expected) {
    Number number{};
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, number);
    if (error != std::errc{} || stop != end || word.starts_with('-') || !std::isfinite(static_cast<double>(number))) {
        fail("{} '{}': expected {} that is not negative", option, word, expected);
    }
    return number;
}

// CLI11 gives an option the next word, whatever that is, so `--json --all` would write a file named --all.
const std::string& checked_value(const std::string& names, const std::string& word) {
    if (names.starts_with('-') && word.starts_with("--")) {
        fail("{} needs a value, but {} follows it", names, word);
    }
    return word;
}

// What a terminal leaves beside CLI11's column of names.
std::size_t help_width() {
    constexpr int names_width = 31;
    constexpr int narrowest = 40;
    constexpr int widest = 80;
    winsize window{};
    const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col != 0;
    return is_known ? std::clamp(window.ws_col - names_width, narrowest, widest) : widest;
}

// CLI11 prints a help text as one line, however long it is.
std::string wrapped(std::string help) {
    static const std::size_t width = help_width();
    for (std::size_t start = 0; help.size() - start > width;) {
        const std::size_t space = help.rfind(' ', start + width);
        if (space == std::string::npos || space < start) {
            break;
        }
        help[space] = '\n';
        start = space + 1;
    }
    return help;
}

class TrailingWordsFormatter : public CLI::Formatter {
public:
    TrailingWordsFormatter(std::string name, std::string help) : name_(std::move(name)), help_(std::move(help)) {}

    std::string make_usage(const CLI::App* /*app*/, std::string command) const override {
        return text("Usage: {} [OPTIONS] -- {} [ARG...]\n\n{}: {}\n", command, name_, name_, help_);
    }

    manual::Option words() const { return {{name_ + " [ARG...]"}, "", help_}; }

private:
    std::string name_;
    std::string help_;
};

std::string not_an_option(const CLI::App& app, const std::string& word) {
    std::vector<std::string_view> names;
    for (const CLI::Option* option : app.get_options()) {
        names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
    }
    const std::string given = word.substr(0, word.find('='));
    const std::string_view meant =
        words::closest(given.substr(std::min(given.find_first_not_of('-'), given.size())), names);
    return text("{} is not an option; {}", given, meant.empty() ? "see --help" : text("did you mean --{}?", meant));
}

std::string not_a_subcommand(const CLI::App& app, const std::string& word) {
    std::vector<std::string_view> names;
    std::string list;
    for (const CLI::App* subcommand : app.get_subcommands({})) {
        names.emplace_back(subcommand->get_name());
        list += (list.empty() ? "" : ", ") + subcommand->get_name();
    }
    const std::string_view meant = words::closest(word, names);
    return text("{}; {}", word.empty() ? "a subcommand is required" : word + " is not a subcommand",
                meant.empty() ? "expected one of " + list : text("did you mean {}?", meant));
}

// A word that nothing took is the likely cause, though CLI11 first names what is then missing.
std::string usage_problem(const CLI::App& top, const CLI::ParseError& error) {
    const CLI::App& app = top.get_subcommands().empty() ? top : *top.get_subcommands().front();
    const std::string left = app.remaining().empty() ? "" : app.remaining().front();
    if (left.starts_with('-') && left != "--") {
        return not_an_option(app, left);
    }
    const bool lacks_subcommand = !app.get_subcommands({}).empty();
    return lacks_subcommand ? not_a_subcommand(app, left) : text("{}; see --help", error.what());
}

manual::Option described(const CLI::Option& option) {
    manual::Option plain{.help = option.get_description()};
    std::ranges::replace(plain.help, '\n', ' ');
    if (option.get_positional()) {
        plain.names = {option.get_name(true) + (option.get_expected_max() > 1 ? "..." : "")};
        return plain;
    }
    for (const std::string& letter : option.get_snames()) {
        plain.names.push_back("-" + letter);
    }
    for (const std::string& word : option.get_lnames()) {
        plain.names.push_back("--" + word);
    }
    plain.value_name = option.get_items_expected_max() == 0 ? "" : option.get_type_name();
    return plain;
}

manual::Description described(const CLI::App& app, const std::string& parent) {
    manual::Description command{.name = app.get_name(),
                                .command = parent + app.get_name(),
                                .summary = app.get_description(),
                                .usage = "[OPTIONS]",
                                .footer = manual::paragraphs_of(app.get_footer())};
    for (const CLI::Option* option : app.get_options()) {
        if (option->get_positional()) {
            command.positionals.push_back(described(*option));
            command.usage += ' ' + command.positionals.back().names.front();
        } else if (option != app.get_help_ptr()) {
            auto section = std::ranges::find(command.sections, option->get_group(), &manual::Section::title);
            if (section == command.sections.end()) {
                section = command.sections.insert(section, {option->get_group()});
            }
            section->options.push_back(described(*option));
        }
    }
    if (const auto* trailing = dynamic_cast<const TrailingWordsFormatter*>(app.get_formatter().get())) {
        command.runs_program = true;
        command.positionals.push_back(trailing->words());
        command.usage += " -- " + command.positionals.back().names.front();
    }
    for (const CLI::App* subcommand : app.get_subcommands({})) {
        command.subcommands.push_back(described(*subcommand, command.command + ' '));
        command.usage = "SUBCOMMAND ...";
    }
    return command;
}

// Like --help, it ends the parsing before anything that is required is missed.
void declare_generate(CLI::App& app) {
    const auto generate = [&app](const std::string& kind) {
        using Generator = std::string (*)(const manual::Description&);
        for (const auto& [name, generator] : {std::pair<std::string_view, Generator>{"man", manual::man_page},
                                              {"markdown", manual::markdown_page},
                                              {"bash", manual::bash_completion},
                                              {"zsh", manual::zsh_completion},
                                              {"fish", manual::fish_completion}}) {
            if (name == kind) {
                std::fputs(generator(described(app, "")).c_str(), stdout);
                throw CLI::Success();
            }
        }
        fail("--generate '{}': expected one of man|markdown|bash|zsh|fish", kind);
    };
    Command(app).option("--generate", "man|markdown|bash|zsh|fish", generate,
                        "Print this command's manual, or its completions for a shell, and exit");
}

}  // namespace

void Command::flag(const std::string& names, bool& value, const std::string& help) {
    app_->add_flag_callback(
        names, [&value] { value = true; }, wrapped(help));
}

void Command::option(const std::string& names, const std::string& value_name,
                     const std::function<void(const std::string&)>& take, const std::string& help) {
    const auto take_one = [names, take](const CLI::results_t& words) {
        if (words.size() > 1) {
            fail("{} is given {} times; keep one, with commas if it takes a list", names, words.size());
        }
        take(checked_value(names, words.front()));
        return true;
    };
    CLI::Option* added = app_->add_option(names, CLI::callback_t(take_one), wrapped(help))->type_name(value_name);
    if (!added->get_positional()) {
        added->take_all();
    }
}

void Command::option(const std::string& names, const std::string& value_name, std::string& value,
                     const std::string& help) {
    const auto take = [names, &value](const std::string& word) {
        if (word.empty()) {
            fail("{} needs a value", names);
        }
        value = word;
    };
    option(names, value_name, take, value.empty() ? help : text("{} (default: {})", help, value));
}

void Command::choice(const std::string& names, const std::vector<std::string>& choices, std::string& value,
                     const std::string& help) {
    std::string list;
    for (const std::string& choice : choices) {
        list += (list.empty() ? "" : "|") + choice;
    }
    const auto take = [names, choices, list, &value](const std::string& word) {
        value = words::lower_case(word);
        if (std::find(choices.begin(), choices.end(), value) == choices.end()) {
            fail("{} '{}': expected one of {}", names, word, list);
        }
    };
    option(names, list, take, value.empty() ? help : text("{} (default: {})", help, value));
}

void Command::option(const std::string& names, const std::string& value_name, unsigned& value,
                     const std::string& help) {
    const auto take = [names, &value](const std::string& word) {
        value = parse_quantity<unsigned>(word, names, "a whole number");
    };
    option(names, value_name, take, help);
}

void Command::option(const std::string& names, const std::string& value_name, std::optional<double>& value,
                     const std::string& help) {
    const auto take = [names, &value](const std::string& word) {
        value = parse_quantity<double>(word, names, "a number");
    };
    option(names, value_name, take, help);
}

void Command::repeated_option(const std::string& names, const std::string& value_name,
                              const std::function<void(const std::string&)>& take, const std::string& help) {
    const auto take_each = [names, take](const CLI::results_t& words) {
        for (const std::string& word : words) {
            take(checked_value(names, word));
        }
        return true;
    };
    app_->add_option(names, CLI::callback_t(take_each), wrapped(help))->type_name(value_name)->take_all();
}

void Command::section(const std::string& title) {
    app_->option_defaults()->group(title);
}

void Command::selection(Selection& selection) {
    const auto frames = [&selection](const std::string& list) { selection.frames = {list, "--frames"}; };
    const auto kernel = [&selection](const std::string& pattern) { selection.kernel = {pattern, "--kernel"}; };
    const auto launches = [&selection](const std::string& list) { selection.launches = {list, "--launch"}; };
    option("--frames", "LIST", frames, "Only these frames, counted from 1: 3-5,8 or 10-");
    option("--kernel", "REGEX", kernel,
           "Only kernels whose name, mangled or demangled, contains a match of this POSIX extended expression; "
           "'^encode$' matches a whole name");
    option("--launch", "LIST", launches, "Only these launches, counted from 1 over the whole run");
}

void Command::threads(unsigned& count) {
    const auto take = [&count](const std::string& word) {
        constexpr unsigned most_threads = 1024;
        count = parse_quantity<unsigned>(word, "--threads", "a whole number");
        if (count > most_threads) {
            fail("--threads {}: expected at most {}", count, most_threads);
        }
    };
    option("--threads", "N", take, "Threads to use (default: one for each processor)");
}

void Command::positional(const std::string& name, std::string& value, const std::string& help) {
    option(name, "", value, help);
    app_->get_option(name)->required();
}

void Command::positional(const std::string& name, std::vector<std::string>& values, const std::string& help) {
    const auto take = [&values](const CLI::results_t& words) {
        values = words;
        return true;
    };
    app_->add_option(name, CLI::callback_t(take), wrapped(help))->expected(1, -1)->allow_extra_args()->required();
}

void Command::positionals(const std::string& name, std::vector<std::string>& values, const std::string& help) {
    // Collected as leftovers, because CLI11 would split a word such as "[1,2]" that it gave to a list.
    app_->prefix_command();
    CLI::App* app = app_;
    app_->final_callback([app, name, &values] {
        values = app->remaining();
        if (!values.empty() && values.front() == "--") {
            values.erase(values.begin());
        } else if (!values.empty() && values.front().starts_with('-')) {
            throw Error(not_an_option(*app, values.front()));
        }
        if (values.empty()) {
            fail("{} is required; see --help", name);
        }
    });
    app_->formatter(std::make_shared<TrailingWordsFormatter>(name, help));
}

Command Command::subcommand(const std::string& name, const std::string& description, const std::string& footer) {
    app_->require_subcommand(1);
    return Command(*app_->add_subcommand(name, description)->footer(footer));
}

bool Command::was_chosen() const {
    return app_->parsed();
}

CommandLine::CommandLine(const std::string& name, const std::string& description, const std::string& footer)
    : app_(std::make_unique<CLI::App>(description, name)) {
    app_->footer(footer);
    app_->set_version_flag("--version", text("{} {}", name, tool_version()));
    declare_generate(*app_);
}

CommandLine::~CommandLine() = default;

int CommandLine::run(int argument_count, char** arguments, const std::function<int()>& work) {
    clean_up_on_interruption();
    std::string problem;
    try {
        int status = exit_pass;
        try {
            app_->parse(argument_count, arguments);
            status = work();
        } catch (const CLI::Success& request) {
            app_->exit(request);
        }
        if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
            return status;
        }
        problem = text("cannot write to standard output: {}", std::strerror(errno));
    } catch (const CLI::ParseError& error) {
        problem = usage_problem(*app_, error);
    } catch (const std::bad_alloc&) {
        problem = "out of memory";
    } catch (const std::exception& error) {
        problem = error.what();
    }
    std::fputs(text("{}: {}\n", app_->get_name(), printable(problem)).c_str(), stderr);
    return exit_error;
}

}  // namespace d4r

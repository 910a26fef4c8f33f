// The thin layer over CLI11.
#include "commands/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "formats/error.h"
#include "formats/names.h"
#include "formats/version.h"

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

// CLI11 prints a help text as one line, however long it is.
std::string wrapped(std::string help) {
    constexpr std::size_t width = 80;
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

private:
    std::string name_;
    std::string help_;
};

}  // namespace

void Command::flag(const std::string& names, bool& value, const std::string& help) {
    app_->add_flag_callback(
        names, [&value] { value = true; }, wrapped(help));
}

void Command::option(const std::string& names, const std::string& value_name,
                     const std::function<void(const std::string&)>& take, const std::string& help) {
    const auto take_first = [take](const CLI::results_t& words) {
        take(words.front());
        return true;
    };
    app_->add_option(names, CLI::callback_t(take_first), wrapped(help))->type_name(value_name);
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
        if (std::find(choices.begin(), choices.end(), word) == choices.end()) {
            fail("{} '{}': expected one of {}", names, word, list);
        }
        value = word;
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
    const auto take_each = [take](const CLI::results_t& words) {
        std::for_each(words.begin(), words.end(), take);
        return true;
    };
    app_->add_option(names, CLI::callback_t(take_each), wrapped(help))->type_name(value_name)->take_all();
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
            fail("{} is not an option; see --help", values.front());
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
}

CommandLine::~CommandLine() = default;

int CommandLine::run(int argument_count, char** arguments, const std::function<int()>& work) {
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
        problem = text("{}; see --help", error.what());
    } catch (const std::bad_alloc&) {
        problem = "out of memory";
    } catch (const std::exception& error) {
        problem = error.what();
    }
    std::fputs(text("{}: {}\n", app_->get_name(), printable(problem)).c_str(), stderr);
    return exit_error;
}

}  // namespace d4r

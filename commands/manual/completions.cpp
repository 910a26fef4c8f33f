// A command's completion scripts for bash, zsh and fish.
#include <algorithm>
#include <sstream>

#include "commands/manual/description.h"
#include "formats/text.h"

namespace d4r::manual {
namespace {

// What can stand for an option's value.
struct Candidates {
    std::string words;  // with spaces between
    bool files = false;
    bool folders = false;
};

// Reads a value's name, such as "system|cpu|PATH". Words in lower case stand for themselves.
Candidates candidates_of(const Option& option) {
    Candidates candidates;
    std::istringstream alternatives(option.value_name);
    for (std::string word; std::getline(alternatives, word, '|');) {
        if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos) {
            candidates.words += (candidates.words.empty() ? "" : " ") + word;
        }
        candidates.files = candidates.files || word == "FILE" || word == "PATH" || word == "ARCHIVE";
        candidates.folders = candidates.folders || word == "FOLDER";
    }
    return candidates;
}

std::vector<Option> all_options(const Description& command) {
    std::vector<Option> options{{{"-h", "--help"}, "", "Print the options, and examples"}};
    for (const Section& section : command.sections) {
        options.insert(options.end(), section.options.begin(), section.options.end());
    }
    return options;
}

// A menu has room for the first clause only.
std::string first_clause(const std::string& help) {
    return help.substr(0, std::min({help.find(". "), help.find("; "), help.find(" (default")}));
}

std::string zsh_quoted(std::string_view plain) {
    std::string quoted = "'";
    for (const char character : plain) {
        quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
    }
    return quoted + "'";
}

std::string fish_quoted(std::string_view plain) {
    return "'" + with_backslashes(plain, "\\'") + "'";
}

std::string subcommand_names(const Description& command) {
    std::string names;
    for (const Description& subcommand : command.subcommands) {
        names += (names.empty() ? "" : " ") + subcommand.name;
    }
    return names;
}

// The arms of a `case` over "SUBCOMMAND:PREVIOUS:WORD".
std::string bash_arms(const Description& command, const std::string& scope) {
    std::string arms;
    std::string option_names;
    for (const Option& option : all_options(command)) {
        std::string patterns;
        for (const std::string& name : option.names) {
            patterns += text("{}{}:{}:*", patterns.empty() ? "" : " | ", scope, name);
            option_names += (option_names.empty() ? "" : " ") + name;
        }
        if (!option.value_name.empty()) {
            const Candidates value = candidates_of(option);
            const char* folders = value.folders ? "directory" : "";
            arms += text("    {}) words='{}' paths={} ;;\n", patterns, value.words, value.files ? "file" : folders);
        }
    }
    arms += text("    {}:*:-*) words='{}' ;;\n", scope, option_names);
    return arms + (command.subcommands.empty() ? text("    {}:*) paths=file ;;\n", scope)
                                               : text("    {}:*) words='{}' ;;\n", scope, subcommand_names(command)));
}

constexpr const char* bash_program_lines = R"(    for ((position = 1; position < COMP_CWORD; position++)); do
        [[ ${COMP_WORDS[position]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then _command_offset $((position + 1)); else compopt -o default; fi
        return
    done
)";

constexpr const char* bash_reply_lines = R"(    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    if [[ $paths ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -A "$paths" -- "$word")
    fi
}
)";

std::string zsh_arguments(const Description& command, std::string_view indent) {
    std::string call = text("{}_arguments -S", indent);
    const auto add = [&](const std::string& specification) {
        call += text(" \\\n{}    {}", indent, zsh_quoted(specification));
    };
    for (const Option& option : all_options(command)) {
        const Candidates value = candidates_of(option);
        std::string action = value.words.empty() ? "" : "compadd " + value.words + "; ";
        action += value.files ? "_files" : "";
        action += value.folders && !value.files ? "_files -/" : "";
        const std::string help = with_backslashes(first_clause(option.help), "\\[]:");
        for (const std::string& name : option.names) {
            if (option.value_name.empty()) {
                add(text("{}[{}]", name, help));
            } else {
                add(text("*{}{}[{}]:{}:{}", name, name.starts_with("--") ? "=" : "+", help,
                         with_backslashes(option.value_name, ":"), action.empty() ? " " : "{" + action + "}"));
            }
        }
    }
    if (!command.subcommands.empty()) {
        add("1:subcommand:{_describe subcommand subcommands}");
    } else {
        add(command.runs_program ? "(-)*::program:_normal" : "*:file:_files");
    }
    return call + '\n';
}

std::string fish_lines(const Description& command, const std::string& start) {
    std::string lines;
    for (const Option& option : all_options(command)) {
        lines += start;
        for (const std::string& name : option.names) {
            lines += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
        }
        if (!option.value_name.empty()) {
            const Candidates value = candidates_of(option);
            const std::string words = value.words + (value.folders ? " (__fish_complete_directories)" : "");
            lines += value.files ? " -r -F" : " -x";
            lines += words.empty() ? "" : " -a " + fish_quoted(words);
        }
        lines += text(" -d {}\n", fish_quoted(first_clause(option.help)));
    }
    return lines;
}

}  // namespace

std::string bash_completion(const Description& command) {
    std::string function = "_" + command.name;
    std::ranges::replace(function, '-', '_');
    std::string script = text("# From `{} --generate bash`.\n{}() {{\n", command.name, function);
    script += "    local word=$2 previous=$3 subcommand='' words='' paths='' position\n";
    script += command.runs_program ? bash_program_lines : "";
    script += "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n";
    script += command.subcommands.empty()
                  ? ""
                  : "    [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == -* ]] || subcommand=${COMP_WORDS[1]}\n";
    script += "    case $subcommand:$previous:$word in\n" + bash_arms(command, "");
    for (const Description& subcommand : command.subcommands) {
        script += bash_arms(subcommand, subcommand.name);
    }
    return script + bash_reply_lines + text("complete -F {} {}\n", function, command.name);
}

std::string zsh_completion(const Description& command) {
    std::string script = text("#compdef {0}\n# From `{0} --generate zsh`.\n", command.name);
    if (command.subcommands.empty()) {
        return script + zsh_arguments(command, "");
    }
    script += "local -a subcommands=(\n";
    for (const Description& subcommand : command.subcommands) {
        script += text("    {}\n", zsh_quoted(subcommand.name + ':' + subcommand.summary));
    }
    script += ")\nif ((CURRENT == 2)) || [[ $words[2] == -* ]]; then\n" + zsh_arguments(command, "    ");
    script += "    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n";
    for (const Description& subcommand : command.subcommands) {
        script += text("{})\n{}    ;;\n", subcommand.name, zsh_arguments(subcommand, "    "));
    }
    return script + "esac\n";
}

std::string fish_completion(const Description& command) {
    const std::string start = "complete -c " + command.name;
    const std::string top = start + (command.subcommands.empty() ? "" : " -n __fish_use_subcommand");
    std::string script = text("# From `{} --generate fish`.\n", command.name) + fish_lines(command, top);
    for (const Description& subcommand : command.subcommands) {
        script += text("{} -f -a {} -d {}\n", top, subcommand.name, fish_quoted(subcommand.summary));
        script += fish_lines(subcommand, text("{} -n '__fish_seen_subcommand_from {}'", start, subcommand.name));
    }
    return script;
}

}  // namespace d4r::manual

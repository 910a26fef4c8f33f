// What a command declares, as plain data, and the pages and completion scripts that `--generate` makes from it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace d4r::manual {

struct Option {
    std::vector<std::string> names;  // "-o" and "--output"; for a positional, "ARCHIVE..."
    std::string value_name;          // "FILE" or "cpu|cuda"; empty for a flag or a positional
    std::string help;
};

struct Section {
    std::string title;
    std::vector<Option> options;
};

// A part of the text that ends --help: sentences, or lines of an example.
struct Paragraph {
    bool is_example = false;
    std::vector<std::string> lines;
};

struct Description {
    std::string name;     // "info"
    std::string command;  // "d4r-archive info"
    std::string summary;
    std::string usage;  // what follows the command
    std::vector<Option> positionals;
    bool runs_program = false;  // the words after "--" are a command line of their own
    std::vector<Section> sections;
    std::vector<Paragraph> footer;
    std::vector<Description> subcommands;
};

// Indented lines are examples, and an empty line ends a paragraph.
std::vector<Paragraph> paragraphs_of(const std::string& footer);
// Puts a backslash before each of the special characters.
std::string with_backslashes(std::string_view plain, std::string_view special);

std::string man_page(const Description& command);
std::string markdown_page(const Description& command);
std::string bash_completion(const Description& command);
std::string zsh_completion(const Description& command);
std::string fish_completion(const Description& command);

}  // namespace d4r::manual

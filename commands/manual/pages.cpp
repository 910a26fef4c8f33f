// A command's man page, and its part of the command reference in Markdown.
#include <algorithm>
#include <cctype>
#include <sstream>

#include "commands/manual/description.h"
#include "formats/text.h"
#include "formats/version.h"

namespace d4r::manual {
namespace {

std::string without_full_stop(std::string sentence) {
    if (sentence.ends_with('.')) {
        sentence.pop_back();
    }
    return sentence;
}

std::string names_of(const Option& option) {
    std::string names;
    for (const std::string& name : option.names) {
        names += (names.empty() ? "" : ", ") + name;
    }
    return names;
}

// roff would turn these into typographer's characters, which a shell does not take.
std::string as_roff(std::string_view plain) {
    std::string roff = plain.starts_with('.') ? "\\&" : "";
    for (const char character : plain) {
        switch (character) {
            case '\\': roff += "\\e"; break;
            case '-': roff += "\\-"; break;
            case '\'': roff += "\\(aq"; break;
            case '"': roff += "\\(dq"; break;
            case '`': roff += "\\(ga"; break;
            case '^': roff += "\\(ha"; break;
            case '~': roff += "\\(ti"; break;
            default: roff += character;
        }
    }
    return roff;
}

std::string roff_list(const std::vector<Option>& options) {
    std::string roff;
    for (const Option& option : options) {
        roff += text(".TP\n\\fB{}\\fR", as_roff(names_of(option)));
        roff += option.value_name.empty() ? "" : text(" \\fI{}\\fR", as_roff(option.value_name));
        roff += text("\n{}\n", as_roff(option.help));
    }
    return roff;
}

std::string roff_footer(const std::vector<Paragraph>& footer) {
    std::string roff;
    for (const Paragraph& paragraph : footer) {
        roff += roff.empty() ? "" : ".PP\n";
        roff += paragraph.is_example ? ".RS 4\n.nf\n" : "";
        for (const std::string& line : paragraph.lines) {
            roff += as_roff(line) + '\n';
        }
        roff += paragraph.is_example ? ".fi\n.RE\n" : "";
    }
    return roff;
}

std::string roff_usage(const Description& command) {
    return text("\\fB{}\\fR {}\n", as_roff(command.command), as_roff(command.usage));
}

std::string markdown_table(const std::string& title, const std::vector<Option>& options) {
    std::string table = text("| {} | |\n|---|---|\n", title);
    for (const Option& option : options) {
        const std::string spelling = names_of(option) + (option.value_name.empty() ? "" : " ") + option.value_name;
        table += text("| `{}` | {} |\n", with_backslashes(spelling, "|"), with_backslashes(option.help, "|*<$"));
    }
    return options.empty() ? "" : table + '\n';
}

std::string markdown_section(const Description& command, std::string_view heading) {
    std::string page = text("{} {}\n\n{}.\n\n    {} {}\n\n", heading, command.command,
                            without_full_stop(command.summary), command.command, command.usage);
    page += markdown_table("Arguments", command.positionals);
    for (const Section& section : command.sections) {
        page += markdown_table(section.title, section.options);
    }
    for (const Paragraph& paragraph : command.footer) {
        for (const std::string& line : paragraph.lines) {
            page += (paragraph.is_example ? "    " + line : with_backslashes(line, "*<$")) + '\n';
        }
        page += '\n';
    }
    return page;
}

}  // namespace

std::string with_backslashes(std::string_view plain, std::string_view special) {
    std::string result;
    for (const char character : plain) {
        result += special.find(character) == std::string_view::npos ? "" : "\\";
        result += character;
    }
    return result;
}

std::vector<Paragraph> paragraphs_of(const std::string& footer) {
    constexpr std::string_view indent = "  ";
    std::vector<Paragraph> paragraphs;
    std::istringstream lines(footer);
    bool continues = false;
    for (std::string line; std::getline(lines, line); continues = !line.empty()) {
        if (line.empty()) {
            continue;
        }
        const bool is_example = line.starts_with(indent);
        if (!continues || paragraphs.back().is_example != is_example) {
            paragraphs.push_back({is_example});
        }
        paragraphs.back().lines.push_back(line.substr(is_example ? indent.size() : 0));
    }
    return paragraphs;
}

std::string man_page(const Description& command) {
    std::string title = command.name;
    std::ranges::transform(title, title.begin(), [](unsigned char letter) { return std::toupper(letter); });
    // Unjustified and unhyphenated, since the text is full of option names.
    std::string page = text(".TH {} 1 \"\" \"d4r {}\" \"d4r manual\"\n.ad l\n.nh\n", title, tool_version());
    page += text(".SH NAME\n{} \\- {}\n", as_roff(command.name), as_roff(without_full_stop(command.summary)));
    page += ".SH SYNOPSIS\n" + roff_usage(command);
    page += ".SH DESCRIPTION\n" + as_roff(command.summary) + "\n.PP\n" + roff_footer(command.footer);
    page += ".SH OPTIONS\n" + roff_list(command.positionals);
    for (const Section& section : command.sections) {
        page += &section == &command.sections.front() ? "" : text(".SS \"{}\"\n", as_roff(section.title));
        page += roff_list(section.options);
    }
    page += command.subcommands.empty() ? "" : ".SH SUBCOMMANDS\n";
    for (const Description& subcommand : command.subcommands) {
        page += text(".SS {}\n{}.PP\n{}.\n", as_roff(subcommand.name), roff_usage(subcommand),
                     as_roff(without_full_stop(subcommand.summary)));
        page += roff_list(subcommand.positionals);
        for (const Section& section : subcommand.sections) {
            page += roff_list(section.options);
        }
        page += ".PP\n" + roff_footer(subcommand.footer);
    }
    page += ".SH \"SEE ALSO\"\n";
    for (const char* other : {"d4r-archive", "d4r-capture", "d4r-compare", "d4r-ptx", "d4r-replay", "d4r-view"}) {
        page += other == command.name ? "" : text(".BR {} (1),\n", as_roff(other));
    }
    return page + "and the manual, which starts at\n.I share/doc/d4r/README.md\nunder the installation's prefix.\n";
}

std::string markdown_page(const Description& command) {
    std::string page = markdown_section(command, "##");
    for (const Description& subcommand : command.subcommands) {
        page += markdown_section(subcommand, "###");
    }
    return page;
}

}  // namespace d4r::manual

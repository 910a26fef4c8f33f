// Reads the description of a place word by word, and looks for it in the function.
#include "ptx/places.h"

#include <algorithm>
#include <charconv>

#include "formats/words.h"

namespace d4r::ptx {
namespace {

using d4r::words::lower_case;
using d4r::words::split_list;

using Words = std::vector<std::string>;

constexpr std::uint32_t last_of_them = UINT32_MAX;

std::optional<std::uint32_t> number_in(std::string_view word) {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    return error == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

// "12", "12th", "third" or "last".
std::optional<std::uint32_t> ordinal_in(std::string_view given) {
    constexpr std::string_view names[] = {"first",   "second", "third", "fourth", "fifth",    "sixth",
                                          "seventh", "eighth", "ninth", "tenth",  "eleventh", "twelfth"};
    const std::string word = lower_case(given);
    if (const auto* name = std::find(std::begin(names), std::end(names), word); name != std::end(names)) {
        return static_cast<std::uint32_t>(name - names + 1);
    }
    if (word == "last") {
        return last_of_them;
    }
    const bool has_suffix =
        word.ends_with("st") || word.ends_with("nd") || word.ends_with("rd") || word.ends_with("th");
    return number_in(std::string_view(word).substr(0, word.size() - (has_suffix ? 2 : 0)));
}

struct Description {
    std::optional<bool> after;
    Words words;  // the rest
};

Description read_description(std::span<const std::string> words) {
    Description description;
    for (const std::string& word : words) {
        const std::string keyword = lower_case(word);
        if ((keyword == "before" || keyword == "after") && !description.after && description.words.empty()) {
            description.after = keyword == "after";
        } else if (keyword != "the" && keyword != "number") {
            description.words.push_back(word);
        }
    }
    return description;
}

std::optional<std::uint32_t> line_in(const Words& words) {
    const bool is_line = words.size() == 1 || (words.size() == 2 && lower_case(words[0]) == "line");
    return is_line ? number_in(words.back()) : std::nullopt;
}

bool is_of_kind(const Instruction& instruction, std::string_view kind, const Words& parts) {
    const std::string_view opcode = name_of(instruction.opcode);
    if (instruction.synthetic || parts.empty()) {
        return false;
    }
    if (kind == "barrier") {
        return instruction.opcode == Opcode::bar || instruction.opcode == Opcode::barrier;
    }
    if (!kind.starts_with(opcode) || (kind.size() > opcode.size() && kind[opcode.size()] != '.')) {
        return false;
    }
    const Words written = split_list(lower_case(instruction.mnemonic), ".");
    return std::all_of(parts.begin(), parts.end(), [&](const std::string& part) {
        return std::find(written.begin(), written.end(), part) != written.end();
    });
}

std::uint32_t find_counted(const Function& function, std::string_view given_kind, std::uint32_t ordinal) {
    const std::string kind = lower_case(given_kind);
    const std::vector<std::uint32_t> found = instructions_of_kind(function, kind);
    if (found.empty()) {
        fail("{} has no {} instruction", function.name, kind);
    }
    if (ordinal == 0 || (ordinal != last_of_them && ordinal > found.size())) {
        fail("{} has {}, counted from 1, so there is no number {}", function.name,
             counted(found.size(), kind + " instruction"), ordinal);
    }
    return ordinal == last_of_them ? found.back() : found[ordinal - 1];
}

Place find_line(const Module& module, const Function& function, std::uint32_t line, bool after) {
    const std::vector<Instruction>& instructions = function.instructions;
    if (line < function.line || line > instructions.back().line) {
        fail("line {} is outside {}, whose instructions are on lines {} to {}", line, function.name,
             instructions.front().line, instructions.back().line);
    }
    const auto index_of = [&](auto found) { return static_cast<std::uint32_t>(found - instructions.begin()); };
    const auto first = std::find_if(instructions.begin(), instructions.end(), [&](const Instruction& each) {
        const std::string_view written = module.text_of(each.text);
        return each.line + std::count(written.begin(), written.end(), '\n') >= line;
    });
    if (first->line > line || !after) {
        return {index_of(first), false};
    }
    const auto next =
        std::find_if(first, instructions.end(), [line](const Instruction& each) { return each.line > line; });
    return {index_of(next) - 1, true};
}

std::optional<Place> find_label(const Function& function, std::string_view name) {
    if (name.ends_with(':')) {
        name.remove_suffix(1);
    }
    const auto is_named = [name](const Label& label) { return label.name == name; };
    const auto label = std::find_if(function.labels.begin(), function.labels.end(), is_named);
    if (label == function.labels.end()) {
        return std::nullopt;
    }
    if (std::any_of(label + 1, function.labels.end(), is_named)) {
        fail("{} has several labels named {}; name the line instead", function.name, name);
    }
    return Place{label->instruction, false};
}

Place find_end(const Function& function) {
    const Instruction& last = function.instructions.back();
    for (auto index = static_cast<std::uint32_t>(function.instructions.size()); index-- > 0;) {
        const Instruction& each = function.instructions[index];
        const bool ends = each.opcode == Opcode::ret || each.opcode == Opcode::exit;
        if (ends && (!each.is_guarded() || &each == &last)) {
            return {index, false};
        }
    }
    return {static_cast<std::uint32_t>(function.instructions.size()), false};
}

// `after` is the side for a description that names none, where it names an instruction.
Place find_described(const Module& module, const Function& function, const Description& description, bool after) {
    const Words& words = description.words;
    if (function.instructions.empty()) {
        fail("{} has no instructions", function.name);
    }
    after = description.after.value_or(after);
    const std::string keyword = words.empty() ? "" : lower_case(words[0]);
    if (const std::optional<std::uint32_t> line = line_in(words)) {
        return find_line(module, function, *line, after);
    }
    if (words.size() == 1 || (words.size() == 2 && keyword == "label")) {
        if (const std::optional<Place> place = find_label(function, words.back())) {
            return *place;
        }
        if (keyword == "start" || keyword == "end") {
            return keyword == "start" ? Place{} : find_end(function);
        }
        fail("{} has no label {}; to name an instruction, count it, as in \"after mma 3\"", function.name,
             words.back());
    }
    for (std::size_t position = 0; position < 2 && words.size() == 2; ++position) {
        if (const std::optional<std::uint32_t> ordinal = ordinal_in(words[position])) {
            return {find_counted(function, words[1 - position], *ordinal), after};
        }
    }
    fail(R"(a place is a line, a label, or a counted instruction such as "after mma 3")");
}

}  // namespace

std::vector<std::uint32_t> instructions_of_kind(const Function& function, std::string_view given_kind) {
    const std::string kind = lower_case(given_kind);
    const Words parts = split_list(kind, ".");
    std::vector<std::uint32_t> found;
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        if (is_of_kind(function.instructions[index], kind, parts)) {
            found.push_back(index);
        }
    }
    return found;
}

Place find_place(const Module& module, const Function& function, std::string_view description) {
    return find_described(module, function, read_description(split_list(description, " \t")), true);
}

InstructionRange find_range(const Module& module, const Function& function, std::string_view description) {
    const Words words = split_list(description, " \t");
    const auto to = std::find_if(words.begin(), words.end(), [](const auto& word) { return lower_case(word) == "to"; });
    const Description first = read_description({words.begin(), to});
    Description last = to == words.end() ? first : read_description({to + 1, words.end()});
    if (first.words.size() == 2 && !line_in(first.words) && ordinal_in(first.words[1]) && last.words.size() == 1 &&
        ordinal_in(last.words[0])) {
        last.words.insert(last.words.begin(), first.words[0]);
    }
    const Place begin = find_described(module, function, first, false);
    const Place end = find_described(module, function, last, true);
    const InstructionRange range{begin.instruction + (begin.after ? 1 : 0), end.instruction + (end.after ? 1 : 0)};
    if (range.begin >= range.end) {
        fail("\"{}\" holds no instruction of {}", description, function.name);
    }
    return range;
}

std::optional<std::uint32_t> line_named(std::string_view description) {
    return line_in(read_description(split_list(description, " \t")).words);
}

std::string describe_place(const Function& function, Place place) {
    const Opcode opcode = function.instructions.at(place.instruction).opcode;
    const std::string_view kind = name_of(opcode);
    const Words parts = split_list(kind, ".");
    const auto ordinal =
        std::count_if(function.instructions.begin(), function.instructions.begin() + place.instruction + 1,
                      [&](const Instruction& each) { return is_of_kind(each, kind, parts); });
    return text("{} {} {}", place.after ? "after" : "before", kind, ordinal);
}

}  // namespace d4r::ptx

// Lays out tables and the progress line.
#include "formats/output/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "formats/text.h"

namespace d4r {
namespace {

constexpr std::string_view column_gap = "  ";

bool is_capable_terminal(std::FILE* stream) {
    const char* kind = std::getenv("TERM");
    return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

// Leaves out colour sequences and the continuation bytes of UTF-8.
std::size_t shown_width(std::string_view cell) {
    std::size_t width = 0;
    bool in_sequence = false;
    for (const char character : cell) {
        in_sequence = in_sequence || character == '\x1b';
        width += in_sequence || (character & 0xc0) == 0x80 ? 0 : 1;
        in_sequence = in_sequence && character != 'm';
    }
    return width;
}

}  // namespace

void print(std::FILE* stream, std::string_view characters) {
    std::fwrite(characters.data(), 1, characters.size(), stream);
}

bool takes_colour(std::FILE* stream) {
    const char* refusal = std::getenv("NO_COLOR");
    return is_capable_terminal(stream) && (refusal == nullptr || *refusal == '\0');
}

std::string coloured(std::string_view characters, Colour colour) {
    return colour == Colour::none ? std::string(characters)
                                  : text("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), characters);
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
    for (const Column& column : columns_) {
        rows_[0].cells.push_back(column.heading);
    }
}

void Table::add_row(std::vector<std::string> cells) {
    cells.resize(columns_.size());
    rows_.push_back({std::move(cells)});
}

void Table::add_note(std::size_t column, const std::string& note) {
    rows_.push_back({std::vector<std::string>(column), true});
    rows_.back().cells.push_back(note);
}

std::string Table::render() const {
    std::vector<std::size_t> widths(columns_.size());
    for (const Row& row : rows_) {
        for (std::size_t column = 0; column < row.cells.size() && !row.is_note; ++column) {
            widths[column] = std::max(widths[column], shown_width(row.cells[column]));
        }
    }
    std::string output;
    for (const Row& row : rows_) {
        std::string line;
        for (std::size_t column = 0; column < row.cells.size(); ++column) {
            const std::string& cell = row.cells[column];
            const std::size_t padding = widths.at(column) - std::min(widths[column], shown_width(cell));
            const bool right = columns_[column].align == Align::right && !row.is_note;
            line.append(right ? padding : 0, ' ').append(cell).append(right ? 0 : padding, ' ').append(column_gap);
        }
        line.erase(line.find_last_not_of(' ') + 1);
        output.append(line).push_back('\n');
    }
    return output;
}

Progress::Progress() : on_terminal_(is_capable_terminal(stderr)) {}

Progress::~Progress() {
    clear();
}

void Progress::show(std::string_view activity, std::uint64_t done, std::uint64_t total) {
    const auto now = std::chrono::steady_clock::now();
    if (!on_terminal_ || now < next_update_) {
        return;
    }
    next_update_ = now + std::chrono::milliseconds(50);
    constexpr std::uint64_t bar_width = 20;
    const std::string bar(total == 0 ? 0 : std::min(done, total) * bar_width / total, '=');
    print(stderr, text("\r[{:<{}}] {}/{} {}\x1b[K", bar, bar_width, done, total, activity));
    shown_ = true;
}

void Progress::clear() {
    if (shown_) {
        print(stderr, "\r\x1b[K");
        shown_ = false;
    }
}

}  // namespace d4r

// What the commands show to people: aligned tables, and progress on a terminal.
#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace d4r {

void print(std::FILE* stream, std::string_view characters);

// Whether the stream is a terminal and the user has not set NO_COLOR.
bool takes_colour(std::FILE* stream);

enum class Colour { none = 0, red = 31, green = 32, yellow = 33 };

std::string coloured(std::string_view characters, Colour colour);

class Table {
public:
    enum class Align { left, right };
    struct Column {
        std::string heading;
        Align align = Align::left;
    };

    explicit Table(std::vector<Column> columns);

    // Cells may be coloured(), and must otherwise be printable().
    void add_row(std::vector<std::string> cells);
    // A line under the last row that starts at a column, and has no part in the columns' widths.
    void add_note(std::size_t column, const std::string& note);
    std::string render() const;

private:
    struct Row {
        std::vector<std::string> cells;
        bool is_note = false;
    };

    std::vector<Column> columns_;
    std::vector<Row> rows_;
};

// One line on standard error that rewrites itself and finally disappears. Silent unless that is a terminal.
class Progress {
public:
    Progress();
    ~Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;

    void show(std::string_view activity, std::uint64_t done, std::uint64_t total);
    void clear();

private:
    bool on_terminal_;
    bool shown_ = false;
    std::chrono::steady_clock::time_point next_update_;
};

}  // namespace d4r

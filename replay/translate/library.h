// The GLSL that a shader may use, from which it takes only what it names.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace d4r::translate {

// A piece is a run of lines with no blank one, and defines the names that its unindented lines declare. A later piece
// takes a name from an earlier one, which is how a relaxation or a device's ability changes a function.
class Library {
public:
    // One of library/*.glsl, without its extension. `name` takes the place of each `placeholder` in it.
    void add_file(std::string_view file, std::string_view placeholder = {}, std::string_view name = {});
    void add(std::string_view source);
    void define(std::string_view name, std::string_view value);

    // The pieces that `user` needs and that no earlier call has returned, each after those that it needs itself.
    std::string take_for(std::string_view user);
    bool has_taken(const std::string& name) const;

private:
    void add_piece(std::string_view piece);

    std::vector<std::string> pieces_;
    std::map<std::string, std::size_t, std::less<>> piece_by_name_;
    std::set<std::size_t> taken_;
};

}  // namespace d4r::translate

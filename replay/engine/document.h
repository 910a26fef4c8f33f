// JSON as people write it, held so that every value knows the key by which to name it in a message.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/error.h"

namespace d4r::replay::engine {

struct Node {
    enum class Kind { null, boolean, number, string, array, object };

    Kind kind = Kind::null;
    std::string spelling;  // a string's contents; a number or boolean as it was written
    std::string key;       // within its object
    std::string path;      // "kernels[2].grid[0]"; it survives copying into another object
    std::vector<Node> children;

    static Node of(std::string characters) { return {Kind::string, std::move(characters)}; }
    static Node of(std::uint64_t number) { return {Kind::number, std::to_string(number)}; }
    static Node truth(bool value) { return {Kind::boolean, value ? "true" : "false"}; }
    static Node array(std::vector<Node> items = {});
    static Node object(const std::vector<std::pair<std::string, Node>>& members = {});

    // Null for a member that is absent or null.
    const Node* find(std::string_view name) const;
    void set(const std::string& name, Node value);
    void erase(std::string_view name);

    // These throw Error, naming the path, for a value of another kind.
    const std::string& string() const;
    bool boolean() const;
    double number(double least, double most) const;
    std::uint64_t integer(std::uint64_t least, std::uint64_t most) const;
    const std::vector<Node>& items() const;
    const std::vector<Node>& members() const;
    const Node& at(std::string_view name) const;
    // The place of this string among the names. One in lower case may be given in any case.
    std::size_t choice(const std::vector<std::string_view>& names) const;
    void allow_keys(const std::vector<std::string_view>& names) const;

    [[noreturn]] void reject(const std::string& reason) const;
};

// Allows comments and trailing commas, and refuses repeated keys. Throws Error with the line or the key.
Node parse_document(std::string source);

// Indented, with what fits on a line kept on one.
std::string document_text(const Node& root);

// `; did you mean "grid"?`, or else `; expected one of: ...`.
std::string suggestion(std::string_view given, const std::vector<std::string_view>& names);

}  // namespace d4r::replay::engine

// Reads and writes documents. Only this file of the engine compiles nlohmann's parser, and only its event interface.
#include "replay/engine/document.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <nlohmann/json.hpp>

#include "formats/error.h"
#include "formats/words.h"

namespace d4r::replay::engine {
namespace {

std::string kind_text(const Node& node) {
    switch (node.kind) {
        case Node::Kind::null: return "null";
        case Node::Kind::string: return text("the string \"{}\"", node.spelling);
        case Node::Kind::array: return "a list";
        case Node::Kind::object: return "an object";
        default: return node.spelling;
    }
}

void expect_kind(const Node& node, Node::Kind kind, std::string_view wanted) {
    if (node.kind != kind) {
        node.reject(text("expected {}, not {}", wanted, kind_text(node)));
    }
}

// nlohmann skips comments, but takes trailing commas only from version 3.12.1 on.
void blank_trailing_commas(std::string& source) {
    constexpr std::size_t none = std::string::npos;
    std::size_t comma = none;
    char previous = '[';
    for (std::size_t place = 0; place < source.size(); ++place) {
        const char character = source[place];
        if (source.compare(place, 2, "//") == 0) {
            place = std::min(source.find_first_of("\r\n", place), source.size());
        } else if (source.compare(place, 2, "/*") == 0) {
            place = std::min(source.find("*/", place + 2), source.size()) + 1;
        } else if (std::isspace(static_cast<unsigned char>(character)) == 0) {
            if (comma != none && (character == ']' || character == '}')) {
                source[comma] = ' ';
            }
            comma = character == ',' && previous != '[' && previous != '{' ? place : none;
            previous = character;
            while (character == '"' && ++place < source.size() && source[place] != '"') {
                place += source[place] == '\\' ? 1 : 0;
            }
        }
    }
}

struct NodeBuilder {
    bool null() { return add({}); }
    bool boolean(bool value) { return add(Node::truth(value)); }
    bool number_integer(std::int64_t value) { return add({Node::Kind::number, std::to_string(value)}); }
    bool number_unsigned(std::uint64_t value) { return add(Node::of(value)); }
    bool number_float(double /*value*/, const std::string& spelling) { return add({Node::Kind::number, spelling}); }
    bool string(const std::string& value) { return add(Node::of(value)); }
    static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
    bool start_object(std::size_t /*size*/) { return open(Node::object()); }
    bool start_array(std::size_t /*size*/) { return open(Node::array()); }
    bool end_object() { return end_array(); }
    bool end_array() {
        parents.pop_back();
        return true;
    }
    bool key(const std::string& name) {
        next_key = name;
        return true;
    }
    static bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
        std::string_view message = error.what();
        const std::size_t line = message.find("line ");
        message.remove_prefix(line != std::string_view::npos ? line : message.find(']') + 2);
        fail("{}", message);
    }

    bool add(Node node) {
        if (parents.empty()) {
            root = std::move(node);
            return true;
        }
        Node& parent = *parents.back();
        check_room(parent);
        if (parent.kind == Node::Kind::array) {
            node.path = text("{}[{}]", parent.path, parent.children.size());
        } else {
            node.key = next_key;
            node.path = parent.path.empty() ? next_key : parent.path + "." + next_key;
            for (const Node& sibling : parent.children) {
                if (sibling.key == next_key) {
                    node.reject("this key is given twice; keep one");
                }
            }
        }
        parent.children.push_back(std::move(node));
        return true;
    }

    // Keys are looked up one by one, and each value carries its whole path.
    void check_room(const Node& parent) {
        constexpr std::size_t most_values = 1 << 20;
        constexpr std::size_t most_members = 4096;
        constexpr std::size_t longest_path = 1024;
        if (++values > most_values) {
            fail("it has more than {} values", most_values);
        }
        if (parent.kind == Node::Kind::object && parent.children.size() == most_members) {
            parent.reject(text("an object has more than {} keys", most_members));
        }
        if (parent.kind == Node::Kind::object && parent.path.size() + next_key.size() > longest_path) {
            fail("a key and those around it have more than {} bytes: {}...", longest_path, next_key.substr(0, 40));
        }
    }

    bool open(Node node) {
        constexpr std::size_t deepest = 32;
        if (parents.size() == deepest) {
            fail("values are nested more than {} deep", deepest);
        }
        add(std::move(node));
        parents.push_back(parents.empty() ? &root : &parents.back()->children.back());
        return true;
    }

    Node root;
    std::vector<Node*> parents;
    std::string next_key;
    std::size_t values = 0;
};

std::string json_string(std::string_view characters) {
    std::string result = "\"";
    for (const char character : characters) {
        if (static_cast<unsigned char>(character) < ' ') {
            result += text("\\u{:04x}", static_cast<int>(character));
        } else {
            result += character == '"' || character == '\\' ? "\\" : "";
            result += character;
        }
    }
    return result + '"';
}

// With no indent, on one line.
std::string node_text(const Node& node, std::optional<std::size_t> indent) {
    if (node.kind != Node::Kind::array && node.kind != Node::Kind::object) {
        return node.kind == Node::Kind::string ? json_string(node.spelling)
               : node.kind == Node::Kind::null ? "null"
                                               : node.spelling;
    }
    constexpr std::size_t widest = 110;
    if (indent.value_or(0) != 0) {
        std::string line = node_text(node, std::nullopt);
        if (*indent + node.key.size() + line.size() <= widest) {
            return line;
        }
    }
    const bool is_object = node.kind == Node::Kind::object;
    const std::string margin = indent ? "\n" + std::string(*indent, ' ') : "";
    std::string result = is_object ? "{" : "[";
    for (const Node& child : node.children) {
        result += &child == node.children.data() ? "" : indent ? "," : ", ";
        result += indent ? margin + "  " : "";
        result += is_object ? json_string(child.key) + ": " : "";
        result += node_text(child, indent ? std::optional(*indent + 2) : std::nullopt);
    }
    return result + margin + (is_object ? "}" : "]");
}

}  // namespace

Node Node::array(std::vector<Node> items) {
    Node node{Kind::array};
    node.children = std::move(items);
    return node;
}

Node Node::object(const std::vector<std::pair<std::string, Node>>& members) {
    Node node{Kind::object};
    for (const auto& [name, value] : members) {
        node.set(name, value);
    }
    return node;
}

const Node* Node::find(std::string_view name) const {
    for (const Node& member : members()) {
        if (member.key == name && member.kind != Kind::null) {
            return &member;
        }
    }
    return nullptr;
}

void Node::set(const std::string& name, Node value) {
    value.key = name;
    for (Node& member : children) {
        if (member.key == name) {
            member = std::move(value);
            return;
        }
    }
    children.push_back(std::move(value));
}

void Node::erase(std::string_view name) {
    std::erase_if(children, [name](const Node& member) { return member.key == name; });
}

const std::string& Node::string() const {
    expect_kind(*this, Kind::string, "a string");
    return spelling;
}

bool Node::boolean() const {
    expect_kind(*this, Kind::boolean, "true or false");
    return spelling == "true";
}

double Node::number(double least, double most) const {
    expect_kind(*this, Kind::number, "a number");
    double value = NAN;
    std::from_chars(spelling.data(), spelling.data() + spelling.size(), value);
    if (!(value >= least && value <= most)) {
        reject(text("expected a number from {} to {}, not {}", least, most, spelling));
    }
    return value;
}

std::uint64_t Node::integer(std::uint64_t least, std::uint64_t most) const {
    const double value = number(static_cast<double>(least), static_cast<double>(most));
    if (value != std::floor(value)) {
        reject(text("expected a whole number, not {}", spelling));
    }
    return static_cast<std::uint64_t>(value);
}

const std::vector<Node>& Node::items() const {
    expect_kind(*this, Kind::array, "a list in [ ]");
    return children;
}

const std::vector<Node>& Node::members() const {
    expect_kind(*this, Kind::object, "an object in { }");
    return children;
}

const Node& Node::at(std::string_view name) const {
    const Node* member = find(name);
    if (member == nullptr) {
        reject(text("the key \"{}\" is missing", name));
    }
    return *member;
}

std::size_t Node::choice(const std::vector<std::string_view>& names) const {
    auto found = std::find(names.begin(), names.end(), string());
    if (found == names.end()) {
        found = std::find(names.begin(), names.end(), words::lower_case(spelling));
    }
    if (found == names.end()) {
        reject(text("\"{}\" is unknown{}", spelling, suggestion(spelling, names)));
    }
    return found - names.begin();
}

void Node::allow_keys(const std::vector<std::string_view>& names) const {
    for (const Node& member : members()) {
        if (std::find(names.begin(), names.end(), member.key) == names.end()) {
            member.reject("unknown key" + suggestion(member.key, names));
        }
    }
}

void Node::reject(const std::string& reason) const {
    throw Error(path.empty() ? reason : path + ": " + reason);
}

Node parse_document(std::string source) {
    if (constexpr std::size_t longest = 64 << 20; source.size() > longest) {
        fail("it has {}; the limit is {}", byte_count_text(source.size()), byte_count_text(longest));
    }
    blank_trailing_commas(source);
    NodeBuilder builder;
    nlohmann::json::sax_parse(source, &builder, nlohmann::json::input_format_t::json, true, true);
    return std::move(builder.root);
}

std::string document_text(const Node& root) {
    return node_text(root, 0) + "\n";
}

std::string suggestion(std::string_view given, const std::vector<std::string_view>& names) {
    if (const std::string_view best = words::closest(given, names); !best.empty()) {
        return text("; did you mean \"{}\"?", best);
    }
    std::string all;
    for (const std::string_view name : names) {
        all += text("{}{}", all.empty() ? "" : ", ", name);
    }
    return names.empty() ? "; there is none" : "; expected one of: " + all;
}

}  // namespace d4r::replay::engine

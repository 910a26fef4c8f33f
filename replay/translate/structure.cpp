// Loops are the strongly connected parts of a region. What is left has no cycle, and is nested by its dominators.
#include "replay/translate/structure.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

#include "formats/error.h"

namespace d4r::translate {
namespace {

using NodeSet = std::set<std::uint32_t>;
constexpr std::uint32_t no_node = UINT32_MAX;

std::vector<std::uint32_t> successors_of(const std::vector<Node>& nodes, std::uint32_t id) {
    return nodes[id].exit == Node::Exit::suspend ? std::vector{static_cast<std::uint32_t>(nodes.size() - 1)}
                                                 : nodes[id].targets;
}

// A lone node or a loop.
struct Part {
    NodeSet members;
    NodeSet entries;
    bool is_loop = false;
    unsigned incoming_edges = 0;
    std::vector<std::uint32_t> successors;  // parts, as are the next two
    std::uint32_t parent = no_node;
    std::vector<std::uint32_t> children;
    unsigned depth = 0;
};

// Some nodes without the edges to their entries, as a tree of parts. Part 0 is empty and dominates all.
class Region {
public:
    Region(const std::vector<Node>& nodes, const NodeSet& members, const NodeSet& entries) {
        for (const std::uint32_t id : members) {
            for (const std::uint32_t target : successors_of(nodes, id)) {
                if (members.contains(target) && !entries.contains(target)) {
                    forward_[id].push_back(target);
                    backward_[target].push_back(id);
                }
            }
        }
        find_parts(entries);
        for (const std::uint32_t id : entries) {
            add_edge(0, id);
        }
        for (const auto& [id, targets] : forward_) {
            for (const std::uint32_t target : targets) {
                add_edge(part_of.at(id), target);
            }
        }
        nest_parts();
    }

    std::vector<Part> parts{1};
    std::map<std::uint32_t, std::uint32_t> part_of;

private:
    // Deeper parts become their ancestor's children, which is as right, and keeps within compilers' limits.
    static constexpr unsigned deepest_part = 150;

    // Kosaraju's algorithm.
    void find_parts(const NodeSet& entries) {
        std::vector<std::uint32_t> finished;
        NodeSet seen;
        std::vector<std::pair<std::uint32_t, std::size_t>> path;
        for (const std::uint32_t entry : entries) {
            for (path.emplace_back(entry, 0); !path.empty();) {
                const auto [id, position] = path.back();
                ++path.back().second;
                if (position == forward_[id].size()) {
                    finished.push_back(id);
                    path.pop_back();
                } else if (seen.insert(forward_[id][position]).second) {
                    path.emplace_back(forward_[id][position], 0);
                }
            }
        }
        for (; !finished.empty(); finished.pop_back()) {
            Part part;
            for (std::vector pending{finished.back()}; !pending.empty();) {
                const std::uint32_t id = pending.back();
                pending.pop_back();
                if (part_of.try_emplace(id, parts.size()).second) {
                    part.members.insert(id);
                    pending.insert(pending.end(), backward_[id].begin(), backward_[id].end());
                }
            }
            if (!part.members.empty()) {
                parts.push_back(std::move(part));
            }
        }
    }

    void add_edge(std::uint32_t from, std::uint32_t target) {
        Part& part = parts[part_of.at(target)];
        if (part_of.at(target) == from) {
            part.is_loop = true;
        } else {
            parts[from].successors.push_back(part_of.at(target));
            part.entries.insert(target);
            ++part.incoming_edges;
        }
    }

    std::uint32_t common_ancestor(std::uint32_t left, std::uint32_t right) const {
        while (left != right) {
            std::uint32_t& deeper = parts[left].depth > parts[right].depth ? left : right;
            deeper = parts[deeper].parent;
        }
        return left;
    }

    // Takes the parts in the order of the text, as far as their edges allow.
    void nest_parts() {
        std::vector<unsigned> edges_seen(parts.size());
        std::priority_queue<std::pair<std::uint32_t, std::uint32_t>> ready;
        for (ready.emplace(0, 0); !ready.empty();) {
            const std::uint32_t index = ready.top().second;
            ready.pop();
            Part& part = parts[index];
            if (index != 0) {
                part.parent = parts[part.parent].depth < deepest_part ? part.parent : parts[part.parent].parent;
                part.depth = parts[part.parent].depth + 1;
                parts[part.parent].children.push_back(index);
            }
            for (const std::uint32_t next : part.successors) {
                Part& later = parts[next];
                later.parent = later.parent == no_node ? index : common_ancestor(later.parent, index);
                if (++edges_seen[next] == later.incoming_edges) {
                    ready.emplace(~*later.members.begin(), next);
                }
            }
        }
    }

    std::map<std::uint32_t, std::vector<std::uint32_t>> forward_;
    std::map<std::uint32_t, std::vector<std::uint32_t>> backward_;
};

// Each of the write functions returns the nodes that a thread may be going to at the end of what it wrote.
class Structurer {
public:
    Structurer(const std::vector<Node>& nodes, unsigned indentation, bool hides_loop_tests)
        : nodes_(nodes), depth_(indentation), hides_loop_tests_(hides_loop_tests) {}

    StructuredCode run() {
        NodeSet reached;
        NodeSet entries{0};
        for (std::vector<std::uint32_t> pending{0}; !pending.empty();) {
            const Node& node = nodes_[pending.back()];
            const bool is_new = reached.insert(pending.back()).second;
            pending.pop_back();
            if (is_new) {
                pending.insert(pending.end(), node.targets.begin(), node.targets.end());
            }
            if (node.exit == Node::Exit::suspend) {
                entries.insert(node.targets[0]);
            }
        }
        reached.erase(nodes_.size() - 1);
        tested_ = entries;
        write_region(reached, entries);
        StructuredCode code{.body = printed()};
        for (const std::uint32_t id : tested_) {
            code.labels += text("const uint {} = {}u;\n", nodes_[id].name, id);
        }
        return code;
    }

private:
    static constexpr unsigned deepest_nesting = 800;
    static constexpr std::size_t most_nodes_in_loops = 1 << 20;

    struct Line {
        unsigned depth = 0;
        std::string text;
        std::uint32_t target = no_node;  // the line is left out unless something tests for this
    };

    void write(std::string line, std::uint32_t target = no_node) {
        lines_.push_back({depth_, std::move(line), target});
    }

    void open(std::string line) {
        write(std::move(line));
        if (++depth_ > deepest_nesting) {
            fail("its control flow is nested too deeply for vulkan");
        }
    }

    void close(std::string line) {
        --depth_;
        write(std::move(line));
    }

    std::string test_for(const NodeSet& targets) {
        std::string test;
        for (const std::uint32_t id : targets) {
            test += text("{}next == {}", test.empty() ? "" : " || ", nodes_[id].name);
            tested_.insert(id);
        }
        return test;
    }

    NodeSet write_region(const NodeSet& members, const NodeSet& entries) {
        const Region region(nodes_, members, entries);
        return write_children(region, region.parts[0].children, entries);
    }

    NodeSet write_children(const Region& region, const std::vector<std::uint32_t>& children, NodeSet pending) {
        for (const std::uint32_t child : children) {
            const NodeSet& entries = region.parts[child].entries;
            const bool takes_all = std::includes(entries.begin(), entries.end(), pending.begin(), pending.end());
            if (!takes_all) {
                open(text("if ({}) {{", test_for(entries)));
            }
            for (const std::uint32_t entry : entries) {
                pending.erase(entry);
            }
            pending.merge(write_part(region, child));
            if (!takes_all) {
                close("}");
            }
        }
        return pending;
    }

    NodeSet write_part(const Region& region, std::uint32_t index) {
        const Part& part = region.parts[index];
        std::vector<std::uint32_t> children = part.children;
        NodeSet pending = part.is_loop ? write_loop(part) : write_node(region, *part.members.begin(), children);
        return write_children(region, children, std::move(pending));
    }

    NodeSet write_loop(const Part& part) {
        // Each loop gets a graph of all that is in it, and keeps that while its inner loops are written.
        if (nodes_in_loops_ += part.members.size(); nodes_in_loops_ > most_nodes_in_loops) {
            fail("its loops are too large and nested too deeply for vulkan");
        }
        open(text("while ({}{}) {{", test_for(part.entries), hides_loop_tests_ ? " + hidden_zero" : ""));
        NodeSet pending = write_region(part.members, part.entries);
        close("}");
        std::erase_if(pending, [&](std::uint32_t id) { return part.entries.contains(id); });
        tested_.insert(pending.begin(), pending.end());
        return pending;
    }

    // Takes from `children` those that it writes as the arms of its branch.
    NodeSet write_node(const Region& region, std::uint32_t id, std::vector<std::uint32_t>& children) {
        const Node& node = nodes_[id];
        for (const std::string& line : node.lines) {
            write(line);
        }
        const auto go_to = [&](std::uint32_t target) {
            const auto child = std::find_if(children.begin(), children.end(), [&](std::uint32_t index) {
                return region.parts[index].incoming_edges == 1 && region.parts[index].entries.contains(target);
            });
            if (node.exit != Node::Exit::branch || child == children.end()) {
                write(text("next = {};", nodes_[target].name), target);
                return NodeSet{target};
            }
            const std::uint32_t arm = *child;
            children.erase(child);
            return write_part(region, arm);
        };
        if (node.exit == Node::Exit::suspend) {
            write(text("next = wait_for({}, {});", node.condition, nodes_[node.targets[0]].name));
            return {static_cast<std::uint32_t>(nodes_.size() - 1)};
        }
        if (node.exit == Node::Exit::jump) {
            return go_to(node.targets[0]);
        }
        if (node.exit == Node::Exit::table) {
            write(text("next = {};", nodes_[node.targets[0]].name));
            for (std::size_t index = 1; index < node.targets.size(); ++index) {
                write(text("next = choose({} == {}u, {}, next);", node.condition, index,
                           nodes_[node.targets[index]].name));
            }
            tested_.insert(node.targets.begin(), node.targets.end());
            return {node.targets.begin(), node.targets.end()};
        }
        open(text("if ({}) {{", node.condition));
        NodeSet pending = go_to(node.targets[0]);
        close("} else {");
        ++depth_;
        pending.merge(go_to(node.targets[1]));
        close("}");
        return pending;
    }

    std::string printed() {
        std::vector<Line> kept;
        for (Line& line : lines_) {
            const bool follows_opening =
                !kept.empty() && kept.back().depth == line.depth && kept.back().text.ends_with('{');
            if (follows_opening && line.text == "} else {") {
                std::string& test = kept.back().text;
                test = test.starts_with("if (!") ? test.erase(4, 1) : test.insert(4, "!");
            } else if (follows_opening && line.text == "}" && kept.back().text == "} else {") {
                kept.back().text = "}";
            } else if (line.target == no_node || tested_.contains(line.target)) {
                kept.push_back(std::move(line));
            }
        }
        std::string body;
        for (const Line& line : kept) {
            body.append(4 * std::min(line.depth, 16U), ' ').append(line.text).append("\n");
        }
        return body;
    }

    const std::vector<Node>& nodes_;
    unsigned depth_;
    bool hides_loop_tests_;
    std::vector<Line> lines_;
    NodeSet tested_;
    std::size_t nodes_in_loops_ = 0;
};

}  // namespace

StructuredCode structure(const std::vector<Node>& nodes, unsigned indentation, bool hides_loop_tests) {
    return Structurer(nodes, indentation, hides_loop_tests).run();
}

}  // namespace d4r::translate

// Walks back from every access to the argument words that its address or handle can come from.
#include "ptx/analysis/provenance.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ptx/analysis/value_flow.h"

namespace d4r::ptx {
namespace {

class ProvenanceTracer {
public:
    explicit ProvenanceTracer(ValueFlow flow) : flow_(std::move(flow)), marks_(flow_.nodes.size()) {
        result_.untracked_line = flow_.escape_line;
        for (FlowIndex index = 0; index < flow_.nodes.size(); ++index) {
            if (flow_.nodes[index].kind != Kind::opaque) {
                for (const FlowIndex input : flow_.nodes[index].inputs) {
                    readers_.emplace_back(input, index);
                }
            }
        }
        std::sort(readers_.begin(), readers_.end());
    }

    ArgumentProvenance run() {
        for (FlowIndex index = 0; index < flow_.nodes.size(); ++index) {
            const FlowNode& node = flow_.nodes[index];
            if (node.is_whole_word || node.kind == Kind::loaded || node.kind == Kind::variable) {
                spread_forwards(index, has_base);
            }
        }
        for (FlowIndex index = 0; index < flow_.nodes.size(); ++index) {
            if (flow_.nodes[index].is_pointer || flow_.nodes[index].kind == Kind::variable) {
                spread_forwards(index, is_pointer);
            }
        }
        for (const FlowUse& use : flow_.uses) {
            if (use.kind == FlowUse::Kind::address) {
                trace_address(use.node, use.line, as_address);
            } else if (use.kind != FlowUse::Kind::data) {
                trace_handle(use.node, use.line, use.kind == FlowUse::Kind::texture ? as_texture : as_surface);
                trace_access(use);
            }
        }
        settle_open_questions();
        trace_all_data();
        list_arguments();
        list_handles();
        return result_;
    }

private:
    using Kind = FlowNode::Kind;

    enum Mark : std::uint16_t {
        has_base = 1,    // a word that could be a pointer is among its summands
        is_pointer = 2,  // one that is known to be
        as_address = 4,
        as_maybe_address = 8,
        as_texture = 16,
        as_surface = 32,
        as_data = 64,
        for_alpha = 128,  // these three are those of ImageAccess
        for_bytes = 256,
        for_channels = 512,
    };

    bool has(FlowIndex node, Mark mark) const { return (marks_[node] & mark) != 0; }

    // Marks the node, and whatever step(node, push) pushes from each newly marked one.
    template <typename Step>
    void walk(FlowIndex start, Mark mark, Step step) {
        if (has(start, mark)) {
            return;
        }
        std::vector<FlowIndex> pending;
        const auto push = [&](FlowIndex node) {
            if (!has(node, mark)) {
                marks_[node] |= mark;
                pending.push_back(node);
            }
        };
        push(start);
        while (!pending.empty()) {
            const FlowIndex node = pending.back();
            pending.pop_back();
            step(node, push);
        }
    }

    void spread_forwards(FlowIndex start, Mark mark) {
        walk(start, mark, [&](FlowIndex node, const auto& push) {
            auto edge = std::lower_bound(readers_.begin(), readers_.end(), std::pair(node, FlowIndex{0}));
            for (; edge != readers_.end() && edge->first == node; ++edge) {
                const FlowNode& reader = flow_.nodes[edge->second];
                if (reader.kind != Kind::difference ||
                    (reader.inputs[0] == node && (mark == has_base || !has(reader.inputs[1], has_base)))) {
                    push(edge->second);
                }
            }
        });
    }

    static void note_line(std::uint32_t& first, std::uint32_t line) {
        first = first == 0 ? line : std::min(first, line);
    }

    // Which summand is the pointer, if only one can be or only one is known to be.
    std::optional<std::size_t> base_of_sum(const FlowNode& sum) const {
        for (const Mark mark : {has_base, is_pointer}) {
            if (sum.kind == Kind::sum && has(sum.inputs[0], mark) != has(sum.inputs[1], mark)) {
                return has(sum.inputs[0], mark) ? 0 : 1;
            }
        }
        return std::nullopt;
    }

    void trace_address(FlowIndex start, std::uint32_t line, Mark mark) {
        walk(start, mark, [&](FlowIndex index, const auto& push) {
            const FlowNode& node = flow_.nodes[index];
            if (node.kind == Kind::opaque || (node.kind == Kind::argument && !node.is_whole_word) ||
                (node.kind == Kind::sum && !has(index, has_base))) {
                if (mark == as_address) {
                    note_line(result_.untracked_line, line);
                }
            } else if (node.kind == Kind::difference) {
                push(node.inputs[0]);
            } else if (const std::optional<std::size_t> base = base_of_sum(node)) {
                push(node.inputs[*base]);
                offsets_.push_back(node.inputs[1 - *base]);
            } else if (node.kind == Kind::sum && mark == as_address) {
                open_sums_.emplace_back(index, line);
            } else {
                std::for_each(node.inputs.begin(), node.inputs.end(), push);
            }
            if (node.kind == Kind::loaded) {
                note_line(result_.loaded_address_line, line);
            }
            if (mark == as_address && (node.is_whole_word || node.kind == Kind::loaded)) {
                spread_forwards(index, is_pointer);
            }
        });
    }

    static bool is_untracked_handle(const FlowNode& node) {
        return !node.is_whole_word && !node.is_half_word && !node.widens && node.kind != Kind::copy &&
               node.kind != Kind::constant && node.kind != Kind::variable;
    }

    void trace_access(const FlowUse& use) {
        const ImageAccess& access = use.access;
        if (access.alpha || access.bytes || access.formatted) {
            trace_handle(use.node, use.line, access.alpha ? for_alpha : access.bytes ? for_bytes : for_channels);
        }
    }

    void list_handles() {
        for (FlowIndex index = 0; index < flow_.nodes.size(); ++index) {
            const FlowNode& node = flow_.nodes[index];
            const ImageAccess access{has(index, for_alpha), has(index, for_bytes), has(index, for_channels)};
            for (const Mark mark : {as_texture, as_surface}) {
                if (has(index, mark) && is_untracked_handle(node)) {
                    add_access(result_.access_by_any_handle, access);
                } else if (has(index, mark) && node.kind == Kind::argument) {
                    const std::uint32_t size = node.is_whole_word ? 8 : 4;
                    result_.handles.push_back({node.offset, size,
                                               mark == as_texture ? ObjectKind::texture : ObjectKind::surface,
                                               is_data(node.offset, size), access});
                }
            }
        }
    }

    bool is_data(std::uint32_t offset, std::uint32_t size) const {
        return std::ranges::any_of(data_arguments_, [&](const Parameter& other) {
            return other.offset < offset + size && offset < other.offset + other.size;
        });
    }

    void trace_handle(FlowIndex start, std::uint32_t line, Mark mark) {
        walk(start, mark, [&](FlowIndex index, const auto& push) {
            const FlowNode& node = flow_.nodes[index];
            if (node.kind == Kind::copy || node.kind == Kind::loaded) {
                std::for_each(node.inputs.begin(), node.inputs.end(), push);
            } else if (node.widens) {
                push(node.inputs[0]);
            } else if (is_untracked_handle(node)) {
                note_line(result_.untracked_line, line);
                offsets_.push_back(index);
            }
            if (node.kind == Kind::loaded) {
                note_line(result_.loaded_handle_line, line);
            }
        });
    }

    // What is compared with a pointer, or has one taken from it, is a pointer too. Each pointer found can settle a sum.
    void settle_open_questions() {
        constexpr int most_rounds = 8;
        for (int round = 0; round < most_rounds; ++round) {
            const std::vector<std::uint16_t> before = marks_;
            for (const auto& [sum, line] : std::exchange(open_sums_, {})) {
                marks_[sum] &= ~as_address;
                trace_address(sum, line, as_address);
            }
            for (const FlowComparison& comparison : flow_.comparisons) {
                if (compares_pointers(comparison)) {
                    trace_address(comparison.left, comparison.line, as_address);
                    trace_address(comparison.right, comparison.line, as_address);
                }
            }
            for (const FlowNode& node : flow_.nodes) {
                if (subtracts_pointers(node)) {
                    trace_address(node.inputs[0], node.line, as_address);
                    trace_address(node.inputs[1], node.line, as_address);
                }
            }
            if (marks_ == before) {
                break;
            }
        }
        for (const auto& [sum, line] : open_sums_) {
            trace_address(sum, line, as_maybe_address);
        }
    }

    bool compares_pointers(const FlowComparison& comparison) const {
        return has(comparison.left, has_base) && has(comparison.right, has_base) &&
               (has(comparison.left, is_pointer) || has(comparison.right, is_pointer));
    }

    bool subtracts_pointers(const FlowNode& node) const {
        return node.kind == Kind::difference && has(node.inputs[0], has_base) && has(node.inputs[1], is_pointer);
    }

    void trace_data(FlowIndex start) {
        walk(start, as_data, [&](FlowIndex index, const auto& push) {
            if (!subtracts_pointers(flow_.nodes[index])) {
                std::for_each(flow_.nodes[index].inputs.begin(), flow_.nodes[index].inputs.end(), push);
            }
        });
    }

    void trace_all_data() {
        for (const FlowUse& use : flow_.uses) {
            if (use.kind == FlowUse::Kind::data) {
                trace_data(use.node);
            }
        }
        for (const FlowComparison& comparison : flow_.comparisons) {
            if (!compares_pointers(comparison)) {
                trace_data(comparison.left);
                trace_data(comparison.right);
            }
        }
        for (FlowIndex index = 0; index < flow_.nodes.size(); ++index) {
            const FlowNode& node = flow_.nodes[index];
            if (has(index, as_address) && node.kind == Kind::difference && !subtracts_pointers(node)) {
                trace_data(node.inputs[1]);
            } else if (has(index, as_address) && !has(index, has_base)) {
                trace_data(index);
            }
        }
        for (const FlowIndex offset : offsets_) {
            trace_data(offset);
        }
    }

    void list_arguments() {
        std::map<std::uint32_t, ArgumentUse> uses;
        for (FlowIndex index = 0; index < flow_.nodes.size(); ++index) {
            const FlowNode& node = flow_.nodes[index];
            if (node.kind != Kind::argument) {
                continue;
            }
            const std::uint32_t offset = node.is_whole_word ? node.offset : node.offset / 8 * 8;
            ArgumentUse& use = uses.try_emplace(offset, ArgumentUse{offset}).first->second;
            use.data = use.data || has(index, as_data);
            if (has(index, as_data)) {
                data_arguments_.push_back({node.offset, node.is_whole_word ? 8U : node.is_half_word ? 4U : 1U});
            }
            if (node.is_whole_word) {
                use.address = use.address || has(index, as_address);
                use.texture = use.texture || has(index, as_texture);
                use.surface = use.surface || has(index, as_surface);
                use.maybe_address = (use.maybe_address || has(index, as_maybe_address)) && !use.address;
            }
        }
        for (const auto& [offset, use] : uses) {
            result_.uses.push_back(use);
        }
    }

    ValueFlow flow_;
    std::vector<std::uint16_t> marks_;
    std::vector<std::pair<FlowIndex, FlowIndex>> readers_;        // input and reader, sorted
    std::vector<std::pair<FlowIndex, std::uint32_t>> open_sums_;  // with the line of an access that they feed
    std::vector<FlowIndex> offsets_;                              // what is added to a pointer: plain numbers
    std::vector<Parameter> data_arguments_;
    ArgumentProvenance result_;
};

}  // namespace

void add_access(std::optional<ImageAccess>& total, const std::optional<ImageAccess>& more) {
    if (more) {
        const ImageAccess known = total.value_or(*more);
        total = {known.alpha || more->alpha, known.bytes || more->bytes, known.formatted || more->formatted};
    }
}

std::optional<ImageAccess> ArgumentProvenance::access_to(ObjectHandle handle, ByteView arguments) const {
    std::optional<ImageAccess> access = access_by_any_handle;
    for (const HandleUse& use : handles) {
        if (fits_within(use.offset, 4, arguments.size()) &&
            read_at<std::uint32_t>(arguments, use.offset) == static_cast<std::uint32_t>(raw(handle))) {
            add_access(access, use.access);
        }
    }
    return access;
}

ArgumentProvenance trace_arguments(const Module& module, const Function& kernel) {
    return ProvenanceTracer(build_value_flow(module, kernel)).run();
}

}  // namespace d4r::ptx

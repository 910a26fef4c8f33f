// Reads function bodies as tokens, so that no instruction, however new, can upset it.
#include "capture/writing/order_dependence.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <vector>

#include "formats/module/ptx_lexer.h"

namespace d4r::capture {
namespace {

using ptx::Lexer;
using ptx::Token;
using ptx::TokenKind;

struct FunctionFacts {
    bool is_kernel = false;
    std::string cause;
    bool calls_indirectly = false;
    std::vector<std::string_view> callees;
};
using FactsByName = std::map<std::string_view, FunctionFacts>;

bool has_suffix(std::string_view instruction, std::string_view suffix) {
    return instruction.find(suffix) != std::string_view::npos;
}

bool always_depends_on_order(std::string_view word) {
    constexpr std::array<std::string_view, 6> unsteady{"%clock", "%globaltimer", "%smid", "%warpid", "%gridid", "%pm0"};
    if (word.front() == '%') {
        return std::any_of(unsteady.begin(), unsteady.end(), [word](auto name) { return word.starts_with(name); });
    }
    if (!word.starts_with("atom.") && !word.starts_with("red.") && !word.starts_with("cp.reduce.") &&
        !word.starts_with("multimem.red.")) {
        return word == "malloc";
    }
    // A tensor's element type is in its map, not in the instruction.
    const bool may_round = has_suffix(word, ".f16") || has_suffix(word, ".bf16") || has_suffix(word, ".f32") ||
                           has_suffix(word, ".f64") || has_suffix(word, ".tensor");
    return (may_round && has_suffix(word, ".add")) || has_suffix(word, ".exch") || has_suffix(word, ".cas");
}

// From a body's opening brace to just after its closing one.
void read_body(Lexer& lexer, FunctionFacts& facts) {
    // Compilers write `atom` even where nothing reads its result, so what counts is whether that register turns up
    // again.
    std::vector<std::pair<std::string_view, std::string_view>> atomic_results;
    const Lexer start = lexer;
    bool is_in_call = false;
    int depth = 0;
    do {
        const Token token = lexer.next();
        if (token.kind == TokenKind::end) {
            lexer.reject("a function's body does not end");
        }
        depth += (token.is('{') ? 1 : 0) - (token.is('}') ? 1 : 0);
        is_in_call = is_in_call && !token.is(';');
        facts.calls_indirectly |= token.text == ".callprototype" || token.text == ".calltargets";
        if (token.kind != TokenKind::word) {
            continue;
        }
        if (always_depends_on_order(token.text)) {
            facts.cause = token.text;
        } else if (token.text.starts_with("atom.") && lexer.peek().text != "_") {
            atomic_results.emplace_back(lexer.peek().text, token.text);
        } else if (is_in_call) {
            facts.callees.push_back(token.text);
        }
        is_in_call |= token.text == "call" || token.text.starts_with("call.");
    } while (depth > 0);

    if (facts.cause.empty() && !atomic_results.empty()) {
        std::unordered_map<std::string_view, unsigned> mentions;
        for (Lexer again = start; again.offset() < lexer.offset();) {
            ++mentions[again.next().text];
        }
        for (const auto& [result, instruction] : atomic_results) {
            if (mentions[result] > 1) {
                facts.cause = "the result of " + std::string(instruction);
            }
        }
    }
}

FactsByName read_functions(std::string_view source) {
    FactsByName functions;
    for (Lexer lexer(source); lexer.peek().kind != TokenKind::end;) {
        const Token token = lexer.next();
        if (token.text != ".entry" && token.text != ".func") {
            continue;
        }
        std::string_view name;
        while (!lexer.peek().is('{') && !lexer.peek().is(';') && lexer.peek().kind != TokenKind::end) {
            if (lexer.peek().is('(')) {
                lexer.skip_brackets();
            } else if (const Token part = lexer.next(); part.text == ".pragma") {
                lexer.next();
                lexer.accept(';');
            } else if (part.kind == TokenKind::word && name.empty()) {
                name = part.text;
            }
        }
        if (lexer.peek().is('{')) {
            functions[name].is_kernel = token.text == ".entry";
            read_body(lexer, functions[name]);
        }
    }
    return functions;
}

std::string cause_reached_from(std::string_view kernel, const FactsByName& functions) {
    std::set<std::string_view> seen{kernel};
    std::vector<std::string_view> waiting{kernel};
    const auto visit = [&](std::string_view name) {
        if (functions.contains(name) && seen.insert(name).second) {
            waiting.push_back(name);
        }
    };
    while (!waiting.empty()) {
        const FunctionFacts& facts = functions.at(waiting.back());
        waiting.pop_back();
        if (!facts.cause.empty()) {
            return facts.cause;
        }
        std::for_each(facts.callees.begin(), facts.callees.end(), visit);
        if (facts.calls_indirectly) {
            for (const auto& [name, other] : functions) {
                if (!other.is_kernel) {
                    visit(name);
                }
            }
        }
    }
    return {};
}

}  // namespace

OrderDependence find_order_dependence(std::string_view ptx) {
    const FactsByName functions = read_functions(ptx);
    OrderDependence kernels;
    for (const auto& [name, facts] : functions) {
        if (facts.is_kernel) {
            kernels.emplace(name, cause_reached_from(name, functions));
        }
    }
    return kernels;
}

}  // namespace d4r::capture

// Joins other PTX to a module as text, so that one module holds a spliced kernel and all that it calls.
#include "ptx/splice/link.h"

#include <map>

#include "formats/module/ptx_declaration.h"
#include "ptx/parser.h"

namespace d4r::ptx::splice {
namespace {

// For cvta.param, through which a callee reads the kernel's arguments.
constexpr unsigned lowest_version = 77;
constexpr unsigned lowest_sm = 70;

using Renames = std::map<std::string_view, std::string>;

void skip_line(Lexer& lexer) {
    for (const std::uint32_t line = lexer.peek().line;
         lexer.peek().kind != TokenKind::end && lexer.peek().line == line;) {
        lexer.next();
    }
}

// Skips a statement that must not reach the joined module, if one is next.
bool skip_unwanted(Lexer& lexer, const std::set<std::string, std::less<>>& declared, unsigned depth) {
    const std::string_view word = lexer.peek().text;
    if (word == ".version" || word == ".address_size" || word == ".target") {
        lexer.next();
        do {
            lexer.next();
        } while (lexer.accept(','));
        return true;
    }
    if (word == ".file") {
        skip_line(lexer);
        return true;
    }
    if (word == ".extern" && depth == 0) {
        Lexer ahead = lexer;
        ahead.next();
        const bool is_function = ahead.peek().text == ".func";
        const std::string_view name =
            is_function ? parse_function_header(ahead).name : parse_declarations(ahead)[0].name;
        if (declared.contains(name)) {
            lexer = ahead;
            lexer.accept(';');
            return true;
        }
    }
    return word != ".pragma" && skip_annotation(lexer);
}

std::string cleaned(std::string_view source, const Renames& renames,
                    const std::set<std::string, std::less<>>& declared) {
    std::string result;
    Lexer lexer(source);
    std::uint32_t copied = lexer.offset();
    for (unsigned depth = 0; lexer.peek().kind != TokenKind::end;) {
        const std::uint32_t begin = lexer.offset();
        std::string_view replacement;
        if (!skip_unwanted(lexer, declared, depth)) {
            const Token token = lexer.next();
            depth += token.is('{') ? 1 : 0;
            depth -= token.is('}') ? 1 : 0;
            const auto renamed = token.kind == TokenKind::word ? renames.find(token.text) : renames.end();
            if (renamed == renames.end()) {
                continue;
            }
            replacement = renamed->second;
        }
        result.append(source.substr(copied, begin - copied)).append(replacement);
        copied = lexer.end_of_previous();
    }
    return result.append(source.substr(copied)).append("\n");
}

// The names at a module's top level, each with whether another module could mean the same thing by it.
std::map<std::string_view, Linkage> top_level_names(const Module& module) {
    std::map<std::string_view, Linkage> names;
    for (const Variable& variable : module.variables) {
        if (variable.owner == no_index) {
            names[variable.name] = variable.linkage;
        }
    }
    for (const Function& function : module.functions) {
        names[function.name] = function.is_defined ? function.linkage : Linkage::external;
    }
    return names;
}

}  // namespace

Linker::Linker(const Module& module)
    : module_(module),
      version_(std::max(module.version, lowest_version)),
      sm_(std::max(module.sm, lowest_sm)),
      target_(module.sm < lowest_sm ? text("sm_{}", lowest_sm) : std::string(module.target)) {
    for (const auto& name : module.names) {
        names_.emplace(name.first);
    }
}

void Linker::add(const LinkedCode& code) {
    try {
        const Module& added = *added_.emplace_back(std::make_unique<Module>(parse_module(code.ptx)));
        for (const Function& function : added.functions) {
            if (!function.problems.empty()) {
                fail("line {}: {}", function.problems[0].line, function.problems[0].message);
            }
        }
        Renames renames;
        const std::map<std::string_view, Linkage> own = top_level_names(added);
        for (const auto& [name, linkage] : own) {
            if (linkage == Linkage::visible && names_.contains(name)) {
                fail("it defines {}, and so does the module or an earlier file; declare it extern, or rename it", name);
            }
            if (linkage != Linkage::external && names_.contains(name)) {
                std::string fresh = text("{}_linked", name);
                while (names_.contains(fresh) || own.contains(fresh)) {
                    fresh += '_';
                }
                renames[name] = fresh;
            }
        }
        added_text_ += cleaned(added.source, renames, names_);
        for (const auto& name : own) {
            names_.emplace(renames.contains(name.first) ? renames[name.first] : std::string(name.first));
        }
        version_ = std::max(version_, added.version);
        if (added.sm > sm_) {
            sm_ = added.sm;
            target_ = added.target;
        }
    } catch (const Error& error) {
        fail("{}: {}", code.name, error.what());
    }
}

std::optional<Linker::Definition> Linker::find(std::string_view name) const {
    std::vector<const Module*> modules{&module_};
    for (const std::unique_ptr<Module>& added : added_) {
        modules.push_back(added.get());
    }
    for (const Module* const module : modules) {
        if (const Function* const function = module->find_function(name); function != nullptr && function->is_defined) {
            return Definition{module, function};
        }
    }
    return std::nullopt;
}

std::string Linker::with_header(std::string spliced) const {
    const auto offset_of = [this](std::string_view part) {
        return static_cast<std::size_t>(part.data() - module_.source.data());
    };
    if (!module_.target.empty()) {
        spliced.replace(offset_of(module_.target), module_.target.size(), target_);
    }
    Lexer lexer(module_.source);
    lexer.next();
    return spliced.replace(lexer.offset(), lexer.peek().text.size(), text("{}.{}", version_ / 10, version_ % 10));
}

}  // namespace d4r::ptx::splice

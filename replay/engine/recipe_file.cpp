// Checks a recipe's keys, and all else that can be checked without a kernel.
#include "replay/engine/recipe_file.h"

#include <algorithm>

#include "formats/text_files.h"
#include "formats/words.h"
#include "ptx/vocabulary.h"
#include "replay/engine/cache.h"
#include "replay/engine/manifest.h"
#include "replay/engine/manifest_keys.h"
#include "replay/nvrtc/includes.h"
#include "replay/nvrtc/nvrtc.h"

namespace d4r::replay::engine {
namespace {

namespace splice = ptx::splice;

const Keys step_kinds = {"tail", "replace", "body", "rewrite", "dump"};

// Whether it starts with an opcode, which may have dots of its own.
bool is_kind_of_instruction(std::string kind) {
    kind = words::lower_case(kind);
    for (; !kind.empty(); kind.erase(kind.rfind('.') == std::string::npos ? 0 : kind.rfind('.'))) {
        if (ptx::opcode_named(kind) != ptx::Opcode::invalid) {
            return true;
        }
    }
    return false;
}

std::string place_text(const Node& node) {
    return node.kind == Node::Kind::number ? node.spelling : node.string();
}

std::vector<std::string> one_or_more_strings(const Node& node, std::string_view key) {
    const Node* const found = node.find(key);
    return found != nullptr && found->kind == Node::Kind::string ? std::vector{found->spelling}
                                                                 : items_at(node, key, read_string);
}

splice::Bounds read_bounds(const Node& node) {
    if (node.kind != Node::Kind::array) {
        return {read_limit(node), read_limit(node)};
    }
    if (node.children.size() != 2) {
        node.reject("expected a count, or [least, most], in which most may be null");
    }
    const Node& most = node.children[1];
    const std::uint64_t least = read_limit(node.children[0]);
    return {least, most.kind == Node::Kind::null ? UINT64_MAX : most.integer(least, std::uint64_t{1} << 53)};
}

// A misspelt instruction would have a count of 0, which a recipe may well expect.
std::vector<splice::Expectation> read_expectations(const Node& owner, const Keys& counts, bool takes_instructions) {
    std::vector<splice::Expectation> expectations;
    for (const Node& member : members_at(owner, "expect")) {
        if (!has_key(counts, member.key) && !(takes_instructions && is_kind_of_instruction(member.key))) {
            member.reject(text("that is {}{}", takes_instructions ? "no instruction" : "not counted here",
                               suggestion(member.key, counts)));
        }
        expectations.push_back({member.key, read_bounds(member)});
    }
    return expectations;
}

std::string read_callee(const Node& node, bool takes_form) {
    Node name = node;
    name.key = with_kernel(node.string(), "kernel");
    name.key = words::replaced(name.key, takes_form ? "{form}" : "", "form");
    check_identifier(name);
    return node.spelling;
}

splice::CutStep read_cut(const Node& node, std::string_view kind) {
    splice::CutStep cut;
    if (kind == "body") {
        cut.extent = splice::CutStep::Extent::body;
        if (!node.at(kind).boolean()) {
            node.at(kind).reject("expected true");
        }
        return cut;
    }
    cut.extent = kind == "tail" ? splice::CutStep::Extent::tail : splice::CutStep::Extent::range;
    cut.where = place_text(node.at(kind));
    if (const Node* const results = node.find("results")) {
        cut.results = static_cast<splice::ResultRoute>(results->choice({"value", "shared", "none"}));
    }
    for (const char* const key : {"threads", "barrier"}) {
        if (node.find(key) != nullptr && cut.results != splice::ResultRoute::shared) {
            node.at(key).reject(R"(this key is for "results": "shared")");
        }
    }
    cut.threads = node.find("threads") != nullptr ? static_cast<std::uint32_t>(node.at("threads").integer(1, 1024)) : 0;
    cut.is_block_barrier = node.find("barrier") != nullptr && node.at("barrier").choice({"warp", "block"}) == 1;
    return cut;
}

splice::RewriteStep read_rewrite(const Node& node) {
    splice::RewriteStep rewrite{static_cast<splice::RewriteStep::Kind>(
        node.at("rewrite").choice({"surface_stores", "fp8_conversions", "rounding"}))};
    rewrite.only = value_at(node, "only", read_string).value_or("");
    for (const char* const key : {"call", "only"}) {
        if (rewrite.kind == splice::RewriteStep::Kind::rounding && node.find(key) != nullptr) {
            node.at(key).reject("the rounding idiom has one form, and becomes no call");
        }
    }
    if (!rewrite.only.empty() && !is_kind_of_instruction(rewrite.only)) {
        node.at("only").reject("expected an instruction with some of its modifiers, such as sust.p or cvt.e4m3x2.f32");
    }
    return rewrite;
}

splice::DumpStep read_dump(const Node& node) {
    splice::DumpStep dump{place_text(node.at("dump")), one_or_more_strings(node, "registers")};
    if (const Node* const slots = node.find("slots")) {
        slots->allow_keys(recipe_keys().at("slots"));
        for (const Node& member : members_at(node, "slots")) {
            const std::uint64_t value = read_limit(member);
            try {
                set_slot_key(dump.slots, member.key, text("{}", value));
            } catch (const Error& error) {
                member.reject(error.what());
            }
        }
    }
    return dump;
}

splice::Step read_step(const Node& node) {
    const auto is_kind = [](const Node& member) { return has_key(step_kinds, member.key); };
    if (std::count_if(node.members().begin(), node.members().end(), is_kind) != 1) {
        node.reject(R"(a step has one of "tail", "replace", "body", "rewrite" and "dump")");
    }
    const std::string kind = std::find_if(node.members().begin(), node.members().end(), is_kind)->key;
    node.allow_keys(recipe_keys().at(kind));
    value_at(node, "description", read_string);
    splice::Step step{node.path};
    if (kind == "dump") {
        step.action = read_dump(node);
    } else if (kind == "rewrite") {
        const splice::RewriteStep rewrite = read_rewrite(node);
        step.action = rewrite;
        step.callee = rewrite.kind == splice::RewriteStep::Kind::rounding ? "" : read_callee(node.at("call"), true);
        step.expectations = read_expectations(node, {"count"}, false);
    } else {
        step.action = read_cut(node, kind);
        step.callee = read_callee(node.at("call"), false);
        step.expectations = read_expectations(node, {"inputs", "results"}, true);
    }
    return step;
}

}  // namespace

const std::map<std::string_view, Keys>& recipe_keys() {
    static const std::map<std::string_view, Keys> keys = {
        {"recipe",
         {"steps", "match", "expect", "link", "unlinked", "keep_fusions", "version", "description", "$schema"}},
        {"tail", {"tail", "call", "expect", "description"}},
        {"replace", {"replace", "call", "results", "threads", "barrier", "expect", "description"}},
        {"body", {"body", "call", "expect", "description"}},
        {"rewrite", {"rewrite", "call", "only", "expect", "description"}},
        {"dump", {"dump", "registers", "slots", "description"}},
        {"slots", {"argument", "base", "size", "row", "plane", "blocks", "threads"}}};
    return keys;
}

RecipeFile recipe_from(const Node& root, const std::filesystem::path& folder) {
    if (const Node* const version = root.find("version"); version != nullptr && read_limit(*version) != 1) {
        version->reject("this release reads version 1; use a later one");
    }
    root.allow_keys(recipe_keys().at("recipe"));
    RecipeFile file;
    if (const Node* const match = root.find("match")) {
        file.match = {match->string(), match->path + ":", KernelPattern::Extent::whole_name};
    }
    for (std::string name : one_or_more_strings(root, "link")) {
        std::replace(name.begin(), name.end(), '\\', '/');
        file.link.push_back(folder / name);
    }
    splice::Recipe& recipe = file.recipe;
    recipe.expectations = read_expectations(root, {"argument_bytes"}, true);
    recipe.keeps_originals =
        root.find("unlinked") != nullptr && root.at("unlinked").choice({"extern", "original"}) == 1;
    recipe.keeps_fusions = value_at(root, "keep_fusions", read_boolean).value_or(true);
    for (const Node& step : root.at("steps").items()) {
        recipe.steps.push_back(read_step(step));
    }
    if (recipe.steps.empty()) {
        root.at("steps").reject("the list is empty");
    }
    return file;
}

RecipeFile read_recipe(const std::filesystem::path& path) {
    const std::string source = read_text_file(path);
    try {
        return recipe_from(parse_document(source), path.parent_path());
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

splice::LinkedCode code_to_link(CompileRequest request, const std::filesystem::path& cache_folder,
                                std::set<std::filesystem::path>& files) {
    const std::string name = request.source.string();
    const std::optional<FileType> type = file_type_of(request.source);
    if (type != FileType::ptx && type != FileType::cuda) {
        fail("{}: only .ptx and .cu can be linked; HIP source needs a manifest's \"build\"", name);
    }
    files.insert(request.source);
    // Read first, so that a missing file is not reported as a missing compiler.
    std::string source = read_text_file(request.source);
    if (type == FileType::ptx) {
        return {name, std::move(source)};
    }
    request.options.emplace_back("--relocatable-device-code=true");
    const std::vector<std::filesystem::path> included = included_files(request);
    files.insert(included.begin(), included.end());
    const CompiledKernel compiled = compile_cached(cache_folder, {cuda_compiler_identity(), compile_cuda}, request);
    return {name, std::string(characters_of(compiled.image))};
}

}  // namespace d4r::replay::engine

// A splice recipe with the PTX that it is applied to, which follows it from ".version" on.
#include "ptx/parser.h"
#include "ptx/splice/splice.h"
#include "replay/engine/recipe_file.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"
#include "tests/support/paths.h"

namespace d4r::fuzz {
namespace {

void run_recipe(std::string_view input) {
    const std::size_t code = std::min(input.find(".version"), input.size());
    const replay::engine::RecipeFile file =
        replay::engine::recipe_from(replay::engine::parse_document(std::string(input.substr(0, code))), ".");
    const ptx::Module module = ptx::parse_module(input.substr(code));
    std::vector<ptx::FunctionIndex> kernels;
    for (ptx::FunctionIndex index = 0; index < module.functions.size(); ++index) {
        if (module.functions[index].is_kernel && module.functions[index].is_defined) {
            kernels.push_back(index);
        }
    }
    if (!kernels.empty()) {
        c_header(apply_recipe(module, kernels, file.recipe).callees);
    }
}

Inputs recipe_seeds() {
    std::string kernel = contents_of(test::source_path("tests/fuzz/seeds/spliced.ptx"));
    kernel.erase(0, kernel.find(".version"));
    Inputs seeds;
    for (const std::string& literal : literals_under("tests/ptx/splice")) {
        if (literal.starts_with('{') && literal.find("\"steps\":") != std::string::npos) {
            seeds.push_back(text("{}\n{}", literal, kernel));
        } else if (literal.starts_with("{\"") && literal.find("\"kernels\":") == std::string::npos) {
            seeds.push_back(text("{{\"unlinked\": \"original\", \"steps\": [{}]}}\n{}", literal, kernel));
        }
    }
    return seeds;
}

Inputs recipe_vocabulary() {
    return files_under("docs", "recipe.schema.json", SIZE_MAX);
}

}  // namespace

const Target recipe_target{"recipe", run_recipe, recipe_seeds, mutate_text, recipe_vocabulary};

}  // namespace d4r::fuzz

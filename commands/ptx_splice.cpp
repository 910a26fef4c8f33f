// d4r-ptx splice: applies a recipe, and writes the PTX and a header for the functions that it calls.
#include <array>

#include "commands/cache_folder.h"
#include "commands/ptx_input.h"
#include "formats/files.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/overwriting.h"
#include "ptx/splice/splice.h"
#include "replay/engine/recipe_file.h"

namespace d4r {
namespace {

constexpr const char* splice_footer =
    R"(The recipe applies to the kernels that its "match" and --kernel both choose, and the whole module is written.
A function that nothing defines stays an .extern.

Example, with {"steps": [{"replace": "mma 1 to 48", "call": "products"}]} in recipe.json:
  d4r-ptx splice run.d4r --kernel encoder0 --recipe recipe.json --header products.h -o encoder0.ptx
  d4r-ptx splice run.d4r --kernel encoder0 --recipe recipe.json --link products.cu -o encoder0.ptx)";

struct SpliceArguments {
    PtxInput input;
    std::string recipe;
    std::string output;
    std::string header;
    std::vector<std::filesystem::path> link;
    bool keeps_originals = false;
};

InputModule chosen_module(const SpliceArguments& arguments, const KernelPattern& match) {
    std::vector<InputModule> modules = arguments.input.load();
    for (InputModule& each : modules) {
        std::erase_if(each.kernels, [&](ptx::FunctionIndex index) {
            return !match.matches(std::string(each.module.functions[index].name));
        });
    }
    std::erase_if(modules, [](const InputModule& each) { return each.kernels.empty(); });
    if (modules.empty()) {
        fail("{}: its \"match\" fits no chosen kernel of {}", arguments.recipe, arguments.input.path());
    }
    if (modules.size() > 1) {
        fail("{}: {} ({}) and {} ({}) are in different modules; choose with --kernel or the recipe's \"match\"",
             arguments.input.path(), modules[0].module.functions[modules[0].kernels[0]].name, modules[0].source.origin,
             modules[1].module.functions[modules[1].kernels[0]].name, modules[1].source.origin);
    }
    return std::move(modules[0]);
}

int run_splice(const SpliceArguments& arguments) {
    if (arguments.recipe.empty()) {
        fail("splice needs --recipe FILE");
    }
    replay::engine::RecipeFile file = replay::engine::read_recipe(arguments.recipe);
    const InputModule input = chosen_module(arguments, file.match);
    file.recipe.keeps_originals |= arguments.keeps_originals;
    file.link.insert(file.link.end(), arguments.link.begin(), arguments.link.end());
    protect_input(arguments.recipe, "the recipe");
    for (const std::filesystem::path& linked : file.link) {
        protect_input(linked, "a linked file");
    }
    refuse_to_overwrite("--header", arguments.header);
    refuse_to_overwrite("-o", arguments.output);
    refuse_to_overwrite(std::array{NamedInput{arguments.header, "the header"}}, "-o", arguments.output);
    const auto apply = [&] {
        try {
            return ptx::splice::apply_recipe(input.module, input.kernels, file.recipe);
        } catch (const Error& error) {
            fail("{}: {}", arguments.recipe, error.what());
        }
    };
    // The header comes first, since the source that is linked may include it.
    if (!arguments.header.empty()) {
        write_file(arguments.header, bytes_of(ptx::splice::c_header(apply().callees)));
    }
    std::set<std::filesystem::path> files;
    for (const std::filesystem::path& linked : file.link) {
        file.recipe.linked.push_back(replay::engine::code_to_link(
            {.source = linked, .target = std::string(input.module.target)}, cache_folder(), files));
    }
    const ptx::splice::Spliced spliced = apply();
    if (!arguments.output.empty()) {
        for (const std::filesystem::path& read : files) {
            protect_input(read, "a file that the linked source includes");
        }
        write_file(arguments.output, bytes_of(spliced.ptx));
    } else if (arguments.header.empty()) {
        print(stdout, spliced.ptx);
    }
    for (const std::string& line : spliced.account) {
        print(stderr, text("d4r-ptx: {}\n", printable(line)));
    }
    for (const std::string& name : spliced.undefined) {
        print(stderr, text("d4r-ptx: {} is left .extern\n", printable(name)));
    }
    return exit_pass;
}

}  // namespace

PtxSubcommand declare_ptx_splice(Command parent) {
    const auto arguments = std::make_shared<SpliceArguments>();
    Command command =
        parent.subcommand("splice", "Replaces parts of a kernel by calls, as a recipe says", splice_footer);
    arguments->input.declare(command);
    command.option("--recipe", "FILE", arguments->recipe, "What to do, in JSON");
    command.option("-o,--output", "FILE", arguments->output, "Where to write the PTX (default: standard output)");
    command.option("--header", "FILE", arguments->header, "Write the called functions' declarations, for CUDA and HIP");
    command.repeated_option(
        "--link", "FILE", [arguments](const std::string& path) { arguments->link.emplace_back(path); },
        "PTX or CUDA source that defines called functions; may be repeated");
    command.flag("--original", arguments->keeps_originals,
                 "Make each function that nothing defines from the code that it replaces");
    return {command, [arguments] { return run_splice(*arguments); }};
}

}  // namespace d4r

// Splices a recorded kernel, and hands it to the user's build command if there is one.
#include "replay/engine/spliced_code.h"

#include <algorithm>

#include "formats/files.h"
#include "formats/process.h"
#include "ptx/parser.h"
#include "ptx/splice/splice.h"
#include "replay/engine/cache.h"
#include "replay/nvrtc/includes.h"

namespace d4r::replay::engine {
namespace {

ptx::Module module_with_kernel(RecordedCode& recorded, const Launch& launch) {
    for (const std::string& source : recorded.ptx(launch.module)) {
        if (ptx::Module module = ptx::parse_module(source); module.find_kernel(launch.kernel) != nullptr) {
            return module;
        }
    }
    fail("its module has no PTX to splice");
}

// One pass, so that a path that holds such a mark stays as it is.
std::string with_marks_filled(std::string_view word, const std::map<std::string_view, std::string>& values) {
    std::string filled;
    while (!word.empty()) {
        const auto mark =
            std::find_if(values.begin(), values.end(), [&](const auto& each) { return word.starts_with(each.first); });
        filled += mark != values.end() ? std::string_view(mark->second) : word.substr(0, 1);
        word.remove_prefix(mark != values.end() ? mark->first.size() : 1);
    }
    return filled;
}

// Nothing that the archive names becomes a part of the command: the files that it is given have fixed names.
CompiledKernel run_build(const std::vector<std::string>& pattern, const std::filesystem::path& folder,
                         const ptx::splice::Spliced& spliced, const CompileRequest& request) {
    const ScratchFolder scratch;
    const std::map<std::string_view, std::string> values = {
        {"{ptx}", scratch / "spliced.ptx"},     {"{header}", scratch / "callees.h"},
        {"{output}", scratch / "kernel.hsaco"}, {"{source}", absolute(request.source)},
        {"{folder}", absolute(folder / ".")},   {"{target}", request.target}};
    write_file(values.at("{ptx}"), bytes_of(spliced.ptx));
    write_file(values.at("{header}"), bytes_of(ptx::splice::c_header(spliced.callees)));
    std::vector<std::string> command;
    command.reserve(pattern.size());
    for (const std::string& word : pattern) {
        command.push_back(with_marks_filled(word, values));
    }
    const ProcessResult result = run_process(command);
    std::string said = result.output + result.errors;
    said.erase(said.find_last_not_of("\n ") + 1);
    if (result.status != 0) {
        fail("the build command {} ended with status {}{}{}", command[0], result.status, said.empty() ? "" : ": ",
             said);
    }
    if (!std::filesystem::exists(values.at("{output}"))) {
        fail("the build command {} wrote nothing to {{output}}", command[0]);
    }
    return {read_file(values.at("{output}")), included_files(request)};
}

CompiledKernel built_by_command(const Entry& entry, const DispatchSpec& spec, const ptx::splice::Spliced& spliced,
                                const CompileRequest& request, const std::filesystem::path& cache_folder,
                                std::set<std::filesystem::path>& files) {
    std::vector<std::string> pattern = spec.build;
    if (pattern[0].find('/') != std::string::npos && !pattern[0].starts_with('{')) {
        pattern[0] = absolute(entry.locate(pattern[0]));
    }
    const std::filesystem::path folder = entry.manifest.parent_path();
    // A changed script makes a new result, as a changed source does.
    std::string identity = spliced.ptx;
    for (const std::string& word : pattern) {
        identity += '\n' + word;
        const std::filesystem::path named = with_marks_filled(word, {{"{folder}", absolute(folder / ".")}});
        if (std::error_code ignored; named.is_absolute() && is_regular_file(named, ignored)) {
            files.insert(named);
            identity += text(" {}", last_write_time(named, ignored).time_since_epoch().count());
        }
    }
    read_file(request.source);
    const std::vector<std::filesystem::path> sources = included_files(request);
    files.insert(sources.begin(), sources.end());
    const auto compile = [&](const CompileRequest& asked) { return run_build(pattern, folder, spliced, asked); };
    return compile_cached(cache_folder, {identity, compile}, request);
}

}  // namespace

CompiledKernel splice_recorded(const Entry& entry, const DispatchSpec& spec, const CompileRequest& request,
                               RecordedCode& recorded, const Launch& launch, const std::filesystem::path& cache_folder,
                               std::set<std::filesystem::path>& files) {
    const Node& given = spec.source.at("splice");
    const bool is_file = given.kind == Node::Kind::string;
    const std::filesystem::path path = is_file ? entry.locate(given.spelling, launch.kernel) : entry.manifest;
    files.insert(path);
    RecipeFile file = is_file ? read_recipe(path) : recipe_from(given, path.parent_path());
    if (!file.match.matches(launch.kernel)) {
        fail("{}: the recipe's \"match\" leaves out {}", path.string(), launch.kernel);
    }
    const ptx::Module module = module_with_kernel(recorded, launch);
    if (!spec.file.empty() && spec.build.empty()) {
        file.link.push_back(request.source);
    }
    for (const std::filesystem::path& linked : file.link) {
        CompileRequest callee = request;
        callee.source = linked;
        callee.target = module.target;
        file.recipe.linked.push_back(code_to_link(callee, cache_folder, files));
    }
    const auto kernel = static_cast<ptx::FunctionIndex>(module.find_kernel(launch.kernel) - module.functions.data());
    ptx::splice::Spliced spliced;
    try {
        spliced = ptx::splice::apply_recipe(module, {&kernel, 1}, file.recipe);
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
    if (!spec.build.empty()) {
        return built_by_command(entry, spec, spliced, request, cache_folder, files);
    }
    if (!spliced.undefined.empty()) {
        fail(R"({}: nothing defines {}; name its source in "file", or set "unlinked": "original" in the recipe)",
             path.string(), spliced.undefined.front());
    }
    return {copy_of(bytes_of(spliced.ptx))};
}

}  // namespace d4r::replay::engine

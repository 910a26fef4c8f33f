// Picks the compiler for each type of file, and finds entry points and shared variables in the result.
#include "replay/engine/code.h"

#include <algorithm>
#include "formats/files.h"
#include "formats/module/code_object.h"
#include "formats/module/image.h"
#include "formats/names.h"
#include "formats/text_files.h"
#include "replay/engine/cache.h"
#include "replay/engine/probes.h"
#include "replay/engine/spliced_code.h"
#include "replay/hip/compiler.h"
#include "replay/nvrtc/includes.h"
#include "replay/nvrtc/nvrtc.h"
#include "replay/vulkan/glsl.h"

namespace d4r::replay::engine {
namespace {

std::optional<Compiler> compiler_for(FileType type, const std::string& target) {
    switch (type) {
        case FileType::cuda: return Compiler{cuda_compiler_identity(), compile_cuda};
        case FileType::glsl: return Compiler{glsl_compiler_identity(), compile_glsl};
        case FileType::hip: return Compiler{hip_compiler_identity(target), compile_hip};
        default: return std::nullopt;
    }
}

std::optional<ModuleOutline> outline_of(FileType type, ByteView image) {
    if (type == FileType::cubin) {
        if (image_kind(image) != ImageKind::cubin) {
            fail("it is no cubin; make one with nvcc -cubin");
        }
        return outline_cubin(image);
    }
    if (type == FileType::ptx || type == FileType::cuda || (type == FileType::hip && !is_amd_code(image))) {
        return outline_module(image, UINT32_MAX);
    }
    return std::nullopt;
}

NativeCode outlined(NativeCode code) {
    try {
        code.outline = outline_of(code.type, code.image);
        if (code.outline && image_kind(code.image) == ImageKind::ptx) {
            // NVIDIA's driver refuses all but ASCII, even in comments and file names.
            std::ranges::replace_if(
                code.image, [](std::byte each) { return each >= std::byte{0x80}; }, std::byte{'?'});
        }
        for (const GlobalOutline& global : code.outline ? code.outline->globals : std::vector<GlobalOutline>{}) {
            code.variables[global.name] = global.size;
        }
        if ((code.type == FileType::hsaco || code.type == FileType::hip) && !code.outline) {
            code.variables = read_code_object(unbundle(code.image)).variables;
        }
    } catch (const Error& error) {
        fail("{}: {}", code.request.source.string(), error.what());
    }
    return code;
}

}  // namespace

std::string NativeCode::entry_point(const DispatchSpec& spec, const std::string& recorded_kernel) const {
    std::string wanted = !spec.entry.empty() ? with_kernel(spec.entry, recorded_kernel)
                         : spec.is_shader()  ? "main"
                                             : recorded_kernel;
    if (!outline || outline->kernels.contains(wanted)) {
        return wanted;
    }
    std::vector<std::string_view> names;
    std::vector<std::string> fitting;
    for (const auto& [name, parameters] : outline->kernels) {
        names.emplace_back(name);
        if (qualified_name(name) == qualified_name(wanted) || demangled(name) == wanted) {
            fitting.push_back(name);
        }
    }
    if (fitting.size() == 1 || (names.size() == 1 && spec.entry.empty())) {
        return fitting.empty() ? std::string(names.front()) : fitting.front();
    }
    (spec.entry.empty() ? spec.source : spec.source.at("entry"))
        .reject(text("{} has no kernel named {}{}{}", with_kernel(spec.file, recorded_kernel), wanted,
                     spec.entry.empty() ? ", so set \"entry\"" : "", suggestion(wanted, names)));
}

NativeCode CodeStore::build(FileType type, const CompileRequest& request) {
    NativeCode code{type, request};
    // Read first, so that a missing file is not reported as a missing compiler.
    const bool is_text = type != FileType::cubin && type != FileType::spirv && type != FileType::hsaco;
    code.image = is_text ? copy_of(bytes_of(read_text_file(request.source))) : read_file(request.source);
    if (const std::optional<Compiler> compiler = compiler_for(type, request.target)) {
        const std::vector<std::filesystem::path> sources = included_files(request);
        files_.insert(sources.begin(), sources.end());
        CompiledKernel compiled = compile_cached(cache_folder_, *compiler, request);
        files_.insert(compiled.files_read.begin(), compiled.files_read.end());
        code.image = std::move(compiled.image);
        code.warnings = std::move(compiled.warnings);
    }
    return outlined(std::move(code));
}

NativeCode& CodeStore::code(const Entry& entry, const DispatchSpec& spec, const Launch& launch,
                            const std::string& target) {
    CompileRequest request{entry.locate(spec.file, launch.kernel), spec.defines, {}, spec.options};
    if (spec.type == FileType::cuda || spec.type == FileType::hip || !spec.build.empty()) {
        request.target = spec.target.empty() ? target : spec.target;
    }
    std::string key = request.source.string() + '\n' + request.target;
    for (const std::string& folder : spec.includes) {
        request.include_folders.push_back(entry.locate(folder));
        key += "\nI" + request.include_folders.back().string();
    }
    if (!spec.is_spliced &&
        (spec.type == FileType::cuda || spec.type == FileType::glsl || spec.type == FileType::hip)) {
        add_probe_headers(request);
    }
    for (const Define& define : spec.defines) {
        key += text("\nD{}={}", define.name, define.value);
    }
    for (const std::string& option : spec.options) {
        key += "\nO" + option;
    }
    if (spec.is_spliced) {
        key += text("\n{} {} {} {}", entry.name, spec.source.path, raw(launch.module), launch.kernel);
    }
    if (!spec.file.empty()) {
        files_.insert(request.source);
    }
    if (!built_.contains(key) && !failures_.contains(key)) {
        try {
            built_.emplace(
                key,
                !spec.is_spliced
                    ? build(spec.type, request)
                    : outlined(
                          {spec.type, request,
                           splice_recorded(entry, spec, request, recorded_, launch, cache_folder_, files_).image}));
        } catch (const Error& error) {
            failures_[key] = error.what();
        }
    }
    if (failures_.contains(key)) {
        throw Error(failures_[key]);
    }
    return built_.at(key);
}

std::vector<Resource> NativeCode::shared_globals(std::span<const Resource> recorded) const {
    std::vector<Resource> globals;
    for (const Resource& resource : recorded) {
        const auto variable = variables.find(resource.name);
        // The compiler numbers its own variables, such as $str, so equal names mean nothing.
        if (resource.kind != ResourceKind::module_global || variable == variables.end() ||
            resource.name.starts_with('$') || resource.name.starts_with("__unnamed")) {
            continue;
        }
        if (resource.size != variable->second) {
            fail(
                "the replacement's variable {} has {} bytes, and the recorded one {}; rename it, or set "
                "\"share_globals\" to false",
                resource.name, variable->second, resource.size);
        }
        globals.push_back(resource);
    }
    return globals;
}

std::shared_ptr<const ModuleCode> CodeStore::module(NativeCode& code, const std::vector<Resource>& globals) {
    std::vector<ResourceId> ids;
    ids.reserve(globals.size());
    for (const Resource& global : globals) {
        ids.push_back(global.id);
    }
    std::shared_ptr<const ModuleCode>& known = code.modules[ids];
    if (!known) {
        known = std::make_shared<const ModuleCode>(ModuleCode{ModuleId{next_module_++}, code.image, {}, {}, globals});
        by_module_[known->id] = &code;
    }
    return known;
}

// Code that came compiled is taken as it is, with the probes that its author compiled in.
ProbedCode CodeStore::probed(ModuleId module, std::uint64_t log_bytes) {
    const NativeCode* code = by_module_.at(module);
    const bool is_shader = code->type == FileType::glsl || code->type == FileType::spirv;
    if (code->type == FileType::glsl || code->type == FileType::cuda || code->type == FileType::hip) {
        const std::pair key(code, is_shader ? 0 : log_bytes);
        if (!probed_.contains(key)) {
            const std::optional<CompileRequest> request = with_probes(code->request, is_shader, log_bytes);
            if (!request) {
                return {};
            }
            probed_.emplace(key, build(code->type, *request));
        }
        code = &probed_.at(key);
    }
    if (const auto variable = code->variables.find("d4r_probe_words"); variable != code->variables.end()) {
        return {code->image, variable->second};
    }
    return {is_shader ? code->image : Bytes(), 0, code->type == FileType::ptx};
}

}  // namespace d4r::replay::engine

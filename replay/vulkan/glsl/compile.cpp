// Compiles GLSL with the glslang library.
#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <algorithm>
#include <cstdlib>
#include <list>

#include "formats/files.h"
#include "replay/vulkan/glsl.h"
#include "replay/vulkan/glsl/program.h"

namespace d4r::replay {
namespace {

std::string chosen_program() {
    const char* const program = std::getenv("D4R_GLSLANG");
    return program == nullptr ? "" : program;
}

std::string preamble_for(const CompileRequest& request) {
    std::string preamble = glsl::include_extension;
    for (const Define& define : request.defines) {
        if ((define.name + define.value).find('\n') != std::string::npos) {
            fail("{}: the define {} has more than one line", request.source.string(), define.name);
        }
        preamble += text("#define {} {}\n", define.name, define.value);
    }
    return preamble;
}

// Looks beside the including file for "name", and then in the include folders, as for <name>.
class FileIncluder : public glslang::TShader::Includer {
public:
    FileIncluder(const CompileRequest& request, std::vector<std::filesystem::path>& files_read)
        : request_(request), files_read_(files_read) {}

    IncludeResult* includeLocal(const char* name, const char* includer, std::size_t depth) override {
        return open(std::filesystem::path(includer).parent_path() / name, depth);
    }

    IncludeResult* includeSystem(const char* name, const char* /*includer*/, std::size_t depth) override {
        for (const std::filesystem::path& folder : request_.include_folders) {
            if (IncludeResult* const found = open(folder / name, depth)) {
                return found;
            }
        }
        return nullptr;
    }

    // The results live as long as this does.
    void releaseInclude(IncludeResult* /*result*/) override {}

private:
    IncludeResult* open(const std::filesystem::path& path, std::size_t depth) {
        constexpr std::size_t deepest = 100;
        std::error_code ignored;
        if (!std::filesystem::is_regular_file(path, ignored)) {
            return nullptr;
        }
        const std::filesystem::path name = path.lexically_normal();
        try {
            if (depth > deepest) {
                fail("{} includes itself without end", name.string());
            }
            texts_.emplace_back(characters_of(read_file(path)));
        } catch (const Error& error) {
            // A result with no name is glslang's way to carry an error.
            texts_.emplace_back(error.what());
            return &results_.emplace_back("", texts_.back().data(), texts_.back().size(), nullptr);
        }
        if (std::find(files_read_.begin(), files_read_.end(), name) == files_read_.end()) {
            files_read_.push_back(name);
        }
        return &results_.emplace_back(name, texts_.back().data(), texts_.back().size(), nullptr);
    }

    const CompileRequest& request_;
    std::vector<std::filesystem::path>& files_read_;
    std::list<std::string> texts_;
    std::list<IncludeResult> results_;
};

[[noreturn]] void fail_with_log(const CompileRequest& request, const char* log) {
    std::string message = glsl::tidy_log(log);
    if (message.starts_with("error: ")) {
        message = request.source.string() + ": " + message;
    }
    if (message.find("extension not supported") != std::string::npos) {
        message += text("\nThis is {}; set D4R_GLSLANG to a newer glslang program for newer extensions.",
                        glsl_compiler_identity());
    }
    throw Error(message);
}

CompiledKernel compile_with_library(const CompileRequest& request, const std::string& source) {
    const std::string name = request.source;
    if (!request.options.empty()) {
        fail("{}: compiler options such as {} need a glslang program; name one in D4R_GLSLANG", name,
             request.options[0]);
    }
    [[maybe_unused]] static const bool is_started = glslang::InitializeProcess();
    const std::string preamble = preamble_for(request);
    const char* const texts[] = {source.c_str()};
    const char* const names[] = {name.c_str()};
    glslang::TShader shader(EShLangCompute);
    shader.setStringsWithLengthsAndNames(texts, nullptr, names, 1);
    shader.setPreamble(preamble.c_str());
    shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
    shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_3);
    shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_6);

    CompiledKernel compiled{.files_read = {request.source}};
    FileIncluder includer(request, compiled.files_read);
    const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
    if (!shader.parse(GetDefaultResources(), 460, false, rules, includer)) {
        fail_with_log(request, shader.getInfoLog());
    }
    glslang::TProgram program;
    program.addShader(&shader);
    if (!program.link(rules)) {
        fail_with_log(request, program.getInfoLog());
    }
    std::vector<unsigned> words;
    spv::SpvBuildLogger logger;
    glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words, &logger);
    if (const std::string trouble = logger.getAllMessages(); !trouble.empty()) {
        fail("{}: {}", name, trouble);
    }
    compiled.image = copy_of(std::as_bytes(std::span(words)));
    compiled.warnings = glsl::tidy_log(shader.getInfoLog());
    return compiled;
}

}  // namespace

CompiledKernel compile_glsl(const CompileRequest& request) {
    const std::string program = chosen_program();
    return program.empty() ? compile_with_library(request, std::string(characters_of(read_file(request.source))))
                           : glsl::compile_with_program(program, request);
}

Bytes compile_glsl_text(const std::string& name, const std::string& source, const std::vector<Define>& defines) {
    return compile_with_library({.source = name, .defines = defines}, source).image;
}

std::string glsl_compiler_identity() {
    if (const std::string program = chosen_program(); !program.empty()) {
        return text("{} ({})", program, glsl::version_of_program(program));
    }
    const glslang::Version version = glslang::GetVersion();
    return text("the built-in glslang {}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace d4r::replay

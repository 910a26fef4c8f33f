// Declares a recorded launch's argument block, images and globals in GLSL, HIP or CUDA.
#include "replay/engine/scaffold.h"

#include <cerrno>
#include <cmath>
#include <cstdio>

#include "formats/names.h"
#include "formats/output/wording.h"
#include "replay/engine/describe.h"
#include "replay/launch_as_run.h"

namespace d4r::replay {
namespace engine {
namespace {

enum class Language { glsl, hip, cuda };

Launch launch_to_scaffold(const ArchiveReader& archive, const ScaffoldRequest& request) {
    std::map<std::string, Launch> firsts;
    for (const LaunchEntry& entry : archive.launches(request.selection)) {
        Launch launch = launch_as_run(archive, entry);
        if (launch.kernel == request.kernel) {
            return launch;
        }
        const std::string name = launch.kernel;
        firsts.try_emplace(name, std::move(launch));
    }
    for (const auto extent : {KernelPattern::Extent::whole_name, KernelPattern::Extent::any_part}) {
        const KernelPattern pattern(request.kernel, "--scaffold", extent);
        std::vector<std::string> fitting;
        for (const auto& [name, launch] : firsts) {
            if (pattern.matches(name)) {
                fitting.push_back(name);
            }
        }
        if (fitting.size() == 1) {
            return firsts.at(fitting[0]);
        }
        if (!fitting.empty()) {
            fail("--scaffold {} fits {} kernels, such as {} and {}; name one", request.kernel, fitting.size(),
                 fitting[0], fitting[1]);
        }
    }
    std::vector<std::string_view> names;
    names.reserve(firsts.size());
    for (const auto& [name, launch] : firsts) {
        names.emplace_back(name);
    }
    fail("--scaffold {}: no selected launch has that kernel{}", request.kernel, suggestion(request.kernel, names));
}

std::string identifier_for(const std::string& symbol) {
    std::string name = file_name_part(qualified_name(symbol));
    std::replace(name.begin(), name.end(), '-', '_');
    // GLSL reserves names with two underscores in a row.
    name.erase(std::unique(name.begin(), name.end(), [](char left, char right) { return left == '_' && right == '_'; }),
               name.end());
    return std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" + name : name;
}

class ScaffoldWriter {
public:
    ScaffoldWriter(const ArchiveReader& archive, Launch launch, Language language)
        : code_(archive),
          recorded_(archive, std::move(launch)),
          sites_(likely_sites(recorded_, code_)),
          language_(language),
          name_(identifier_for(recorded_.launch.kernel)) {
        for (const Resource& resource : recorded_.resources) {
            const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
            if (resource.kind == ResourceKind::module_global && resource.size != 0 &&
                std::all_of(resource.name.begin(), resource.name.end(), is_plain)) {
                globals_.push_back(&resource);
            }
        }
    }

    std::string file_name() const {
        return name_ + (language_ == Language::glsl ? ".comp" : language_ == Language::hip ? ".hip" : ".cu");
    }

    Node entry() const {
        const std::string& kernel = recorded_.launch.kernel;
        Node entry = Node::object({{"match", Node::of(literal_pattern(kernel))}, {"file", Node::of(file_name())}});
        if (language_ != Language::glsl && name_ != kernel) {
            entry.set("entry", Node::of(name_));
        }
        if (!sites_.doubtful_addresses.empty() || !sites_.doubtful_handles.empty() || sites_.stored_pointer_line != 0) {
            entry.set("description", Node::of("Check the sites, which are guessed from their values: " + sites_.doubt));
            entry.set("sites", sites_node(sites_));
        }
        Node globals = Node::array();
        for (const Resource* global : globals_) {
            globals.children.push_back(Node::of(text("global({})", global->name)));
        }
        if (language_ == Language::glsl && !globals_.empty()) {
            entry.set("extra_bindings", globals);
        } else if (language_ != Language::glsl && (!globals_.empty() || recorded_.launch.arguments.size() % 8 != 0)) {
            globals.children.insert(globals.children.begin(), Node::of("recorded"));
            entry.set("arguments", globals);
        }
        return entry;
    }

    std::string source() const {
        const Launch& launch = recorded_.launch;
        const std::string heading = text(
            "// Replaces {}. In launch {} its grid was {} and its block {}, with the values noted below.\n"
            "// The types of plain values are guessed from their bits.\n",
            short_name(launch.kernel, 40), launch.index, dimensions_text(launch.shape.grid),
            dimensions_text(launch.shape.block));
        return heading + (language_ == Language::glsl ? shader() : kernel());
    }

private:
    std::string address_note(std::uint32_t offset) const {
        const Resource* target = recorded_.target(offset);
        if (target == nullptr) {
            return recorded_.word(offset) == 0 ? "null" : "points to nothing that was recorded";
        }
        const ResourceUse& use = recorded_.launch.resources[target - recorded_.resources.data()];
        return text("byte {} of a {}, which the launch {}", recorded_.word(offset) - raw(target->address),
                    printable(description_of(*target)), use.before == use.after ? "leaves as it is" : "changes");
    }

    std::string handle_field(std::uint32_t offset, ObjectKind kind) const {
        const bool is_texture = kind == ObjectKind::texture;
        const std::string type = sites_.handle_size(offset) == 4 ? (language_ == Language::glsl ? "uint" : "unsigned")
                                 : language_ == Language::glsl   ? "uvec2"
                                 : language_ == Language::hip
                                     ? text("hip{}Object_t", is_texture ? "Texture" : "Surface")
                                     : text("cuda{}Object_t", is_texture ? "Texture" : "Surface");
        return text("{} {}{}{};  // {}", type, is_texture ? "texture" : "surface",
                    language_ == Language::glsl ? "_handle" : "", offset, image_text(recorded_.object(offset, kind)));
    }

    std::string value_field(std::uint32_t offset) const {
        const auto real = read_at<float>(recorded_.launch.arguments, offset);
        if (std::abs(real) >= 1e-12F && std::abs(real) <= 1e12F) {
            return text("float value{};  // {}", offset, real);
        }
        return text("int value{};  // {}", offset, read_at<std::int32_t>(recorded_.launch.arguments, offset));
    }

    std::string fields() const {
        const std::size_t size = recorded_.launch.arguments.size();
        std::string lines;
        for (std::uint32_t offset = 0; offset < size;) {
            const bool is_aligned = offset % 8 == 0;
            const bool fits_handle = offset % sites_.handle_size(offset) == 0;
            std::string field;
            std::uint32_t bytes = 8;
            if (is_aligned && has_offset(sites_.addresses, offset)) {
                field = text("{} pointer{};  // {}", language_ == Language::glsl ? "Words" : "unsigned char*", offset,
                             address_note(offset));
            } else if (fits_handle && has_offset(sites_.textures, offset)) {
                field = handle_field(offset, ObjectKind::texture);
                bytes = sites_.handle_size(offset);
            } else if (fits_handle && has_offset(sites_.surfaces, offset)) {
                field = handle_field(offset, ObjectKind::surface);
                bytes = sites_.handle_size(offset);
            } else if (offset + 4 <= size) {
                field = value_field(offset);
                bytes = 4;
            } else {
                field = text("{} tail;  // only its low {} are arguments",
                             language_ == Language::glsl ? "uint" : "unsigned", counted(size - offset, "byte"));
            }
            lines += text("    {}\n", field);
            offset += bytes;
        }
        return lines;
    }

    std::string shader() const {
        const Dimensions block = recorded_.launch.shape.block;
        std::string result = text(
            "#version 460\n#extension GL_EXT_buffer_reference : require\n\n"
            "layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n\n"
            "layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words {{ uint words[]; }};\n\n",
            block.x, block.y, block.z);
        if (!recorded_.launch.arguments.empty()) {
            result += text("layout(binding = 0, std430) readonly buffer Arguments {{\n{}}} arguments;\n\n", fields());
        }
        std::uint32_t binding = 0;
        for (const std::uint32_t offset : sites_.textures) {
            const ImageObject* object = recorded_.object(offset, ObjectKind::texture);
            result += text("layout(binding = {}) uniform {} texture{};\n", ++binding,
                           glsl_image_type(object, ObjectKind::texture), offset);
        }
        for (const std::uint32_t offset : sites_.surfaces) {
            const ImageObject* object = recorded_.object(offset, ObjectKind::surface);
            result += text("layout(binding = {}, {}) uniform {} surface{};\n", ++binding, glsl_format(object),
                           glsl_image_type(object, ObjectKind::surface), offset);
        }
        for (const Resource* global : globals_) {
            ++binding;
            result +=
                text("layout(binding = {0}, std430) buffer Global{0} {{ uint words[]; }} global{0};  // {1}, {2}\n",
                     binding, global->name, counted(global->size, "byte"));
        }
        return result + (binding != 0 ? "\n" : "") + "void main() {\n}\n";
    }

    std::string kernel() const {
        std::string result = language_ == Language::hip ? "#include <hip/hip_runtime.h>\n\n" : "\n";
        std::string parameters;
        if (!recorded_.launch.arguments.empty()) {
            result += text("struct Arguments {{\n{}}};\n\n", fields());
            parameters = "Arguments arguments";
        }
        for (const Resource* global : globals_) {
            parameters += text("{}void* global_{} /* {} */", parameters.empty() ? "" : ",\n        ", global->name,
                               counted(global->size, "byte"));
        }
        return result + text("extern \"C\" __global__ void {}({}) {{\n}}\n", name_, parameters);
    }

    RecordedCode code_;
    RecordedLaunch recorded_;
    ArgumentSites sites_;
    Language language_;
    std::string name_;
    std::vector<const Resource*> globals_;
};

// False if something is there already.
bool create_file(const std::filesystem::path& path, const std::string& contents) {
    std::FILE* file = std::fopen(path.c_str(), "wxe");
    if (file == nullptr && errno == EEXIST) {
        return false;
    }
    const bool is_written = file != nullptr && std::fwrite(contents.data(), contents.size(), 1, file) == 1;
    if (file == nullptr || std::fclose(file) != 0 || !is_written) {
        const int cause = errno;
        // Half a file would make the next try refuse.
        if (file != nullptr) {
            std::remove(path.c_str());
        }
        fail("cannot write {}: {}", path.string(), std::strerror(cause));
    }
    return true;
}

}  // namespace
}  // namespace engine

Scaffold write_scaffold(const ArchiveReader& archive, const ScaffoldRequest& request) {
    using engine::Language;
    using engine::Node;
    const Language language = request.backend == "hip"                                ? Language::hip
                              : request.backend == "cuda" || request.backend == "cpu" ? Language::cuda
                                                                                      : Language::glsl;
    const Launch launch = engine::launch_to_scaffold(archive, request);
    const engine::ScaffoldWriter writer(archive, launch, language);
    std::error_code ignored;
    const bool is_folder = is_directory(request.manifest, ignored) || !request.manifest.has_extension();
    Scaffold scaffold{launch.kernel, is_folder ? request.manifest / "engine.json" : request.manifest};
    scaffold.source = scaffold.manifest.parent_path() / writer.file_name();
    create_directories(scaffold.manifest.parent_path(), ignored);
    if (!engine::create_file(scaffold.source, writer.source())) {
        fail("{} exists, and is left as it is; move it away, or scaffold into another folder with --engine",
             scaffold.source.string());
    }
    const Node entry = writer.entry();
    if (!engine::create_file(scaffold.manifest, document_text(Node::object({{"kernels", Node::array({entry})}})))) {
        scaffold.missing_entry = document_text(entry);
    }
    return scaffold;
}

}  // namespace d4r::replay

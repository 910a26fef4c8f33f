// Compiles a translation, and writes its bindings in the manifest's words.
#include "replay/engine/translated_entry.h"

#include "formats/image_window.h"
#include "ptx/parser.h"
#include "replay/gpu/module_ptx.h"
#include "replay/replay.h"

namespace d4r::replay::engine {
namespace {

Bytes initial_value_of(const ptx::Module& module, const std::string& name) {
    const auto variable = std::ranges::find_if(module.variables, [&](const ptx::Variable& each) {
        return each.name == name && (each.space == ptx::Space::global || each.space == ptx::Space::constant);
    });
    constexpr std::uint64_t largest = std::uint64_t{1} << 30;
    if (!variable->addresses.empty() || variable->size > largest) {
        fail("line {}: {} {}, which only a replay on vulkan can give it", variable->line, name,
             variable->addresses.empty() ? "needs over 1 GB" : "starts with addresses");
    }
    Bytes bytes = variable->initializer;
    bytes.resize(variable->size);
    return bytes;
}

// The launch's objects, as a replay hands them to a back end.
std::vector<ImageObject> plain_objects(RecordedCode& code, const RecordedLaunch& recorded) {
    const std::optional<ptx::ArgumentProvenance>& flow = code.flow(recorded.launch).provenance;
    std::vector<ImageObject> objects;
    for (ImageObject object : recorded.launch.objects) {
        if (window_of(object.description)) {
            const auto access = flow ? flow->access_to(object.handle, recorded.launch.arguments) : ImageAccess{};
            if (!access) {
                continue;
            }
            const Resource& array = *std::ranges::find(recorded.resources, object.resource, &Resource::id);
            object.description = StandIn(object.description, array.shape, *access).description();
        }
        objects.push_back(object);
    }
    return objects;
}

}  // namespace

TranslatedEntry translated_entry(const ptx::Module& module, const translate::Request& request, const std::string& stem,
                                 const std::function<bool(const std::string&)>& is_recorded) {
    TranslatedEntry entry{.translation = translate::translate(module, request),
                          .dynamic_shared_bytes = request.dynamic_shared_bytes};
    const translate::Translation& translation = entry.translation;
    entry.files[stem + ".comp"] = copy_of(bytes_of(translation.glsl));
    entry.files[stem + ".spv"] = translate::compile(translation);

    Node bindings = Node::array({Node::of("arguments")});
    Node buffers = Node::object();
    Node addresses = Node::array();
    for (const translate::ImageBinding& bound : translation.images) {
        const translate::Image& image = request.images[bound.image];
        bindings.children.push_back(Node::of(
            text("{}({})", image.description.kind == ObjectKind::texture ? "texture" : "surface", image.argument)));
    }
    if (translation.tables_binding) {
        entry.files["special_functions.bin"] = translate::special_function_tables();
        buffers.set("special_functions", Node::object({{"file", Node::of("special_functions.bin")}}));
        bindings.children.push_back(Node::of("buffer(special_functions)"));
    }
    for (const translate::Window& window : translation.windows) {
        if (is_recorded(window.variable)) {
            addresses.children.push_back(Node::of(text("global({})", window.variable)));
            continue;
        }
        const std::string buffer = text("variable{}", addresses.children.size());
        const std::string file = text("{}.{}.bin", stem, buffer);
        entry.files[file] = initial_value_of(module, window.variable);
        buffers.set(buffer, Node::object({{"file", Node::of(file)}}));
        addresses.children.push_back(Node::of(text("buffer({})", buffer)));
    }

    entry.keys = Node::object({{"file", Node::of(stem + ".spv")}, {"bindings", bindings}});
    for (const auto& [key, node] : {std::pair{"push_constants", &addresses}, std::pair{"buffers", &buffers}}) {
        if (!node->children.empty()) {
            entry.keys.set(key, *node);
        }
    }
    if (translation.subgroup_size != 0) {
        entry.keys.set("subgroup_size", Node::of(translation.subgroup_size));
    }
    return entry;
}

TranslatedEntry translated_entry(RecordedCode& code, const RecordedLaunch& recorded, const translate::Choices& choices,
                                 const std::string& stem) {
    const Launch& launch = recorded.launch;
    for (const std::string& source : code.ptx(launch.module)) {
        if (const ptx::Module module = ptx::parse_module(source); module.find_kernel(launch.kernel) != nullptr) {
            std::vector<ObjectHandle> handles;
            translate::Request request = translate::request_for(
                launch.kernel, launch.shape, launch.arguments, recorded.resources, plain_objects(code, recorded),
                translate::narrow_handles_of(module, launch.kernel), handles);
            choices.apply_to(request);
            request.numerics = choices.numerics.value_or(numerics_for(code.archive().provenance()));
            request.fuses_multiply_adds = fuses_multiply_adds(
                {.image = code.image(launch.module), .jit_options = code.archive().module(launch.module).jit_options},
                code.compute_capability());
            return translated_entry(module, request, stem, [&](const std::string& name) {
                return std::ranges::any_of(recorded.resources, [&](const Resource& each) { return each.name == name; });
            });
        }
    }
    fail("its module has no PTX for it");
}

}  // namespace d4r::replay::engine

// Gathers a model directory's files: weights, templates, compiled kernels, and the three lists that describe them.
#include "replay/engine/export_model.h"

#include "formats/files.h"
#include "formats/module/image.h"
#include "formats/overwriting.h"
#include "replay/engine/code.h"
#include "replay/engine/dispatch.h"
#include "replay/engine/loading.h"
#include "replay/engine/matching.h"
#include "replay/engine/model_stages.h"
#include "replay/engine/rr_export.h"
#include "replay/engine/translated_entry.h"

namespace d4r::replay {
namespace engine {
namespace {

// What d4r's translator is told where a stage has no pointer to weights.
constexpr std::uint32_t no_weights_argument = 9999;

Bytes recorded_weights(const ArchiveReader& archive, const ModelStage& stage, const StageWeights& weights) {
    const Content& content = stage.recorded.launch.resources[weights.resource - stage.recorded.resources.data()].before;
    const std::vector<ChunkId> chunks = archive.chunks_of(content);
    const std::uint64_t first = weights.offset / chunk_bytes;
    Bytes bytes;
    for (std::uint64_t index = first; index < chunk_count(weights.offset + weights.size); ++index) {
        const std::size_t start = bytes.size();
        bytes.resize(start + chunk_size(content.size, index));
        archive.read_chunk(chunks.at(index), MutableByteView(bytes).subspan(start));
    }
    return copy_of(slice(ByteView(bytes), weights.offset - first * chunk_bytes, weights.size));
}

// Its entry in model.json.
Node stage_description(const ModelStage& stage, const ArgumentSites& sites, std::uint32_t weights_argument,
                       const Node& shaders) {
    const RecordedLaunch& recorded = stage.recorded;
    Node weights = Node::array();
    for (const StageWeights& found : stage.weights) {
        weights.children.push_back(Node::object(
            {{"argument", Node::of(found.argument)}, {"file", Node::of(found.file)}, {"bytes", Node::of(found.size)}}));
    }
    Node pointers = Node::array();
    const Resource* arena = arena_of(recorded, sites.addresses, weights_argument);
    for (const std::uint32_t offset : sites.addresses) {
        if (const Resource* target = recorded.target(offset)) {
            pointers.children.push_back(
                Node::object({{"argument", Node::of(offset)},
                              {"resource", Node::of(raw(target->id))},
                              {"offset", Node::of(recorded.word(offset) - raw(target->address))},
                              {"in_arena", Node::truth(target == arena && offset != weights_argument)}}));
        }
    }
    const auto images = [&](const Offsets& offsets, ObjectKind kind) {
        Node list = Node::array();
        for (const std::uint32_t offset : offsets) {
            const ImageObject* object = recorded.object(offset, kind);
            list.children.push_back(
                Node::object({{"argument", Node::of(offset)},
                              {"format", object != nullptr ? Node::of(glsl_format(object)) : Node{}},
                              {"description", Node::of(image_text(object))}}));
        }
        return list;
    };
    return Node::object({{"name", Node::of(stage.name)},
                         {"kernel", Node::of(recorded.launch.kernel)},
                         {"grid", dimensions_node(recorded.launch.shape.grid)},
                         {"block", dimensions_node(recorded.launch.shape.block)},
                         {"shaders", shaders},
                         {"template", Node::of(stage.name + ".args")},
                         {"weights", weights},
                         {"pointers", pointers},
                         {"textures", images(sites.textures, ObjectKind::texture)},
                         {"surfaces", images(sites.surfaces, ObjectKind::surface)}});
}

class ModelWriter {
public:
    ModelWriter(const ArchiveReader& archive, const ExportRequest& request)
        : request_(request), code_(archive), store_(code_, request.cache_folder), frame_(find_stages(code_, request)) {
        if (!request.engine.empty()) {
            manifest_ = manifest_at(request.engine);
            if (!manifest_) {
                fail("--engine {}: a folder of code objects is compiled already; name a manifest", request.engine);
            }
        }
    }

    ExportedModel write() {
        result_.frame = frame_.frame;
        result_.stages = frame_.stages.size();
        const Manifest none;
        Matcher matcher(manifest_ ? *manifest_ : none, code_);
        if (const std::vector<std::string> names = matcher.unmatched(); !names.empty()) {
            fail("{}: {} matches no launch", request_.engine, names.front());
        }
        for (std::size_t first = 0; first < frame_.stages.size();) {
            if (request_.progress) {
                request_.progress(first, frame_.stages.size());
            }
            const Entry* entry =
                matcher.match(window_over(code_.archive(), std::span(frame_.launches).subspan(first))).entry;
            entry = entry != nullptr && !entry->fallback && can_compile(*entry) ? entry : nullptr;
            const auto stages = std::span(frame_.stages).subspan(first, entry != nullptr ? entry->run.size() : 1);
            add_stages(stages, entry);
            first += stages.size();
        }
        add_text("engine.json", document_text(Node::object({{"kernels", entries_}})));
        add_text("model.json",
                 document_text(Node::object(
                     {{"schema", Node::of(1)}, {"frame", Node::of(frame_.frame)}, {"stages", descriptions_}})));
        if (frame_.preset != 0) {
            for (const auto& [name, contents] : rr_.files()) {
                add_text(name, contents);
            }
            result_.warnings.push_back(rr_.what_is_missing());
        }

        const std::filesystem::path folder = request_.folder;
        std::error_code error;
        if (manifest_ && equivalent(absolute(manifest_->path).parent_path(), folder, error)) {
            fail("{} holds the engine itself; name another folder", request_.folder);
        }
        if (!request_.overwrite && exists(folder, error) && !is_empty(folder, error)) {
            fail("{} is not empty; name another folder, or pass --overwrite", request_.folder);
        }
        std::vector<NamedInput> sources;
        for (const std::filesystem::path& file : store_.files()) {
            sources.push_back({file, "a file of the engine"});
        }
        for (const auto& file : files_) {
            refuse_to_overwrite(sources, "", folder / file.first);
            refuse_to_overwrite("", folder / file.first);
        }
        create_directories(folder, error);
        for (const auto& [name, contents] : files_) {
            write_file(folder / name, contents());
        }
        return result_;
    }

private:
    void add_file(const std::string& name, Bytes contents) {
        files_[name] = [kept = std::move(contents)] { return kept; };
    }
    void add_text(const std::string& name, const std::string& contents) { add_file(name, copy_of(bytes_of(contents))); }

    bool can_compile(const Entry& entry) {
        const auto lacks_target = [](const DispatchSpec& spec) {
            return (spec.type == FileType::hip || !spec.build.empty()) && spec.target.empty();
        };
        if (std::none_of(entry.dispatches.begin(), entry.dispatches.end(), lacks_target)) {
            return true;
        }
        result_.warnings.push_back(text("{} is HIP source with no \"target\", so it was not compiled", entry.name));
        return false;
    }

    // A file of the engine's own, under a name that nothing else has.
    Node copied(const std::filesystem::path& path) {
        const auto [place, is_new] =
            copies_.try_emplace(path, text("data{}-{}", copies_.size(), path.filename().string()));
        if (is_new) {
            add_file(place->second, read_file(path));
        }
        return Node::of(place->second);
    }

    Node weights_of(const ModelStage& stage, const Entry* entry, const DispatchSpec* spec) {
        Node list = Node::array();
        const auto add = [&list](std::uint32_t argument, const Node& file) {
            list.children.push_back(Node::object({{"argument", Node::of(argument)}, {"file", file}}));
        };
        if (spec != nullptr && !spec->weights.empty()) {
            for (const WeightsSpec& weights : spec->weights) {
                add(weights.argument, copied(entry->locate(weights.file, stage.recorded.launch.kernel)));
            }
            return list;
        }
        for (const StageWeights& weights : stage.weights) {
            // With RR, other weights than those at binding 1 may be reached through the arena.
            if (spec == nullptr || spec->convention != Convention::rr || weights.argument == spec->weights_argument) {
                add(weights.argument, Node::of(weights.file));
            }
        }
        return list;
    }

    Node compiled_dispatch(const Entry& entry, const DispatchSpec& spec, const ModelStage& stage,
                           const std::string& stem) {
        const NativeCode& code =
            store_.code(entry, spec, stage.recorded.launch, text("sm_{}", code_.compute_capability()));
        const std::string file = stem + (spec.is_shader()               ? ".spv"
                                         : spec.type == FileType::cubin ? ".cubin"
                                         : code.outline                 ? ".ptx"
                                                                        : ".hsaco");
        add_file(file, code.image);
        Node dispatch = Node::object({{"file", Node::of(file)}});
        for (const Node& member : spec.source.members()) {
            const std::set<std::string_view> dropped = {"file",   "includes", "defines", "options",
                                                        "target", "weights",  "splice",  "build"};
            if (!dropped.contains(member.key) && !(member.key == "sites" && member.children.empty())) {
                dispatch.set(member.key, member);
            }
        }
        if (const Node weights = weights_of(stage, &entry, &spec); !weights.children.empty()) {
            dispatch.set("weights", weights);
        }
        return dispatch;
    }

    // Fills `exported`, and returns the names of its code's files.
    Node take_entry(const Entry& entry, std::span<const ModelStage> stages, const std::string& stem, Node& exported) {
        Node files = Node::array();
        Node dispatches = Node::array();
        for (const DispatchSpec& spec : entry.dispatches) {
            const std::string name =
                entry.dispatches.size() == 1 ? stem : text("{}.{}", stem, files.children.size() + 1);
            dispatches.children.push_back(compiled_dispatch(entry, spec, stages[spec.launch - 1], name));
            files.children.push_back(dispatches.children.back().at("file"));
        }
        if (entry.dispatches.size() == 1 && !entry.dispatches[0].when) {
            for (const Node& member : dispatches.children[0].members()) {
                exported.set(member.key, member);
            }
        } else {
            exported.set("dispatches", dispatches);
        }
        for (const char* key : {"buffers", "outputs", "types", "ignore", "gate"}) {
            if (const Node* member = entry.source.find(key)) {
                Node copy = *member;
                for (Node& buffer : copy.children) {
                    if (copy.key == "buffers" && buffer.kind == Node::Kind::object && buffer.find("file") != nullptr) {
                        buffer.set("file",
                                   copied(entry.locate(buffer.at("file").spelling, stages[0].recorded.launch.kernel)));
                    }
                }
                exported.set(key, copy);
            }
        }
        return files;
    }

    // A stage without a shader runs its recorded code, with the exported weights.
    void take_recorded_code(const ModelStage& stage, Node& exported) {
        const ModuleId module = stage.recorded.launch.module;
        const std::vector<std::string>& ptx = code_.ptx(module);
        std::string file = text("module{}.ptx", raw(module));
        if (ptx.size() == 1) {
            add_text(file, ptx.front());
        } else if (std::optional<Bytes> cubin = cubin_for(code_.image(module), code_.compute_capability())) {
            file = text("module{}.cubin", raw(module));
            add_file(file, std::move(*cubin));
        } else {
            exported.set("fallback", Node::of("it has no shader yet, and its recorded code is in several pieces"));
            return;
        }
        exported.set("file", Node::of(file));
        exported.set("stand_in", Node::of("it has no shader yet, so its recorded code runs"));
        if (!stage.weights.empty()) {
            exported.set("weights", weights_of(stage, nullptr, nullptr));
        }
    }

    // Returns whether it could be translated.
    bool take_translation(const ModelStage& stage, Node& exported) {
        try {
            // rr.txt must not take it for a shader of its own convention.
            TranslatedEntry made = translated_entry(code_, stage.recorded, request_.translation,
                                                    stage.name + (stage.is_mapped ? ".engine" : ""));
            for (auto& [name, contents] : made.files) {
                add_file(name, std::move(contents));
            }
            for (const Node& member : made.keys.members()) {
                exported.set(member.key, member);
            }
        } catch (const Error& error) {
            result_.warnings.push_back(text("{} was not translated: {}", stage.name, error.what()));
            return false;
        }
        exported.set("stand_in", Node::of("it has no shader of its own yet, so its translated PTX runs"));
        if (!stage.weights.empty()) {
            exported.set("weights", weights_of(stage, nullptr, nullptr));
        }
        ++result_.translated;
        return true;
    }

    void add_stages(std::span<const ModelStage> stages, const Entry* entry) {
        const ModelStage& first = stages.front();
        Node run = Node::array();
        for (const ModelStage& stage : stages) {
            run.children.push_back(Node::of(literal_pattern(stage.recorded.launch.kernel)));
        }
        Node exported = stages.size() == 1 ? Node::object({{"match", run.children[0]}}) : Node::object({{"run", run}});
        if (first.occurrence != 0) {
            exported.set("when", Node::of(text("occurrence == {}", first.occurrence)));
        }
        const std::optional<RrExtras> extras = entry != nullptr ? rr_extras(*entry) : std::nullopt;
        Node shaders = Node::array();
        if (entry == nullptr && !request_.keeps_recorded_code && take_translation(first, exported)) {
            shaders.children.push_back(exported.at("file"));
        } else if (entry == nullptr) {
            take_recorded_code(first, exported);
            result_.without_shader.push_back(first.name);
        } else if (first.is_mapped && !extras) {
            // rr.txt must not take it for a shader of its own convention.
            shaders = take_entry(*entry, stages, first.name + ".engine", exported);
            result_.warnings.push_back(text("rr.txt has no shader for {}: {} is not a lone shader of the rr convention",
                                            first.name, entry->name));
        } else {
            shaders = take_entry(*entry, stages, first.name, exported);
        }
        entries_.children.push_back(exported);
        for (const ModelStage& stage : stages) {
            const DispatchSpec* spec = extras ? &entry->dispatches.front() : nullptr;
            const std::uint32_t weights_argument = spec != nullptr          ? spec->weights_argument.value_or(0)
                                                   : !stage.weights.empty() ? stage.weights.front().argument
                                                                            : no_weights_argument;
            const ArgumentSites sites =
                spec != nullptr ? likely_sites(stage.recorded, code_, spec->sites, Convention::rr) : stage.sites;
            add_file(stage.name + ".args", normalized_arguments(stage.recorded, sites, weights_argument));
            for (const StageWeights& found : stage.weights) {
                files_[found.file] = [this, &stage, &found] { return recorded_weights(code_.archive(), stage, found); };
                result_.weight_bytes += found.size;
            }
            descriptions_.children.push_back(stage_description(stage, sites, weights_argument, shaders));
            if (stage.is_mapped) {
                const Node* weights = spec != nullptr ? exported.find("weights") : nullptr;
                const std::string file = weights != nullptr ? weights->children.at(0).at("file").spelling
                                         : spec == nullptr && !stage.weights.empty() ? stage.weights.front().file
                                                                                     : "-";
                rr_.add_stage(stage, sites, weights_argument, file, spec, extras.value_or(RrExtras{}));
            }
        }
    }

    const ExportRequest& request_;
    RecordedCode code_;
    CodeStore store_;
    ModelFrame frame_;
    std::optional<Manifest> manifest_;
    ExportedModel result_;
    Node entries_ = Node::array();
    Node descriptions_ = Node::array();
    RrExport rr_{frame_.preset};
    std::map<std::filesystem::path, std::string> copies_;
    std::map<std::string, std::function<Bytes()>> files_;  // Weights are read one file at a time.
};

}  // namespace
}  // namespace engine

ExportedModel export_model(const ArchiveReader& archive, const ExportRequest& request) {
    return engine::ModelWriter(archive, request).write();
}

}  // namespace d4r::replay

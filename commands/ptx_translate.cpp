// d4r-ptx translate: writes kernels as GLSL and SPIR-V, with the manifest that binds them.
#include <algorithm>
#include <charconv>
#include <set>

#include "commands/ptx_input.h"
#include "commands/translation_options.h"
#include "formats/files.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/overwriting.h"
#include "formats/words.h"
#include "replay/engine/describe.h"
#include "replay/engine/translated_entry.h"
#include "replay/launch_as_run.h"
#include "replay/replay.h"

namespace d4r {
namespace {

using replay::engine::Node;
using replay::engine::TranslatedEntry;

constexpr const char* translate_footer =
    R"(A shader is made for one block shape, and for its images' formats and samplers. An archive gives those of each
kernel's first launch; for other files, name them. The folder gets KERNEL.comp, KERNEL.spv and engine.json.
Exit status: 0, or 2 if a kernel could not be translated; the others are written all the same.

Examples:
  d4r-ptx translate run.d4r -o port && d4r-replay run.d4r --engine port
  d4r-ptx translate run.d4r --kernel encode --features subgroups,matrices --relax all -o fast
  d4r-ptx translate blur.ptx --block 16x16 --image 0=rgba16f,linear --image 8=rgba8 -o port)";

struct TranslateArguments {
    PtxInput input;
    std::string folder = "translated";
    bool overwrite = false;
    std::optional<Dimensions> block;
    unsigned shared_bytes = 0;
    std::map<std::uint32_t, ImageDescription> images;
    std::string numerics;
    translate::Choices choices;
};

Dimensions block_named(const std::string& word) {
    std::array<std::uint32_t, 3> sides{1, 1, 1};
    const char* place = word.data();
    for (std::uint32_t& side : sides) {
        const auto [end, error] = std::from_chars(place, word.data() + word.size(), side);
        if (error == std::errc() && *end == '\0') {
            return {sides[0], sides[1], sides[2]};
        }
        if (error != std::errc() || (*end != 'x' && *end != 'X' && *end != ',')) {
            break;
        }
        place = end + 1;
    }
    fail("--block {}: expected a shape such as 256, 16x16 or 32x1x4", word);
}

std::optional<TexelFormat> texel_named(const std::string& name) {
    // The normalised formats come last, and win where a name is shared.
    std::optional<TexelFormat> found;
    for (std::uint32_t number = 1; number <= raw(ChannelFormat::snorm16x4); ++number) {
        for (const std::uint32_t channels : {1, 2, 4}) {
            const TexelFormat texel{static_cast<ChannelFormat>(number), channels};
            found = texel.is_known() && texel.name() == name ? texel : found;
        }
    }
    return found;
}

// "16=rgba16f,linear"
void add_image(const std::string& word, std::map<std::uint32_t, ImageDescription>& images) {
    std::uint32_t offset = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), offset);
    std::string rest = words::lower_case(*end == '=' ? end + 1 : "") + ",";
    const auto next_word = [&rest] {
        std::string first = rest.substr(0, rest.find(','));
        rest.erase(0, first.size() + 1);
        return first;
    };
    const std::optional<TexelFormat> texel = texel_named(next_word());
    if (error != std::errc() || !texel) {
        fail("--image {}: expected an argument's offset and a format, such as 16=rgba16f, 24=r32f or 32=rgba8", word);
    }
    ImageDescription description{.shape = {.texel = *texel, .width = 1, .height = 1}};
    Sampler& sampler = description.sampler;
    sampler.address_modes.fill(AddressMode::clamp);
    sampler.flags = Sampler::normalized_coordinates | Sampler::read_as_integer;
    while (!rest.empty()) {
        const std::string setting = next_word();
        constexpr std::array<std::string_view, 4> modes{"wrap", "clamp", "mirror", "border"};
        if (const auto* const mode = std::ranges::find(modes, setting); mode != modes.end()) {
            sampler.address_modes.fill(static_cast<AddressMode>(mode - modes.begin()));
        } else if (setting == "linear") {
            sampler.filter = FilterMode::linear;
        } else if (setting == "texels") {
            sampler.flags &= ~Sampler::normalized_coordinates;
        } else if (!setting.empty()) {
            fail("--image {}: after the format, expected some of linear, texels, wrap, clamp, mirror and border", word);
        }
    }
    images[offset] = description;
}

TranslatedEntry translate_unrecorded(const ptx::Module& module, const ptx::Function& kernel,
                                     const TranslateArguments& arguments, const std::string& stem) {
    const std::optional<Dimensions> block = arguments.block ? arguments.block : kernel.required_block;
    if (!block) {
        fail("name the shape of its blocks with --block, or translate a recording of it");
    }
    translate::Request request{
        .kernel = std::string(kernel.name), .block = *block, .dynamic_shared_bytes = arguments.shared_bytes};
    arguments.choices.apply_to(request);
    for (const ptx::ArgumentUse& use : ptx::first_problem(module, kernel) ? std::vector<ptx::ArgumentUse>()
                                                                          : ptx::trace_arguments(module, kernel).uses) {
        const auto given = arguments.images.find(use.offset);
        if ((use.texture || use.surface) && given == arguments.images.end()) {
            fail("the argument at {0} is a {1}; name its format, as in --image {0}=rgba16f", use.offset,
                 use.texture ? "texture" : "surface");
        }
        if (use.texture || use.surface) {
            request.images.push_back({use.offset, given->second});
            request.images.back().description.kind = use.texture ? ObjectKind::texture : ObjectKind::surface;
        } else if (use.address) {
            request.pointers.push_back(use.offset);
        }
    }
    return replay::engine::translated_entry(module, request, stem, [](const std::string& /*name*/) { return true; });
}

class TranslationFolder {
public:
    TranslationFolder(const TranslateArguments& arguments, const std::vector<InputModule>& modules)
        : arguments_(arguments) {
        for (const InputModule& each : modules) {
            kernel_count_ += each.kernels.size();
        }
    }

    void add(const std::string& kernel, const std::function<TranslatedEntry(const std::string& stem)>& make) {
        progress_.show("kernels", stems_.size(), kernel_count_);
        const std::string plain = file_name_part(qualified_name(kernel));
        std::string stem = plain;
        for (unsigned number = 2; !stems_.insert(stem).second; ++number) {
            stem = text("{}-{}", plain, number);
        }
        try {
            TranslatedEntry made = make(stem);
            const Dimensions& block = made.translation.block;
            Node entry = Node::object(
                {{"match", Node::of(replay::engine::literal_pattern(kernel))},
                 {"when", Node::of(text("block.x == {} && block.y == {} && block.z == {} && shared_bytes <= {}",
                                        block.x, block.y, block.z, made.dynamic_shared_bytes))}});
            std::string bindings;
            for (const Node& member : made.keys.members()) {
                entry.set(member.key, member);
            }
            for (const Node& binding : made.keys.at("bindings").items()) {
                bindings += (bindings.empty() ? "" : ", ") + binding.spelling;
            }
            entries_.children.push_back(std::move(entry));
            table_.add_row({printable(stem + ".comp"), text("{}x{}x{}", block.x, block.y, block.z),
                            made.translation.is_scheduled         ? "in turns"
                            : made.translation.subgroup_size != 0 ? "subgroups"
                                                                  : "",
                            bindings});
            files_.merge(made.files);
        } catch (const Error& error) {
            progress_.clear();
            print(stderr, text("d4r-ptx: {}: {}: {}\n", printable(arguments_.input.path()),
                               printable(short_name(kernel, 60)), printable(error.what())));
            has_failed_ = true;
        }
    }

    int write() {
        progress_.clear();
        if (entries_.children.empty()) {
            return exit_error;
        }
        files_["engine.json"] = copy_of(bytes_of(document_text(Node::object({{"kernels", entries_}}))));
        const std::filesystem::path folder = arguments_.folder;
        std::error_code error;
        for (const auto& [name, contents] : files_) {
            refuse_to_overwrite("", folder / name);
            if (!arguments_.overwrite && std::filesystem::exists(folder / name, error)) {
                fail("{} exists, and may have been edited; name another folder, or pass --overwrite",
                     (folder / name).string());
            }
        }
        if (std::filesystem::create_directories(folder, error); error) {
            fail("cannot create {}: {}", arguments_.folder, error.message());
        }
        for (const auto& [name, contents] : files_) {
            write_file(folder / name, contents);
        }
        print(stdout, table_.render());
        return has_failed_ ? exit_error : exit_pass;
    }

private:
    const TranslateArguments& arguments_;
    std::set<std::string> stems_;
    std::map<std::string, Bytes> files_;
    Node entries_ = Node::array();
    Table table_{{{"shader"}, {"block"}, {"warps"}, {"bindings"}}};
    Progress progress_;
    std::size_t kernel_count_ = 0;
    bool has_failed_ = false;
};

void add_recorded(TranslationFolder& folder, const std::vector<InputModule>& modules,
                  const TranslateArguments& arguments) {
    if (arguments.block || !arguments.images.empty() || arguments.shared_bytes != 0) {
        fail("an archive has its launches' blocks and images; leave out --block, --shared-bytes and --image");
    }
    std::set<std::string, std::less<>> wanted;
    for (const InputModule& each : modules) {
        for (const ptx::FunctionIndex index : each.kernels) {
            wanted.emplace(each.module.functions[index].name);
        }
    }
    const std::size_t chosen = wanted.size();
    const ArchiveReader archive(arguments.input.path());
    replay::engine::RecordedCode code(archive);
    for (const LaunchEntry& entry : archive.launches()) {
        if (const std::string kernel = archive.launch(entry).kernel; wanted.erase(kernel) != 0) {
            folder.add(kernel, [&](const std::string& stem) {
                return replay::engine::translated_entry(code, {archive, replay::launch_as_run(archive, entry)},
                                                        arguments.choices, stem);
            });
        }
    }
    if (wanted.size() == chosen) {
        fail("{}: no chosen kernel is launched in it; translate the PTX that d4r-ptx extract writes",
             arguments.input.path());
    }
}

int run_ptx_translate(TranslateArguments& arguments) {
    const std::vector<std::string>& names = replay::numerics_names();
    if (const auto name = std::ranges::find(names, arguments.numerics); name != names.end()) {
        arguments.choices.numerics = static_cast<cpu::Numerics>(name - names.begin());
    }
    const std::vector<InputModule> modules = arguments.input.load();
    TranslationFolder folder(arguments, modules);
    if (arguments.input.is_archive()) {
        add_recorded(folder, modules, arguments);
        return folder.write();
    }
    for (const InputModule& each : modules) {
        for (const ptx::FunctionIndex index : each.kernels) {
            const ptx::Function& kernel = each.module.functions[index];
            folder.add(std::string(kernel.name), [&](const std::string& stem) {
                return translate_unrecorded(each.module, kernel, arguments, stem);
            });
        }
    }
    return folder.write();
}

}  // namespace

PtxSubcommand declare_ptx_translate(Command parent) {
    const auto arguments = std::make_shared<TranslateArguments>();
    Command command =
        parent.subcommand("translate", "Writes kernels as GLSL and SPIR-V, with their bindings", translate_footer);
    arguments->input.declare(command);
    command.option("-o,--output", "FOLDER", arguments->folder, "Where to write");
    command.flag("--overwrite", arguments->overwrite, "Replace files that are there");
    declare_translation_choices(command, arguments->choices);
    command.choice("--numerics", replay::numerics_names(), arguments->numerics,
                   "Whose tensor cores to reproduce (default: the recorded device's, or hopper)");
    command.option(
        "--block", "XxYxZ", [arguments](const std::string& word) { arguments->block = block_named(word); },
        "The shape of a block (default: the kernel's .reqntid)");
    command.option("--shared-bytes", "N", arguments->shared_bytes, "Dynamic shared memory");
    command.repeated_option(
        "--image", "OFFSET=FORMAT[,...]", [arguments](const std::string& word) { add_image(word, arguments->images); },
        "A 2D texture or surface among the arguments. It is clamped, unfiltered and has normalised coordinates, "
        "unless wrap, mirror, border, linear or texels follows");
    return {command, [arguments] { return run_ptx_translate(*arguments); }};
}

}  // namespace d4r

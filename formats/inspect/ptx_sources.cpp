// The PTX of any file that a user may name: an archive, a program, a library, a fatbin, a cubin or PTX itself.
#include "formats/inspect/ptx_sources.h"

#include <algorithm>
#include <charconv>

#include "formats/archive/reader.h"
#include "formats/archive/recognition.h"
#include "formats/files.h"
#include "formats/module/embedded.h"
#include "formats/module/image.h"
#include "formats/text_files.h"

namespace d4r::inspect {
namespace {

// The highest target that the device runs comes first, and then the lowest of the others.
std::pair<bool, std::int64_t> preference(std::string_view target, std::uint32_t compute_capability) {
    std::int64_t number = 0;
    const std::string_view digits = target.substr(target.find('_') + 1);
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return {number <= compute_capability, number <= compute_capability ? number : -number};
}

void add_recorded_module(PtxSources& sources, const ArchiveReader& archive, ModuleId id, bool every_target) {
    const Module module = archive.module(id);
    const std::string origin = text("module {}", static_cast<std::uint64_t>(id));
    std::vector<std::pair<std::string, Content>> images;
    for (const LinkInput& input : module.link_inputs) {
        images.emplace_back(text("{}, input {}", origin, images.size() + 1), input.image);
    }
    if (images.empty()) {
        images.emplace_back(origin, module.image);
    }
    const std::size_t before = sources.modules.size();
    for (const auto& [name, content] : images) {
        const Bytes image = archive.read(content);
        if (every_target) {
            EmbeddedCode code = find_embedded_code(image);
            for (EmbeddedPtx& found : code.modules) {
                sources.modules.push_back({name, target_of_ptx(found.text), std::move(found.text), id});
            }
            for (const std::string& damage : code.damage) {
                sources.damage.push_back(text("{}: {}", name, damage));
            }
        } else if (std::optional<std::string> ptx = ptx_for(image, archive.provenance().compute_capability);
                   ptx && !target_of_ptx(*ptx).empty()) {
            sources.modules.push_back({name, target_of_ptx(*ptx), std::move(*ptx), id});
        }
    }
    sources.without_ptx += sources.modules.size() == before ? 1 : 0;
}

}  // namespace

PtxSources ptx_sources_of(const std::filesystem::path& path, bool every_target, std::uint32_t compute_capability) {
    PtxSources sources;
    if (is_archive(path)) {
        sources.is_archive = true;
        const ArchiveReader archive(path);
        for (const ModuleId id : archive.modules()) {
            add_recorded_module(sources, archive, id, every_target);
        }
        return sources;
    }
    const Bytes file = without_byte_order_mark(read_file(path));
    EmbeddedCode code = find_embedded_code(file);
    sources.without_ptx = code.without_ptx;
    sources.damage = std::move(code.damage);
    for (EmbeddedPtx& found : code.modules) {
        const bool is_whole_file = found.offset == 0 && image_kind(file) == ImageKind::ptx && code.modules.size() == 1;
        PtxSource source{is_whole_file ? "" : text("byte {}", found.offset), target_of_ptx(found.text),
                         std::move(found.text)};
        PtxSource* const rival = sources.modules.empty() ? nullptr : &sources.modules.back();
        if (every_target || rival == nullptr || rival->origin != source.origin) {
            sources.modules.push_back(std::move(source));
        } else if (preference(source.target, compute_capability) > preference(rival->target, compute_capability)) {
            *rival = std::move(source);
        }
    }
    return sources;
}

}  // namespace d4r::inspect

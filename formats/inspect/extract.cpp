// Gives each launch a folder, whose launch.json names the files in it.
#include "formats/inspect/extract.h"

#include <set>

#include "formats/inspect/launch_detail.h"
#include "formats/inspect/stage_export.h"
#include "formats/missing_states.h"
#include "formats/module/image.h"
#include "formats/names.h"
#include "formats/presented.h"

namespace d4r::inspect {
namespace {

namespace fs = std::filesystem;

class Extractor {
public:
    Extractor(const ArchiveReader& archive, const ExtractParts& parts, const fs::path& folder)
        : archive_(archive), parts_(parts), folder_(made_folder(folder)), states_(archive, parts.formats, files_) {}

    void add(const Launch& launch) {
        if (parts_.modules && launch.module != ModuleId{} && modules_.insert(launch.module).second) {
            const Module module = archive_.module(launch.module);
            add_code(text("module-{}", raw(module.id)), module.image);
            for (std::size_t index = 0; index < module.link_inputs.size(); ++index) {
                add_code(text("module-{}-input-{}", raw(module.id), index + 1), module.link_inputs[index].image);
            }
        }
        if (const auto dumps = parts_.stages ? archive_.stage_dumps(launch.index) : std::vector<StageDump>();
            !dumps.empty()) {
            export_stage_dumps(dumps, made_folder(folder_ / "stages"), files_);
        }
        if (parts_.presented && frames_.insert(launch.frame).second) {
            add_presented(launch.frame);
        }
        if (parts_.arguments || parts_.buffers || parts_.images) {
            add_launch(launch);
        }
    }

    FileTotals totals() const { return files_.totals(); }

private:
    void add_launch(const Launch& launch) {
        const fs::path folder =
            made_folder(folder_ / text("launch-{:06}-{}", launch.index, file_name_part(launch.kernel)));
        if (parts_.arguments) {
            files_.write(folder / "arguments.bin", launch.arguments);
        }
        const Json json =
            launch_json(archive_, launch, [&](const Resource& resource, const ResourceUse& use, Json& item) {
                add_resource(folder, launch, resource, use, item);
            });
        files_.write(folder / "launch.json", bytes_of(json.document()));
    }

    void add_resource(const fs::path& folder, const Launch& launch, const Resource& resource, const ResourceUse& use,
                      Json& item) {
        const bool is_image = resource.kind == ResourceKind::array;
        // A state that is not known gets no file, and one that did not change shares the earlier one.
        const auto add_states = [&](const std::string& stem, Json& json, const auto& write) {
            std::vector<std::string> names;
            for (const StateMoment moment : {StateMoment::before, StateMoment::after}) {
                const std::string word = moment == StateMoment::before ? "before" : "after";
                if (lacks_state(launch, resource.id, moment)) {
                    continue;
                }
                if (names.empty() || use.after != use.before) {
                    names = write(folder / text("{}-{}", stem, word),
                                  moment == StateMoment::before ? use.before : use.after);
                }
                json.set(word + "_file", names.front());
                if (names.size() > 1) {
                    json.set(word + "_files", Json::array_of(names));
                }
            }
        };
        if (is_image ? parts_.images : parts_.buffers) {
            add_states(text("{}-{}", is_image ? "image" : "buffer", raw(resource.id)), item,
                       [&](const fs::path& stem, const Content& content) {
                           return is_image ? states_.write_image(stem, resource.shape, content)
                                           : states_.write_buffer(stem, content);
                       });
        }
        Json views = Json::array();
        std::size_t count = 0;
        for (const ImageObject& object : launch.objects) {
            if (parts_.images && !is_image && object.resource == resource.id &&
                object.description.shape.texel.is_known()) {
                Json view = Json::object({{"handle", text("{:#x}", raw(object.handle))}});
                add_states(text("view-{}-{}", raw(resource.id), ++count), view,
                           [&](const fs::path& stem, const Content& content) {
                               return states_.write_view(stem, object, content);
                           });
                views.add(std::move(view));
            }
        }
        if (count != 0) {
            item.set("views", std::move(views));
        }
    }

    void add_presented(std::uint64_t frame) {
        if (const std::optional<PresentedImage> image = archive_.presented_image(frame)) {
            states_.write_image(made_folder(folder_ / "presented") / text("frame-{:06}", frame), image->shape,
                                image->texels);
        }
    }

    void add_code(const std::string& name, const Content& content) {
        const fs::path folder = made_folder(folder_ / "modules");
        const Bytes image = archive_.read(content);
        const ImageKind kind = image_kind(image);
        if (kind != ImageKind::ptx) {
            files_.write(folder / (name + (kind == ImageKind::cubin ? ".cubin" : ".fatbin")), image);
        }
        if (const auto ptx = ptx_for(image, archive_.provenance().compute_capability)) {
            files_.write(folder / (name + ".ptx"), bytes_of(*ptx));
        }
    }

    const ArchiveReader& archive_;
    ExtractParts parts_;
    fs::path folder_;
    FileWriter files_;
    StateFiles states_;
    std::set<ModuleId> modules_;
    std::set<std::uint64_t> frames_;
};

}  // namespace

FileTotals extract(const ArchiveReader& archive, std::span<const LaunchEntry> launches, const ExtractParts& parts,
                   const fs::path& folder, const std::function<void(std::uint64_t, std::uint64_t)>& progress) {
    Extractor extractor(archive, parts, folder);
    for (std::size_t done = 0; done < launches.size(); ++done) {
        progress(done, launches.size());
        try {
            extractor.add(archive.launch(launches[done]));
        } catch (const Error& error) {
            fail("launch {}: {}", launches[done].index, error.what());
        }
    }
    return extractor.totals();
}

}  // namespace d4r::inspect

// Stores states from files, and keeps the lacks in the archive's provenance so that `info` can repeat them.
#include "formats/dumps/import_target.h"

#include <algorithm>

#include "formats/files/content_file.h"

namespace d4r::dumps {

Flaw no_replay_directory() {
    return missing_input_flaw("its replay directory, with its shape and its arguments");
}

ImportTarget::ImportTarget(const ImportRequest& request, std::uint64_t total)
    : request_(request), total_(total), file_(request.output), writer(file_.path()) {}

void ImportTarget::note(const std::string& lack) {
    result_.lacks.emplace_back(lack, 0);
}

void ImportTarget::add_flaw(Launch& launch, Flaw flaw, const std::string& lack) {
    if (std::ranges::find(launch.flaws, flaw) == launch.flaws.end()) {
        launch.flaws.push_back(std::move(flaw));
    }
    note_for_launch(lack);
}

void ImportTarget::add_unusable(const std::string& problem) {
    result_.unusable.push_back(problem);
    writer.write_gap(text("not imported: {}", problem));
}

std::optional<Content> ImportTarget::store_state(Launch& launch, const Resource& resource, StateMoment moment,
                                                 const std::filesystem::path& file) {
    const char* when = moment == StateMoment::before ? "before" : "after";
    if (file.empty()) {
        add_flaw(
            launch, missing_state_flaw(resource.id, moment, "the dump has no file for it"),
            moment == StateMoment::before
                ? "what buffers held before the launch"
                : "results (D4R_CUDA_LAUNCH_DUMP_DIR); replay with --allow-flawed --reference cpu to compute them");
        return std::nullopt;
    }
    try {
        return store_file(writer, file, resource.size, element_bytes_of(resource), workers);
    } catch (const UnfitFile& error) {
        add_flaw(launch, missing_state_flaw(resource.id, moment, error.what()),
                 text("a sound file for a state {} the launch; `d4r-archive info` names them", when));
        return std::nullopt;
    }
}

Resource ImportTarget::declare(Resource resource) {
    resource.id = ResourceId{++last_resource_};
    writer.write(resource);
    return resource;
}

void ImportTarget::count(const Launch& launch) {
    for (const std::string& lack : launch_lacks_) {
        auto known = std::ranges::find(result_.lacks, lack, &std::pair<std::string, std::uint64_t>::first);
        if (known == result_.lacks.end()) {
            known = result_.lacks.emplace(known, lack, 0);
        }
        ++known->second;
    }
    launch_lacks_.clear();
    if (launch.kernel.starts_with(frame_kernel_prefix)) {
        ++result_.frame_images;
    } else {
        ++result_.launches;
        result_.flawed_launches += launch.flaws.empty() ? 0 : 1;
    }
    last_index_ = std::max(last_index_, launch.index);
    for (const ResourceUse& use : launch.resources) {
        last_resource_ = std::max(last_resource_, raw(use.resource));
    }
    request_.progress(result_.launches + result_.frame_images, total_);
}

Imported ImportTarget::finish(Provenance provenance) {
    for (const auto& [lack, launches] : result_.lacks) {
        provenance.settings.emplace_back(
            "source lacks", launches == 0 ? lack : text("for {}, {}", counted(launches, "launch", "launches"), lack));
    }
    writer.write(provenance);
    writer.finish();
    file_.keep();
    return std::move(result_);
}

}  // namespace d4r::dumps

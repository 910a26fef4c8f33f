// The public reader's errors, archives and modules.
#include <algorithm>

#include "formats/archive/lean_archive.h"
#include "formats/driver/cuda_api.h"
#include "formats/module/image.h"
#include "formats/reader/boundary.h"

namespace d4r::reader {
namespace {

// Not a string, so that noting a lack of memory takes none.
thread_local char last_error[1024];

d4r_status noted(d4r_status status, std::string_view message) {
    last_error[message.copy(last_error, sizeof last_error - 1)] = '\0';
    return status;
}

void describe_origin(OpenArchive& archive) {
    const Provenance& origin = archive.origin = archive.file->provenance();
    archive.command_words = c_strings(origin.command);
    archive.public_origin = {.tool_version = origin.tool_version.c_str(),
                             .command_count = origin.command.size(),
                             .command = archive.command_words.data(),
                             .start_time = origin.start_time,
                             .device_name = origin.device_name.c_str(),
                             .compute_capability = origin.compute_capability,
                             .driver_kind = raw(origin.driver_kind),
                             .driver_version = origin.driver_version};
    archive.provenance = &archive.public_origin;
}

void list_launches(OpenArchive& archive) {
    archive.entries = archive.file->launches();
    d4r_frame* frame = nullptr;
    for (const LaunchEntry& entry : archive.entries) {
        if (frame == nullptr || frame->number != entry.frame) {
            frame = &archive.frame_list.add();
            *frame = {.number = entry.frame, .first_position = archive.launch_count};
        }
        ++frame->launch_count;
        ++archive.launch_count;
    }
    archive.frame_count = archive.frame_list.size();
    archive.frames = archive.frame_list.data();
}

std::unique_ptr<OpenArchive> open_archive(const char* path) {
    auto archive = std::make_unique<OpenArchive>();
    archive->file = std::make_shared<const ArchiveReader>(path);
    describe_origin(*archive);
    list_launches(*archive);

    for (const ModuleId id : archive->file->modules()) {
        archive->modules.push_back(raw(id));
    }
    archive->module_count = archive->modules.size();
    archive->module_ids = archive->modules.data();

    archive->gap_reasons = archive->file->gaps();
    archive->gap_list = c_strings(archive->gap_reasons);
    archive->gap_count = archive->gap_list.size();
    archive->gaps = archive->gap_list.data();
    archive->is_lean = is_lean(*archive->file) ? 1 : 0;
    return archive;
}

struct OpenModule : d4r_module {
    Bytes bytes;
    std::vector<std::string> sources;
    std::vector<const char*> source_list;
};

std::unique_ptr<OpenModule> read_module(const OpenArchive& archive, ModuleId id) {
    const Module recorded = archive.file->module(id);
    auto module = std::make_unique<OpenModule>();
    module->bytes = archive.file->read(recorded.image);
    const auto add_ptx_of = [&](ByteView image) {
        if (std::optional<std::string> ptx = ptx_for(image, archive.origin.compute_capability)) {
            module->sources.push_back(std::move(*ptx));
        }
    };
    for (const LinkInput& input : recorded.link_inputs) {
        if (input.type == CU_JIT_INPUT_PTX || input.type == CU_JIT_INPUT_FATBINARY) {
            add_ptx_of(archive.file->read(input.image));
        }
    }
    if (module->sources.empty() && !module->bytes.empty()) {
        add_ptx_of(module->bytes);
    }
    module->source_list = c_strings(module->sources);
    module->id = raw(id);
    module->image_size = module->bytes.size();
    module->image = module->bytes.data();
    module->ptx_count = module->sources.size();
    module->ptx = module->source_list.data();
    return module;
}

}  // namespace

d4r_status guarded(const std::function<void()>& body) noexcept {
    try {
        body();
        return D4R_OK;
    } catch (const Refusal& refusal) {
        return noted(refusal.status, refusal.what());
    } catch (const std::bad_alloc&) {
        return noted(D4R_ERROR_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return noted(D4R_ERROR_ARCHIVE, error.what());
    }
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<const char*> pointers(strings.size());
    std::ranges::transform(strings, pointers.begin(), [](const std::string& each) { return each.c_str(); });
    return pointers;
}

}  // namespace d4r::reader

using namespace d4r;
using namespace d4r::reader;

const char* d4r_last_error() {
    return last_error;
}

const char* d4r_version() {
    return D4R_VERSION;
}

d4r_status d4r_archive_open(const char* path, const d4r_archive** archive) {
    return guarded([&] {
        required(archive, "archive") = nullptr;
        required(path, "path");
        try {
            *archive = open_archive(path).release();
        } catch (const Error& error) {
            fail("{}: {}", path, error.what());
        }
    });
}

void d4r_archive_release(const d4r_archive* archive) {
    delete static_cast<const OpenArchive*>(archive);
}

d4r_status d4r_archive_find_launch(const d4r_archive* archive, uint64_t number, size_t* position) {
    return guarded([&] {
        const std::vector<LaunchEntry>& entries = opened(archive).entries;
        const auto found = std::ranges::lower_bound(entries, number, {}, &LaunchEntry::index);
        if (found == entries.end() || found->index != number) {
            throw Refusal(D4R_ERROR_ARGUMENT, text("launch {} is not in the archive", number));
        }
        required(position, "position") = static_cast<std::size_t>(found - entries.begin());
    });
}

d4r_status d4r_module_read(const d4r_archive* archive, uint64_t id, const d4r_module** module) {
    return guarded([&] {
        required(module, "module") = nullptr;
        if (std::ranges::count(opened(archive).modules, id) == 0) {
            throw Refusal(D4R_ERROR_ARGUMENT, text("module {} is not in the archive", id));
        }
        *module = read_module(opened(archive), ModuleId{id}).release();
    });
}

void d4r_module_release(const d4r_module* module) {
    delete static_cast<const OpenModule*>(module);
}

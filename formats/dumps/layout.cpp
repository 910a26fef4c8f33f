// Goes through the argument words as d4r does: each is tried as a surface, a texture and an address.
#include "formats/dumps/layout.h"

#include <algorithm>

#include "formats/dumps/import_target.h"
#include "formats/names.h"

namespace d4r::dumps {
namespace {

bool is_plain_name(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
        return letter < 128 && (std::isalnum(letter) != 0 || letter == '_' || letter == '$');
    });
}

class Placer {
public:
    Placer(const Launch& launch, std::span<const Resource> resources, Dialect dialect, LaunchLayout& layout)
        : launch_(launch), resources_(resources), dialect_(dialect), layout_(layout) {
        constexpr std::size_t longest_in_a_file_name = 160;
        const bool fits = layout.kernel.size() <= longest_in_a_file_name;
        file_kernel_ = fits ? layout.kernel : file_name_part(layout.kernel);
        if (std::ranges::count(launch.flaws, no_replay_directory()) == 0) {
            layout.folder = std::filesystem::path("replay") / replay_folder_name(layout.sequence, file_kernel_);
        }
    }

    void place() {
        const auto& [grid, block, shared_bytes, cooperative] = launch_.shape;
        layout_.manifest = text("kernel {}\nlaunch {} {} {} {} {} {} {}\nargs {}\n", layout_.kernel, grid.x, grid.y,
                                grid.z, block.x, block.y, block.z, shared_bytes, launch_.arguments.size());
        for (std::uint32_t offset = 0; offset + 8 <= launch_.arguments.size(); offset += 8) {
            const auto word = read_at<std::uint64_t>(launch_.arguments, offset);
            if (word != 0 && !place_image(offset, word, ObjectKind::surface) &&
                !place_image(offset, word, ObjectKind::texture)) {
                place_pointer(offset, DeviceAddress{word});
            }
        }
        for (std::size_t use = 0; use < resources_.size(); ++use) {
            if (!met_.contains(use)) {
                leave_out(resources_[use].kind == ResourceKind::module_global
                              ? "module variables"
                              : "buffers and images that no aligned argument word names");
            }
        }
        if (cooperative || !launch_.attributes.empty() || !launch_.function_attributes.empty()) {
            leave_out("launch and function attributes");
        }
        if (!launch_.flaws.empty()) {
            leave_out("the marks of flawed launches");
        }
    }

private:
    void leave_out(const std::string& what) {
        if (std::ranges::find(layout_.left_out, what) == layout_.left_out.end()) {
            layout_.left_out.push_back(what);
        }
    }

    void add_file(const std::filesystem::path& path, std::size_t use, StateMoment moment) {
        if (!lacks_state(launch_, resources_[use].id, moment)) {
            layout_.files.push_back({path, use, moment == StateMoment::after});
        }
    }

    void add_buffer_dump(std::size_t use, std::uint32_t offset, std::uint64_t delta) {
        if (dumped_buffers_.insert(use).second) {
            const DumpedAllocation allocation{.address = resources_[use].address, .argument = offset, .delta = delta};
            add_file("dump/" + dump_file_name(layout_.sequence, file_kernel_, allocation), use, StateMoment::after);
        }
    }

    bool place_image(std::uint32_t offset, std::uint64_t word, ObjectKind kind) {
        const auto object = std::ranges::find_if(launch_.objects, [&](const ImageObject& candidate) {
            return raw(candidate.handle) == word && candidate.description.kind == kind;
        });
        const auto resource = object == launch_.objects.end()
                                  ? resources_.end()
                                  : std::ranges::find(resources_, object->resource, &Resource::id);
        if (resource == resources_.end()) {
            return false;
        }
        const auto use = static_cast<std::size_t>(resource - resources_.begin());
        met_.insert(use);
        layout_.manifest += text("{} {}\n", kind == ObjectKind::texture ? "texture" : "surface", offset);
        if (kind == ObjectKind::texture) {
            layout_.textures.push_back(&*object);
        }
        const ImageShape& shape = resource->shape;
        if (dialect_ == Dialect::windows) {
            leave_out("images");
        } else if (resource->kind != ResourceKind::array) {
            add_buffer_dump(use, offset, object->offset);
            leave_out("the shapes of textures over buffers");
        } else if (shape.level_count() > 1 || shape.extent(0).slices > 1) {
            leave_out("mipmapped, layered and three-dimensional images");
        } else {
            add_file("dump/" + dump_file_name(layout_.sequence, file_kernel_, DumpedImage{offset, kind, shape}), use,
                     StateMoment::after);
            if (kind == ObjectKind::surface) {
                leave_out("what surfaces held before the launch");
            }
        }
        return true;
    }

    void place_pointer(std::uint32_t offset, DeviceAddress address) {
        const auto resource = std::ranges::find_if(resources_, [address](const Resource& candidate) {
            return candidate.kind < ResourceKind::module_global && address - candidate.address < candidate.size;
        });
        if (resource == resources_.end()) {
            return;
        }
        const auto use = static_cast<std::size_t>(resource - resources_.begin());
        met_.insert(use);
        constexpr std::size_t most_allocations = 64;
        if (!allocations_.contains(use) && allocations_.size() == most_allocations) {
            return leave_out("allocations beyond the 64th");
        }
        const auto [allocation, is_new] = allocations_.try_emplace(use, allocations_.size());
        const std::string name = text("alloc-{}.bin", allocation->second);
        if (is_new) {
            layout_.manifest += text("alloc {} {:#x} {}\n", allocation->second, raw(resource->address), resource->size);
        }
        if (is_new && !layout_.folder.empty()) {
            add_file(layout_.folder / name, use, StateMoment::before);
        }
        layout_.manifest += text("pointer {} {} {}\n", offset, allocation->second, address - resource->address);
        if (dialect_ == Dialect::bridge) {
            add_buffer_dump(use, offset, address - resource->address);
        } else if (is_new && !layout_.folder.empty()) {
            add_file(layout_.folder / "gpu-output" / name, use, StateMoment::after);
        }
    }

    const Launch& launch_;
    std::span<const Resource> resources_;
    Dialect dialect_;
    LaunchLayout& layout_;
    std::string file_kernel_;
    std::set<std::size_t> met_;
    std::set<std::size_t> dumped_buffers_;
    std::map<std::size_t, std::size_t> allocations_;  // their numbers, by use
};

}  // namespace

std::string_view name_of(Dialect dialect) {
    return dialect == Dialect::bridge ? "bridge" : "windows";
}

LaunchLayout LayoutPlanner::place(const Launch& launch, std::span<const Resource> resources) {
    LaunchLayout layout{.kernel = is_plain_name(launch.kernel) ? launch.kernel : file_name_part(launch.kernel)};
    // Names that are cut short for a file may meet, so those count together.
    const bool is_whole = layout.kernel.size() <= 64;
    layout.sequence = dialect_ == Dialect::bridge ? launch.index
                                                  : ++counts_[is_whole ? layout.kernel : file_name_part(layout.kernel)];
    Placer(launch, resources, dialect_, layout).place();
    return layout;
}

std::vector<Resource> resources_of(const ArchiveReader& archive, const Launch& launch) {
    std::vector<Resource> resources;
    for (const ResourceUse& use : launch.resources) {
        resources.push_back(archive.resource(use.resource));
    }
    return resources;
}

}  // namespace d4r::dumps

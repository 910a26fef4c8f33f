// Sorts a launch's argument words into proven addresses and handles, doubtful ones, and plain values.
#include "replay/engine/recorded.h"

#include "formats/driver/cuda_api.h"
#include "formats/module/image.h"
#include "ptx/parser.h"

namespace d4r::replay::engine {
namespace {

// Where the layout is known, two small parameters side by side are no pointer.
bool lies_in_one_parameter(const Launch& launch, std::uint32_t offset) {
    return launch.parameters.empty() ||
           std::any_of(launch.parameters.begin(), launch.parameters.end(), [offset](const Parameter& parameter) {
               return offset >= parameter.offset && fits_within(offset - parameter.offset, 8, parameter.size);
           });
}

void take_given(const std::optional<Offsets>& given, Offsets& offsets, const RecordedLaunch& recorded,
                std::uint32_t size) {
    if (given) {
        offsets = *given;
    }
    std::sort(offsets.begin(), offsets.end());
    offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
    if (given && !offsets.empty() && !fits_within(offsets.back(), size, recorded.launch.arguments.size())) {
        fail("sites: offset {} is outside of the {} bytes of arguments", offsets.back(),
             recorded.launch.arguments.size());
    }
}

}  // namespace

RecordedCode::RecordedCode(const ArchiveReader& archive)
    : archive_(archive), compute_capability_(archive.provenance().compute_capability) {}

const Bytes& RecordedCode::image(ModuleId module) {
    if (!images_.contains(module)) {
        images_[module] = module == ModuleId{} ? Bytes{} : archive_.read(archive_.module(module).image);
    }
    return images_[module];
}

const std::vector<std::string>& RecordedCode::ptx(ModuleId module) {
    if (texts_.contains(module) || module == ModuleId{}) {
        return texts_[module];
    }
    std::vector<std::string> texts;
    const auto add = [&](ByteView code) {
        if (auto source = ptx_for(code, compute_capability_)) {
            texts.push_back(std::move(*source));
        }
    };
    for (const LinkInput& input : archive_.module(module).link_inputs) {
        if (input.type == CU_JIT_INPUT_PTX || input.type == CU_JIT_INPUT_FATBINARY) {
            add(archive_.read(input.image));
        }
    }
    if (texts.empty()) {
        add(image(module));
    }
    return texts_[module] = std::move(texts);
}

RecordedCode::Flow RecordedCode::trace(const Launch& launch) {
    if (!parsed_.contains(launch.module)) {
        std::vector<ptx::Module> modules;
        for (const std::string& source : ptx(launch.module)) {
            modules.push_back(ptx::parse_module(source));
        }
        parsed_[launch.module] = std::move(modules);
    }
    for (const ptx::Module& module : parsed_[launch.module]) {
        if (const ptx::Function* kernel = module.find_kernel(launch.kernel)) {
            if (const auto problem = ptx::first_problem(module, *kernel)) {
                fail("line {}: {}", problem->line, problem->message);
            }
            return {ptx::trace_arguments(module, *kernel)};
        }
    }
    return {std::nullopt, "the recorded kernel has no PTX"};
}

const RecordedCode::Flow& RecordedCode::flow(const Launch& launch) {
    const auto [place, is_new] = flows_.try_emplace({launch.module, launch.kernel});
    if (is_new) {
        try {
            place->second = trace(launch);
        } catch (const Error& error) {
            place->second.obstacle = text("the recorded PTX cannot be followed ({})", error.what());
        }
    }
    return place->second;
}

std::uint64_t RecordedCode::occurrence(const Launch& launch) {
    if (!occurrences_.contains(launch.index)) {
        occurrences_.clear();
        std::map<std::string, std::uint64_t> counts;
        for (const LaunchEntry& entry : archive_.launches({NumberRanges(std::to_string(launch.frame), "frame")})) {
            occurrences_[entry.index] = ++counts[archive_.launch(entry).kernel];
        }
    }
    return occurrences_[launch.index];
}

ByteView RecordedLaunch::argument_bytes(std::int64_t offset, std::uint64_t size) const {
    if (!fits_within(offset, size, launch.arguments.size())) {
        fail("{} has {} bytes of arguments, so there are no {} at offset {}", launch.kernel, launch.arguments.size(),
             size, offset);
    }
    return ByteView(launch.arguments).subspan(offset, size);
}

const Resource* RecordedLaunch::target(std::int64_t offset) const {
    const DeviceAddress address{word(offset)};
    const Resource* ending_there = nullptr;
    for (const Resource& resource : resources) {
        if (resource.kind != ResourceKind::array && raw(address) != 0) {
            if (address - resource.address < resource.size) {
                return &resource;
            }
            ending_there = address - resource.address == resource.size ? &resource : ending_there;
        }
    }
    return ending_there;
}

ObjectHandle RecordedLaunch::handle(std::int64_t offset) const {
    const ObjectHandle narrow{read_at<std::uint32_t>(argument_bytes(offset, 4), 0)};
    if (!fits_within(offset, 8, launch.arguments.size())) {
        return narrow;
    }
    const auto is_known = [this](ObjectHandle value) {
        return std::ranges::count(launch.objects, value, &ImageObject::handle) != 0;
    };
    const ObjectHandle wide{word(offset)};
    return !is_known(wide) && is_known(narrow) ? narrow : wide;
}

const ImageObject* RecordedLaunch::object(std::int64_t offset, std::optional<ObjectKind> kind) const {
    const ObjectHandle wanted = handle(offset);
    for (const ImageObject& candidate : launch.objects) {
        if (candidate.handle == wanted && candidate.description.kind == kind.value_or(candidate.description.kind)) {
            return &candidate;
        }
    }
    return nullptr;
}

std::uint32_t ArgumentSites::handle_size(std::uint32_t offset) const {
    return has_offset(narrow_handles, offset) ? 4 : 8;
}

ArgumentSites RecordedLaunch::sites(RecordedCode& code, const SiteLists& given, Convention convention) const {
    const bool is_all_given = given.addresses && given.textures && given.surfaces;
    const RecordedCode::Flow flow = is_all_given ? RecordedCode::Flow{} : code.flow(launch);
    const ptx::ArgumentProvenance provenance = flow.provenance.value_or(ptx::ArgumentProvenance{});
    const bool is_lost = !flow.provenance || provenance.untracked_line != 0;

    ArgumentSites sites;
    std::map<std::uint32_t, ptx::ArgumentUse> uses;
    for (const ptx::ArgumentUse& use : provenance.uses) {
        uses[use.offset] = use;
        for (const auto& [is_used, list] : {std::pair{use.address, &sites.addresses},
                                            {use.texture, &sites.textures},
                                            {use.surface, &sites.surfaces}}) {
            if (is_used && fits_within(use.offset, 8, launch.arguments.size())) {
                list->push_back(use.offset);
            }
        }
    }
    for (const ptx::HandleUse& use : provenance.handles) {
        if (use.size == 4 && fits_within(use.offset, 4, launch.arguments.size())) {
            (use.kind == ObjectKind::texture ? sites.textures : sites.surfaces).push_back(use.offset);
            sites.narrow_handles.push_back(use.offset);
        }
    }
    take_given(given.addresses, sites.addresses, *this, 8);
    take_given(given.textures, sites.textures, *this, 4);
    take_given(given.surfaces, sites.surfaces, *this, 4);
    for (const Offsets* handles : {&sites.textures, &sites.surfaces}) {
        for (const std::uint32_t offset : *handles) {
            if (!fits_within(offset, 8, launch.arguments.size()) || raw(handle(offset)) != word(offset)) {
                sites.narrow_handles.push_back(offset);
            }
        }
    }
    take_given(std::nullopt, sites.narrow_handles, *this, 4);

    for (std::uint32_t offset = 0; offset + 8 <= launch.arguments.size(); offset += 8) {
        if (has_offset(sites.addresses, offset) || has_offset(sites.textures, offset) ||
            has_offset(sites.surfaces, offset) || !lies_in_one_parameter(launch, offset)) {
            continue;
        }
        const ptx::ArgumentUse use = uses[offset];
        if (target(offset) != nullptr && !given.addresses) {
            const bool may_be = is_lost || use.maybe_address || (use.data && provenance.loaded_address_line != 0);
            if (convention == Convention::rr && (may_be || !use.data)) {
                sites.addresses.insert(std::upper_bound(sites.addresses.begin(), sites.addresses.end(), offset),
                                       offset);
            } else if (may_be) {
                sites.doubtful_addresses.push_back(offset);
            }
        }
        const bool looks_like_handle = (!given.textures && object(offset, ObjectKind::texture) != nullptr) ||
                                       (!given.surfaces && object(offset, ObjectKind::surface) != nullptr);
        if (looks_like_handle && raw(handle(offset)) == word(offset) &&
            (is_lost || (use.data && provenance.loaded_handle_line != 0))) {
            sites.doubtful_handles.push_back(offset);
        }
    }
    sites.doubt = !flow.provenance ? flow.obstacle
                  : is_lost        ? text("the arguments' flow is lost at PTX line {}", provenance.untracked_line)
                                   : "the recorded PTX does not show what they are";
    const auto is_stored = [](const ResourceUse& use) { return use.route == Route::memory; };
    if (!given.addresses && std::any_of(launch.resources.begin(), launch.resources.end(), is_stored)) {
        sites.stored_pointer_line = std::max(provenance.loaded_address_line, provenance.loaded_handle_line);
    }
    return sites;
}

std::string offsets_text(const Offsets& offsets, std::string_view separator) {
    std::string result;
    for (const std::uint32_t offset : offsets) {
        result += text("{}{}", result.empty() ? "" : separator, offset);
    }
    return result;
}

}  // namespace d4r::replay::engine

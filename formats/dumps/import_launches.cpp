// Makes launches out of d4r's dumps, and marks each with all that the dumps do not tell.
#include <algorithm>

#include "formats/archive/container.h"
#include "formats/archive/validate.h"
#include "formats/dumps/code_folder.h"
#include "formats/dumps/import_target.h"
#include "formats/dumps/run_log.h"
#include "formats/files.h"
#include "formats/files/content_file.h"
#include "formats/text_files.h"

namespace d4r::dumps {
namespace {

// d4r's bridge runs on ZLUDA, which poses as an Ada card.
constexpr std::uint32_t zluda_compute_capability = 89;
constexpr std::size_t most_dumped_allocations = 64;
constexpr std::uint32_t largest_argument_offset = 1 << 16;

class LaunchImporter {
public:
    LaunchImporter(const DumpedCapture& capture, const ImportRequest& request, ImportTarget& target)
        : capture_(capture), request_(request), target_(target) {
        if (const std::filesystem::path& log = request.log.empty() ? capture.log : request.log; !log.empty()) {
            log_ = RunLog(log);
        }
        if (!request.code.empty()) {
            code_.add(request.code, zluda_compute_capability);
        }
        for (const std::filesystem::path& source : request.sources) {
            if (std::error_code ignored;
                request.code.empty() && std::filesystem::is_directory(source / "ptx", ignored)) {
                code_.add(source / "ptx", zluda_compute_capability);
            }
        }
        for (const std::string& problem : code_.problems()) {
            target.note(text("code that can be read in {}", problem));
        }
    }

    void add(const DumpedLaunch& dumped) {
        Launch launch{.kernel = dumped.kernel, .shape = dumped.shape, .stream = 1, .arguments = dumped.arguments};
        number(dumped, launch);
        resources_.clear();
        if (dumped.folder.empty()) {
            launch.arguments = stand_in_arguments(dumped);
            target_.add_flaw(launch, no_replay_directory(),
                             "shapes, arguments and earlier states (D4R_CUDA_REPLAY_DUMP_DIR), so they can be "
                             "compared, but not replayed");
        } else {
            add_code(launch);
        }
        for (const DumpedAllocation& allocation : dumped.allocations) {
            add_buffer(dumped, allocation, launch);
        }
        for (const DumpedImage& image : dumped.images) {
            add_image(dumped, image, launch);
        }
        check(dumped, launch);
        target_.writer.write(launch);
        target_.count(launch);
    }

private:
    void number(const DumpedLaunch& dumped, Launch& launch) {
        const std::uint64_t counted_from_one = dumped.sequence + (capture_.launches.front().sequence == 0 ? 1 : 0);
        if (capture_.counts_per_kernel) {
            launch.index = target_.last_index() + 1;
            launch.frame = counted_from_one;
            return;
        }
        const bool starts_frame = request_.frame_start ? request_.frame_start->matches(dumped.kernel)
                                                       : dumped.kernel == capture_.launches.front().kernel;
        // As in a capture, what precedes the first such launch belongs to the first frame.
        frame_starts_ += starts_frame ? 1 : 0;
        launch.index = counted_from_one;
        launch.frame = std::max<std::uint64_t>(frame_starts_, 1);
    }

    static Bytes stand_in_arguments(const DumpedLaunch& dumped) {
        Bytes arguments;
        const auto put = [&arguments](std::uint32_t offset, std::uint64_t word) {
            if (offset < largest_argument_offset) {
                arguments.resize(std::max<std::size_t>(arguments.size(), offset + sizeof word));
                write_at(arguments, offset, word);
            }
        };
        for (const DumpedAllocation& allocation : dumped.allocations) {
            put(allocation.argument.value_or(0), raw(allocation.address) + allocation.delta);
        }
        for (const DumpedImage& image : dumped.images) {
            put(image.argument, image.argument + 1);
        }
        return arguments;
    }

    void add_code(Launch& launch) {
        std::vector<FoundKernel> found = code_.find(launch.kernel);
        const bool is_defined = !found.empty();
        // A packed block may end with padding.
        std::erase_if(found, [&launch](const FoundKernel& kernel) {
            return launch.arguments.size() < kernel.argument_bytes() ||
                   launch.arguments.size() > round_up(kernel.argument_bytes(), 16);
        });
        if (found.empty()) {
            const std::string what = is_defined ? text("PTX whose {} takes {} of arguments", launch.kernel,
                                                       counted(launch.arguments.size(), "byte"))
                                                : text("the PTX of {}", launch.kernel);
            return target_.add_flaw(launch, missing_input_flaw(what), "the kernel's PTX; name its folder with --ptx");
        }
        const FoundKernel& kernel = found.front();
        if (found.size() > 1) {
            const std::string what = text("which file ran: {}, which is taken, or {}", kernel.file.filename().string(),
                                          found[1].file.filename().string());
            target_.add_flaw(launch, missing_input_flaw(what), "which of several PTX files ran; leave one in --ptx");
        }
        for (const std::string& variable : kernel.variables) {
            target_.add_flaw(launch, missing_input_flaw(text("the value of the module's variable {}", variable)),
                             "the values of the module's variables");
        }
        if (!kernel.tables.empty()) {
            target_.note_for_launch("the values of the module's tables, which are taken to be as the PTX fills them");
        }
        const auto [module, is_new] = modules_.try_emplace(kernel.checksum, ModuleId{modules_.size() + 1});
        if (is_new) {
            const Bytes image = without_byte_order_mark(read_file(kernel.file));
            target_.writer.write(Module{module->second, target_.writer.store(image, 1)});
        }
        launch.module = module->second;
        launch.parameters = kernel.parameters;
    }

    const Resource& resource_for(const std::string& key, const Resource& wanted) {
        if (!declared_.contains(key)) {
            declared_.emplace(key, target_.declare(wanted));
        }
        return resources_.emplace_back(declared_.at(key));
    }

    void add_buffer(const DumpedLaunch& dumped, const DumpedAllocation& allocation, Launch& launch) {
        if (allocation.size > archive::largest_content) {
            return target_.add_flaw(launch, {FlawKind::incomplete, "an allocation has an impossible size"},
                                    "a sound manifest");
        }
        const Resource& resource = resource_for(text("{}+{}", raw(allocation.address), allocation.size),
                                                {.size = allocation.size, .address = allocation.address});
        const Content missing = missing_content(resource.size);
        ResourceUse use{.resource = resource.id, .route_offset = allocation.argument.value_or(0), .before = missing};
        if (dumped.folder.empty()) {
            launch.flaws.push_back(
                missing_state_flaw(resource.id, StateMoment::before, "there is no replay directory"));
        } else {
            use.before =
                target_.store_state(launch, resource, StateMoment::before, allocation.before).value_or(missing);
        }
        use.after = target_.store_state(launch, resource, StateMoment::after, allocation.after).value_or(missing);
        launch.resources.push_back(use);
    }

    void add_image(const DumpedLaunch& dumped, const DumpedImage& image, Launch& launch) {
        const char* kind = image.kind == ObjectKind::texture ? "texture" : "surface";
        const bool has_handle = fits_within(image.argument, sizeof(ObjectHandle), launch.arguments.size());
        const ObjectHandle handle =
            has_handle ? read_at<ObjectHandle>(launch.arguments, image.argument) : ObjectHandle{};
        const auto is_same = [&](const ImageObject& other) {
            return other.handle == handle && other.description.kind == image.kind;
        };
        if (std::ranges::any_of(launch.objects, is_same)) {
            return;
        }
        const std::optional<std::uint64_t> size = size_of(image);
        if (!size || !has_handle) {
            const std::string what = text("the shape and texels of the {} at argument {}", kind, image.argument);
            // A surface that is missing is a result that is missing, which no comparison may overlook.
            return target_.add_flaw(launch,
                                    image.kind == ObjectKind::texture
                                        ? missing_input_flaw(what)
                                        : Flaw{FlawKind::incomplete, "no file has " + what},
                                    "images that have no usable file: d4r dumps none before a launch, none in RGB10A2, "
                                    "and pitched ones as buffers");
        }
        // Where the handles are not known, images are told apart by their places.
        const std::string owner = dumped.folder.empty() ? dumped.kernel : "";
        const Resource& resource = resource_for(text("{} {} {} {}", owner, kind, raw(handle), image.shape.name()),
                                                {.kind = ResourceKind::array, .size = *size, .shape = shape_of(image)});
        const auto after = target_.store_state(launch, resource, StateMoment::after, image.after);
        ResourceUse use{.resource = resource.id, .route_offset = image.argument};
        use.before = use.after = after.value_or(missing_content(*size));
        ImageObject object{handle, resource.id, 0, {.kind = image.kind, .shape = resource.shape}};
        if (image.kind == ObjectKind::surface) {
            use.before = earlier_state(resource, launch);
            surface_states_[resource.id] = after.value_or(use.before);
        } else if (!dumped.folder.empty()) {
            object.description.sampler = sampler_of(dumped, image, handle, launch);
        }
        launch.resources.push_back(use);
        launch.objects.push_back(object);
    }

    static std::optional<std::uint64_t> size_of(const DumpedImage& image) {
        try {
            return picture_shape(image.shape.width, std::max(image.shape.height, 1U), image.shape.texel).byte_size();
        } catch (const Error&) {
            return std::nullopt;
        }
    }

    static ImageShape shape_of(const DumpedImage& image) {
        ImageShape shape = image.shape;
        shape.flags = image.kind == ObjectKind::surface ? ImageShape::surface_access : 0;
        return shape;
    }

    Content earlier_state(const Resource& surface, Launch& launch) {
        const auto last = surface_states_.find(surface.id);
        const bool is_known = last != surface_states_.end();
        const char* detail = is_known ? "d4r dumps a surface only afterwards, so its last dump stands in"
                                      : "d4r dumps a surface only afterwards, so zeros stand in";
        target_.add_flaw(
            launch, missing_state_flaw(surface.id, StateMoment::before, detail),
            "what surfaces held before the launch; --allow-flawed replays them from their last dump, or zeros");
        return is_known ? last->second : Content{zero_chunk_id, surface.size};
    }

    Sampler sampler_of(const DumpedLaunch& dumped, const DumpedImage& image, ObjectHandle handle, Launch& launch) {
        const auto lacks = [&](std::string_view what, const std::string& lack) {
            target_.add_flaw(launch, missing_input_flaw(text("{} of the texture at argument {}", what, image.argument)),
                             lack);
        };
        const std::optional<LoggedTexture> logged = log_.texture(handle, dumped.sequence, dumped.kernel);
        if (!logged) {
            lacks("the sampler",
                  "samplers, for which nearest and clamp stand in; give the run.log of D4R_CUDA_VERBOSE=1 with --log");
            return {.address_modes = {AddressMode::clamp, AddressMode::clamp, AddressMode::clamp}};
        }
        const std::string lack =
            "parts of textures that run.log does not have: address modes, borders, views or mip levels";
        const bool has_border = std::ranges::count(logged->sampler.address_modes, AddressMode::border) != 0;
        for (const auto& [is_missing, what] :
             {std::pair(!logged->is_whole, "the address modes and flags"), std::pair(has_border, "the border colour"),
              std::pair(logged->has_view, "the resource view"),
              std::pair(logged->resource_type == 1, "the mip levels")}) {
            if (is_missing) {
                lacks(what, lack);
            }
        }
        return logged->sampler;
    }

    void check(const DumpedLaunch& dumped, Launch& launch) {
        if (const std::uint32_t result = log_.failure(dumped.sequence, dumped.kernel); result != 0) {
            target_.add_flaw(launch, {FlawKind::incomplete, text("run.log says that it failed with error {}", result)},
                             "a run that ended without an error");
        }
        if (dumped.allocations.size() >= most_dumped_allocations) {
            target_.add_flaw(launch,
                             {FlawKind::incomplete, "d4r dumps no more than 64 allocations, and it may have more"},
                             "allocations beyond the 64th");
        }
        if (launch.resources.empty() && launch.flaws.empty()) {
            target_.add_flaw(launch, {FlawKind::incomplete, "the dump names no buffer or image of it"},
                             "any buffer or image");
        }
        try {
            archive::validate(launch, resources_);
        } catch (const Error& error) {
            target_.add_flaw(launch, {FlawKind::incomplete, error.what()}, "a sound manifest");
        }
    }

    const DumpedCapture& capture_;
    const ImportRequest& request_;
    ImportTarget& target_;
    RunLog log_;
    CodeFolder code_;
    std::uint64_t frame_starts_ = 0;
    std::map<std::uint64_t, ModuleId> modules_;  // by checksum
    std::map<std::string, Resource> declared_;
    std::map<ResourceId, Content> surface_states_;
    std::vector<Resource> resources_;  // of the launch under way
};

}  // namespace

Provenance import_launches(const DumpedCapture& capture, const ImportRequest& request, ImportTarget& target) {
    const auto starts_frame = [&request](const DumpedLaunch& launch) {
        return request.frame_start->matches(launch.kernel);
    };
    if (request.frame_start && (capture.counts_per_kernel || std::ranges::none_of(capture.launches, starts_frame))) {
        fail("--frame-start {}", capture.counts_per_kernel ? "cannot apply, since each kernel counts its own launches"
                                                           : "matches none of the dumped kernels");
    }
    target.note("the device and the driver; ZLUDA is assumed, so the CPU back end takes Ada's arithmetic (--numerics)");
    target.note(
        "the copies between launches, and which images share memory, so --chained carries drift through buffers only");
    if (capture.counts_per_kernel) {
        target.note("the order of launches, since each kernel counts its own: the Nth of each makes frame N");
    } else if (!request.frame_start) {
        target.note(
            text("frame boundaries, so each launch of {} starts one (--frame-start)", capture.launches.front().kernel));
    }
    LaunchImporter importer(capture, request, target);
    for (const DumpedLaunch& launch : capture.launches) {
        importer.add(launch);
    }
    return {.compute_capability = zluda_compute_capability, .driver_kind = DriverKind::zluda};
}

}  // namespace d4r::dumps

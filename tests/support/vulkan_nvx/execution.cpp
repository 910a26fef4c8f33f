// Runs one launch: buffers where they are, and images as copies in the executor's layout.
#include <algorithm>
#include <cstdio>

#include "formats/image_window.h"
#include "tests/support/vulkan_nvx/device.h"

namespace d4r::test::nvx {
namespace {

// Lavapipe keeps every image as rows in its memory, whatever the tiling, and tells where.
class ImageCopy {
public:
    ImageCopy(Device& device, VkImage handle) {
        const Image& image = device.images.at(handle);
        shape = vulkan::shape_of(image.info);
        const MutableByteView memory = device.memories.at(image.memory)->bytes.subspan(image.offset);
        step_ = image.info.format == VK_FORMAT_D32_SFLOAT_S8_UINT ? 8 : shape.texel.texel_bytes();
        for (const VkBufferImageCopy& region : vulkan::copy_regions(image.info, 0)) {
            const VkImageSubresource level{region.imageSubresource.aspectMask, region.imageSubresource.mipLevel};
            VkSubresourceLayout layout{};
            D4R_BELOW(device, vkGetImageSubresourceLayout)(device.handle, handle, &level, &layout);
            const LevelExtent extent = shape.extent(level.mipLevel);
            const VkDeviceSize slice_pitch = std::max(layout.depthPitch, layout.arrayPitch);
            for (std::uint32_t row = 0; row < extent.slices * extent.height; ++row) {
                const VkDeviceSize start = row / extent.height * slice_pitch + row % extent.height * layout.rowPitch;
                rows_.push_back(slice(memory, layout.offset + start, extent.width * step_));
            }
        }
        bytes.resize(shape.byte_size());
        for_each_run([](MutableByteView stored, std::byte* copied) { std::ranges::copy(stored, copied); });
        original_ = bytes;
    }

    void write_back() {
        if (bytes != original_) {
            for_each_run(
                [](MutableByteView stored, std::byte* copied) { std::copy_n(copied, stored.size(), stored.begin()); });
        }
    }

    ImageShape shape;
    Bytes bytes;

private:
    // visit(bytes in the image's memory, their place in the copy)
    template <typename Visit>
    void for_each_run(const Visit& visit) {
        const std::size_t texel_bytes = shape.texel.texel_bytes();
        std::byte* next = bytes.data();
        for (const MutableByteView row : rows_) {
            const bool is_dense = step_ == texel_bytes;
            for (std::size_t offset = 0; offset < row.size(); offset += is_dense ? row.size() : step_) {
                const MutableByteView run = is_dense ? row : row.subspan(offset, texel_bytes);
                visit(run, next);
                next += run.size();
            }
        }
    }

    std::size_t step_ = 0;  // from texel to texel; more than a texel where a stencil lies between
    std::vector<MutableByteView> rows_;
    Bytes original_;
};

class Execution {
public:
    Execution(Device& device, VkCuFunctionNVX function, ByteView arguments) {
        const std::lock_guard lock(device.mutex);
        if (!device.functions.contains(function) || !device.modules.contains(device.functions.at(function)->module)) {
            fail("its function or its module was destroyed before it ran");
        }
        function_ = device.functions.at(function);
        module_ = device.modules.at(function_->module);
        for (const auto& [handle, memory] : device.memories) {
            if (space_.range_at(address_of(memory->bytes.data())) == nullptr) {
                space_.map(address_of(memory->bytes.data()), memory->bytes);
                memories_.push_back(memory);
            }
        }
        for (const auto& [handle, module] : device.modules) {
            for (const LowPages& global : module->globals) {
                space_.map(address_of(global.bytes.data()), global.bytes);
            }
            modules_.push_back(module);
        }
        for (const auto& [narrow, handle] : device.handles) {
            const std::uint64_t value = module_->has_wide_handles ? widen_handle(narrow) : narrow;
            VkImage image = device.views.at(handle.view).info.image;
            const std::optional<ImageAccess> access = function_->provenance.access_to(ObjectHandle{value}, arguments);
            if (access && device.images.at(image).memory != nullptr) {
                ImageCopy& copy = images_.try_emplace(image, device, image).first->second;
                try {
                    bind(ObjectHandle{value}, handle.object, *access, copy);
                } catch (const Error& error) {
                    // The kernel may never use it.
                    unbound_ += text("; {:#x} is left out, because {}", value, error.what());
                }
            }
        }
    }

    void run(const LaunchShape& shape, ByteView arguments) {
        cpu::RunOptions options;
        options.patience = {};
        options.print = [](std::string_view printed) { std::fwrite(printed.data(), 1, printed.size(), stdout); };
        try {
            module_->program->run(function_->kernel.name, shape, arguments, space_, options);
        } catch (const Error& error) {
            fail("{}: {}{}", function_->kernel.name, error.what(), unbound_);
        }
        for (const Window& window : windows_) {
            if (window.stand_in.description().kind == ObjectKind::surface && window.texels != window.original) {
                window.stand_in.write_back(window.original, window.texels, window.image.bytes);
            }
        }
        for (auto& [handle, image] : images_) {
            image.write_back();
        }
    }

private:
    struct Window {
        StandIn stand_in;
        ImageCopy& image;
        Bytes texels;
        Bytes original;
    };

    void bind(ObjectHandle handle, const ImageObject& object, const ImageAccess& access, ImageCopy& image) {
        const MutableByteView whole = image.bytes;
        if (!window_of(object.description)) {
            space_.bind(handle, object.description, whole.subspan(object.offset));
            return;
        }
        const StandIn stand_in(object.description, image.shape, access);
        if (const std::optional<std::uint64_t> offset = stand_in.offset_in_array()) {
            space_.bind(handle, stand_in.description(), whole.subspan(*offset));
            return;
        }
        Window& window = windows_.emplace_back(Window{stand_in, image, Bytes(stand_in.description().byte_size())});
        stand_in.fill(whole, window.texels);
        window.original = window.texels;
        space_.bind(handle, stand_in.description(), window.texels);
    }

    std::shared_ptr<Function> function_;
    std::shared_ptr<LoadedModule> module_;
    // Held so that another thread may free what the kernel does not use.
    std::vector<std::shared_ptr<Memory>> memories_;
    std::vector<std::shared_ptr<LoadedModule>> modules_;
    std::map<VkImage, ImageCopy> images_;
    std::deque<Window> windows_;
    cpu::AddressSpace space_;
    std::string unbound_;
};

}  // namespace

void execute(Device& device, VkCuFunctionNVX function, const LaunchShape& shape, ByteView arguments) {
    try {
        Execution(device, function, arguments).run(shape, arguments);
    } catch (const Error& error) {
        stop(text("a launch failed: {}", error.what()));
    }
}

}  // namespace d4r::test::nvx

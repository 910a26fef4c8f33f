// Writes frames as they are, or tone-mapped for a display.
#include "examples/game/save.h"

#if __has_include(<png.h>)
#include <png.h>
#endif

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <vector>

#include "examples/frame.h"
#include "examples/numbers.h"

namespace example {
namespace {

// A filmic shoulder, then sRGB's transfer curve.
[[maybe_unused]] std::uint8_t to_display(float radiance) {
    const float mapped = 1 - std::exp(-1.3F * std::max(radiance, 0.0F));
    const float encoded = mapped < 0.0031308F ? 12.92F * mapped : 1.055F * std::pow(mapped, 1 / 2.4F) - 0.055F;
    return static_cast<std::uint8_t>(std::lround(255 * encoded));
}

void save_bytes(const std::string& path, const void* bytes, std::size_t size) {
    std::ofstream file(path, std::ios::binary);
    file.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size));
    file.close();
    if (!file) {
        throw std::runtime_error("cannot write " + path + ": " + std::strerror(errno));
    }
}

}  // namespace

void save_raw(const std::string& path, std::span<const Half> image) {
    save_bytes(path, image.data(), image.size() * sizeof(Half));
}

#if __has_include(<png.h>)
void save_png(const std::string& path, std::span<const Half> image, Size size) {
    std::vector<std::uint8_t> rgb(3 * pixel_count(size));
    for (std::size_t index = 0; index < rgb.size(); ++index) {
        rgb[index] = to_display(from_half(image[index / 3 * 4 + index % 3]));
    }
    png_image png = {};
    png.version = PNG_IMAGE_VERSION;
    png.width = size.width;
    png.height = size.height;
    png.format = PNG_FORMAT_RGB;
    png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(png);
    std::vector<std::uint8_t> encoded(length);
    if (png_image_write_to_memory(&png, encoded.data(), &length, 0, rgb.data(), 0, nullptr) == 0) {
        throw std::runtime_error("cannot encode " + path + ": " + png.message);
    }
    save_bytes(path, encoded.data(), length);
}
#else
void save_png(const std::string& path, std::span<const Half> /*image*/, Size /*size*/) {
    throw std::runtime_error("cannot write " + path + ": this build has no libpng; use --save-frames");
}
#endif

}  // namespace example

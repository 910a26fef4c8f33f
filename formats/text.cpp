// The one translation unit that holds fmt's implementation.
#define FMT_HEADER_ONLY
#include "formats/text.h"

#include <fmt/format.h>

#include <array>

namespace d4r {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural) {
    if (count == 1) {
        return text("1 {}", singular);
    }
    return plural.empty() ? text("{} {}s", count, singular) : text("{} {}", count, plural);
}

std::string byte_count_text(std::uint64_t bytes) {
    if (bytes < 1000) {
        return text("{} B", bytes);
    }
    constexpr std::array units{"kB", "MB", "GB", "TB"};
    double scaled = static_cast<double>(bytes) / 1000;
    std::size_t unit = 0;
    while (scaled >= 999.95 && unit + 1 < units.size()) {
        scaled /= 1000;
        ++unit;
    }
    return text("{:.1f} {}", scaled, units[unit]);
}

}  // namespace d4r

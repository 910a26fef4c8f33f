// Text formatting in fmt's syntax. Only text.cpp compiles fmt's implementation, which keeps other files quick to build.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace d4r {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments);

// text("launch {} ({})", 12, "encode")
template <typename... Arguments>
std::string text(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    return format_text(pattern, fmt::make_format_args(arguments...));
}

// "1 launch", "3 launches". The plural defaults to the singular with an "s".
std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural = {});

// "512 B", "1.4 MB": decimal units.
std::string byte_count_text(std::uint64_t bytes);

}  // namespace d4r

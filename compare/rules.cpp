// The names and sizes of element types.
#include "compare/rules.h"

#include <algorithm>
#include <array>

#include "formats/ids.h"

namespace d4r::compare {

const std::vector<std::string_view>& element_type_names() {
    static const std::vector<std::string_view> names = {"u8",  "i8",   "u16",  "i16", "u32",  "i32", "u64",
                                                        "i64", "e4m3", "e5m2", "f16", "bf16", "f32", "f64"};
    return names;
}

std::optional<ElementType> element_type_named(std::string_view name) {
    const std::vector<std::string_view>& names = element_type_names();
    const auto found = std::find(names.begin(), names.end(), name);
    return found == names.end() ? std::nullopt : std::optional(static_cast<ElementType>(found - names.begin()));
}

std::string_view name_of(ElementType type) {
    return element_type_names().at(raw(type));
}

std::uint32_t size_of(ElementType type) {
    constexpr std::array<std::uint32_t, raw(ElementType::f64) + 1> sizes = {1, 1, 2, 2, 4, 4, 8, 8, 1, 1, 2, 2, 4, 8};
    return sizes.at(raw(type));
}

}  // namespace d4r::compare

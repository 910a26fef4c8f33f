// The names and sizes of element types, and the names of PSNR definitions.
#include "compare/rules.h"

#include <algorithm>
#include <array>

#include "formats/ids.h"
#include "formats/text.h"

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

const std::vector<std::pair<std::string, PsnrDefinition>>& named_psnr_definitions() {
    static const std::vector<std::pair<std::string, PsnrDefinition>> definitions = {
        {"full-range", {}},
        {"rgb", {.is_colour_only = true}},
        {"clipped-rgb", {.clips = true, .is_colour_only = true}},
        {"reference-peak", {.peak = PsnrDefinition::Peak::reference}}};
    return definitions;
}

std::string name_of(const PsnrDefinition& definition) {
    for (const auto& [name, named] : named_psnr_definitions()) {
        if (named == definition) {
            return name;
        }
    }
    return "custom";
}

std::string description_of(const PsnrDefinition& definition) {
    using enum PsnrDefinition::Peak;
    const std::string peak = definition.peak == range       ? "the format's range as the peak (1 for floats)"
                             : definition.peak == reference ? "the reference's largest magnitude as the peak"
                                                            : text("a peak of {}", definition.given_peak);
    const std::string clipping =
        definition.clips ? text("floats clipped to [0, {}]", definition.peak == given ? definition.given_peak : 1)
                         : "unclipped";
    return text("{}, {}, with {}", definition.is_colour_only ? "without alpha" : "all channels", clipping, peak);
}

}  // namespace d4r::compare

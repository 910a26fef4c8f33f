// Reads the options that hold for some kernels only, and finds those that apply to a launch.
#include "compare/gates.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include "formats/words.h"

namespace d4r::compare {
namespace {

std::string_view without_spaces(std::string_view word) {
    word.remove_prefix(std::min(word.find_first_not_of(" \t\r\n"), word.size()));
    return word.substr(0, word.find_last_not_of(" \t\r\n") + 1);
}

// Keys are also taken in capitals, and with the underscores that they have in manifests and reports.
std::string plain_spelling(std::string_view word) {
    std::string plain = words::lower_case(without_spaces(word));
    std::replace(plain.begin(), plain.end(), '_', '-');
    return plain;
}

std::optional<std::uint64_t> whole_number_in(std::string_view word) {
    const bool is_hexadecimal = word.starts_with("0x");
    word.remove_prefix(is_hexadecimal ? 2 : 0);
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number, is_hexadecimal ? 16 : 10);
    return error == std::errc{} && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

std::optional<double> quantity_in(std::string_view word) {
    double number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    const bool is_whole_word = error == std::errc{} && end == word.data() + word.size();
    return is_whole_word && std::isfinite(number) && !std::signbit(number) ? std::optional(number) : std::nullopt;
}

struct OptionItem {
    std::string key;
    std::string value;
};

// Sets the option's text and kernel, and gives its items. A kernel's name may hold colons, but no item does.
std::vector<OptionItem> split_option(std::string_view name, std::string_view value, KernelOption& option) {
    option.given = text("{} {}", name, value);
    if (const std::size_t colon = value.rfind(':'); colon != std::string_view::npos) {
        option.kernel = {value.substr(0, colon), name};
        value.remove_prefix(colon + 1);
    }
    std::vector<OptionItem> items;
    while (!value.empty()) {
        const std::string_view item = value.substr(0, value.find(','));
        value.remove_prefix(std::min(item.size() + 1, value.size()));
        const std::size_t equals = std::min(item.find('='), item.size());
        const std::string key = plain_spelling(item.substr(0, equals));
        if (std::ranges::find(items, key, &OptionItem::key) != items.end()) {
            fail("{}: it has {} twice; give the option again for another", option.given, key);
        }
        if (!without_spaces(item).empty()) {
            items.push_back({key, plain_spelling(item.substr(std::min(equals + 1, item.size())))});
        }
    }
    return items;
}

std::optional<ByteRange> byte_range_in(std::string_view word) {
    const std::size_t dash = word.find('-');
    const std::optional<std::uint64_t> first = whole_number_in(word.substr(0, dash));
    if (first && dash == word.size() - 1) {
        return ByteRange{*first};
    }
    const std::optional<std::uint64_t> last =
        dash == std::string_view::npos ? first : whole_number_in(word.substr(dash + 1));
    if (!first || !last || *last < *first || *last == UINT64_MAX) {
        return std::nullopt;
    }
    return ByteRange{*first, *last - *first + 1};
}

std::optional<Rectangle> rectangle_in(std::string_view word) {
    Rectangle area;
    const char* next = word.data();
    const char* const end = word.data() + word.size();
    for (const auto& [mark, number] :
         {std::pair{'\0', &area.width}, {'x', &area.height}, {'+', &area.x}, {'+', &area.y}}) {
        if (mark != '\0' && (next == end || *next++ != mark)) {
            return std::nullopt;
        }
        const auto [stop, error] = std::from_chars(next, end, *number);
        if (error != std::errc{}) {
            return std::nullopt;
        }
        next = stop;
    }
    return next == end && area.width != 0 && area.height != 0 ? std::optional(area) : std::nullopt;
}

std::optional<std::uint32_t> channels_in(std::string_view word) {
    std::uint32_t channels = 0;
    for (const char letter : word) {
        const std::size_t channel = std::string_view("rgba").find(letter);
        if (channel == std::string_view::npos) {
            return std::nullopt;
        }
        channels |= 1U << channel;
    }
    return channels == 0 ? std::nullopt : std::optional(channels);
}

template <typename Value>
Value item_value(const std::optional<Value>& value, const GivenRule& rule, const OptionItem& item,
                 std::string_view expected) {
    if (!value) {
        fail("{}: expected {}={}", rule.given, item.key, expected);
    }
    return *value;
}

// The items that --ignore and --type share. Gives whether it was one.
bool take_place(const OptionItem& item, GivenRule& rule) {
    if (item.key == "argument") {
        rule.argument = item_value(whole_number_in(item.value), rule, item, "OFFSET");
    } else if (item.key == "resource") {
        rule.resource = ResourceId{item_value(whole_number_in(item.value), rule, item, "NUMBER")};
    } else if (item.key == "bytes") {
        rule.bytes = item_value(byte_range_in(item.value), rule, item, "FIRST-LAST or FIRST-, such as 0-15");
    } else {
        return false;
    }
    return true;
}

template <typename Item>
void add_once(std::vector<Item>& items, const Item& item) {
    if (std::ranges::find(items, item) == items.end()) {
        items.push_back(item);
    }
}

void add_given_rule(const GivenRule& given, const Resource& resource, ResourceRule& rule) {
    const bool is_image = resource.kind == ResourceKind::array;
    const ByteRange range = given.bytes.value_or(ByteRange{});
    if (given.type) {
        if (!is_image && range.offset < resource.size) {
            add_once(rule.types, {range, *given.type});
        }
    } else if (given.rectangle) {
        add_once(rule.ignored_rectangles, *given.rectangle);
    } else if (given.channels != 0) {
        rule.ignored_channels |= given.channels;
    } else if (!is_image || !given.bytes) {
        add_once(rule.ignored, range);
    }
}

}  // namespace

std::optional<Tolerance> Gates::limits_of(const std::string& kernel) const {
    const auto last = std::find_if(by_kernel.rbegin(), by_kernel.rend(),
                                   [&kernel](const KernelGate& gate) { return gate.kernel.matches(kernel); });
    return last == by_kernel.rend() ? std::nullopt : std::optional(last->tolerance);
}

void Gates::add_rules(const std::string& kernel, const Resource& resource, const ResourceUse& use,
                      ResourceRule& rule) const {
    rule.psnr = psnr;
    for (const GivenRule& given : rules) {
        const bool is_at_argument = use.route == Route::argument && given.argument == use.route_offset;
        if ((!given.argument || is_at_argument) && given.resource.value_or(resource.id) == resource.id &&
            given.kernel.matches(kernel)) {
            add_given_rule(given, resource, rule);
        }
    }
}

void Gates::require_kernels(const std::function<bool(const KernelPattern&)>& is_found) const {
    const auto require = [&is_found](const KernelOption& option) {
        if (!option.kernel.is_every_kernel() && !is_found(option.kernel)) {
            fail("{}: no kernel has such a name; d4r-archive info lists them", option.given);
        }
    };
    std::ranges::for_each(by_kernel, require);
    std::ranges::for_each(rules, require);
}

void set_limit(Tolerance& tolerance, std::string_view name, std::string_view value, std::string_view context) {
    const auto quantity = [&](double most, std::string_view expected) {
        const bool is_percentage = name == "max-differing-share" && value.ends_with('%');
        const std::optional<double> number = quantity_in(value.substr(0, value.size() - (is_percentage ? 1 : 0)));
        if (!number || *number / (is_percentage ? 100 : 1) > most) {
            fail("{}: expected {}", context, expected);
        }
        return *number / (is_percentage ? 100 : 1);
    };
    constexpr std::string_view any_number = "a number that is not negative";
    if (name == "min-psnr") {
        tolerance.min_psnr = quantity(INFINITY, any_number);
    } else if (name == "min-ssim") {
        tolerance.min_ssim = quantity(1, "an SSIM from 0 to 1");
    } else if (name == "max-error") {
        tolerance.max_error = quantity(INFINITY, any_number);
    } else if (name == "max-mean-error") {
        tolerance.max_mean_error = quantity(INFINITY, any_number);
    } else if (name == "max-differing-share") {
        tolerance.max_differing_share = quantity(1, "a share from 0 to 1, or from 0% to 100%");
    } else if (name != "max-ulps") {
        fail(
            "{}: {} is not a limit; expected min-psnr, min-ssim, max-ulps, max-error, max-mean-error, "
            "max-differing-share or exact",
            context, name);
    } else if (tolerance.max_ulps = whole_number_in(value); !tolerance.max_ulps) {
        fail("{}: expected a whole number of ulps", context);
    }
}

void set_peak(PsnrDefinition& definition, std::string_view value) {
    using enum PsnrDefinition::Peak;
    const std::string word = plain_spelling(value);
    definition.peak = word == "range" ? range : word == "reference" ? reference : given;
    definition.given_peak = quantity_in(word).value_or(0);
    constexpr double extreme = 1e38;
    if (definition.peak == given && (definition.given_peak < 1 / extreme || definition.given_peak > extreme)) {
        fail("--psnr-peak '{}': expected range, reference or a number above 0", value);
    }
}

KernelGate parse_gate(const std::string& value) {
    KernelGate gate;
    const std::vector<OptionItem> items = split_option("--gate", value, gate);
    if (items.empty() || value.find(':') == std::string::npos) {
        fail("{}: expected a kernel and its limits, such as encode:min-psnr=50,max-ulps=2 or encode:exact", gate.given);
    }
    for (const OptionItem& item : items) {
        if (item.key != "exact" || !item.value.empty()) {
            set_limit(gate.tolerance, item.key, item.value, gate.given);
        } else if (items.size() > 1) {
            fail("{}: exact goes with no other limit", gate.given);
        }
    }
    return gate;
}

GivenRule parse_ignore(const std::string& value) {
    GivenRule rule;
    const std::vector<OptionItem> items = split_option("--ignore", value, rule);
    for (const OptionItem& item : items) {
        if (item.key == "channels") {
            rule.channels = item_value(channels_in(item.value), rule, item, "LETTERS out of rgba");
        } else if (item.key == "rectangle") {
            rule.rectangle = item_value(rectangle_in(item.value), rule, item, "WIDTHxHEIGHT+X+Y, such as 64x16+0+8");
        } else if (!take_place(item, rule)) {
            fail("{}: expected channels=, rectangle=, bytes=, argument= or resource=, not {}", rule.given, item.key);
        }
    }
    if (items.empty()) {
        fail("{}: it names nothing to ignore; expected something like channels=a", rule.given);
    }
    if ((rule.channels != 0 ? 1 : 0) + (rule.rectangle ? 1 : 0) + (rule.bytes ? 1 : 0) > 1) {
        fail("{}: give channels, a rectangle and bytes in options of their own", rule.given);
    }
    return rule;
}

GivenRule parse_type(const std::string& value) {
    GivenRule rule;
    bool is_understood = true;
    for (const OptionItem& item : split_option("--type", value, rule)) {
        if (!rule.type && item.value.empty() && element_type_named(item.key)) {
            rule.type = element_type_named(item.key);
        } else if (!take_place(item, rule)) {
            is_understood = false;
        }
    }
    if (!rule.type || !is_understood) {
        fail(
            "{}: expected one of u8 to u64, i8 to i64, e4m3, e5m2, f16, bf16, f32 and f64, and then bytes=, argument= "
            "or resource= if it holds only there",
            rule.given);
    }
    if (rule.bytes && rule.bytes->offset % size_of(*rule.type) != 0) {
        fail("{}: {} values cannot start at byte {}", rule.given, name_of(*rule.type), rule.bytes->offset);
    }
    return rule;
}

}  // namespace d4r::compare

// Reads a slot layout's settings by name.
#include "formats/slot_layout.h"

#include <algorithm>
#include <bit>

#include "formats/error.h"
#include "formats/words.h"

namespace d4r {

std::uint64_t SlotLayout::slot_bytes(std::uint64_t words_per_thread) const {
    constexpr std::uint64_t smallest_slot = 8192;
    return size != 0 ? size : std::bit_ceil(std::max(smallest_slot, threads * words_per_thread * 4));
}

const std::vector<std::string_view>& slot_keys() {
    static const std::vector<std::string_view> keys = {"argument", "resource", "base",    "size", "row",
                                                       "plane",    "blocks",   "threads", "from"};
    return keys;
}

void set_slot_key(SlotLayout& slots, std::string_view key, std::string_view value) {
    constexpr std::uint64_t most_blocks = 1 << 20;
    constexpr std::uint64_t most_bytes = std::uint64_t{1} << 40;
    const std::pair<std::uint64_t*, std::uint64_t> numbers[] = {
        {&slots.argument, most_blocks}, {&slots.resource, UINT64_MAX}, {&slots.base, most_bytes},
        {&slots.size, UINT32_MAX},      {&slots.row, most_blocks},     {&slots.plane, most_blocks},
        {&slots.blocks, most_blocks},   {&slots.threads, 1024}};
    const auto index =
        static_cast<std::size_t>(std::ranges::find(slot_keys(), words::lower_case(key)) - slot_keys().begin());
    if (index == slot_keys().size()) {
        fail("{} is none of argument, resource, base, size, row, plane, blocks, threads and from", key);
    }
    if (index == std::size(numbers)) {
        const std::string keyword = words::lower_case(value);
        slots.from = keyword == "replay" || keyword == "recording" ? keyword : std::string(value);
        return;
    }
    *numbers[index].first = words::whole_number(value, numbers[index].second);
    if (slots.blocks == 0 || slots.threads == 0) {
        fail("{} must be at least 1", key);
    }
}

SlotLayout parse_slots(std::string_view settings) {
    SlotLayout slots;
    for (const std::string& setting : words::split_list(settings, ",")) {
        const std::size_t equals = setting.find('=');
        if (equals != std::string::npos) {
            set_slot_key(slots, words::trimmed(setting.substr(0, equals)), words::trimmed(setting.substr(equals + 1)));
        } else if (words::lower_case(setting) != "default") {
            fail(R"(expected "default", or settings such as "base=1024,row=81", not "{}")", setting);
        }
    }
    return slots;
}

}  // namespace d4r

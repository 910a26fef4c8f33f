// Tells an index from a part of a name.
#include "replay/gpu/device_choice.h"

#include "formats/words.h"

namespace d4r::replay::gpu {

bool fits_device_wish(std::string_view wish, std::size_t index, std::string_view name) {
    // A longer number, such as 7900, is a part of a name.
    if (!wish.empty() && wish.size() <= 2 && wish.find_first_not_of("0123456789") == std::string_view::npos) {
        return words::whole_number(wish, 99) == index;
    }
    return words::lower_case(name).find(words::lower_case(wish)) != std::string::npos;
}

}  // namespace d4r::replay::gpu

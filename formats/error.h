// The exception for everything that a user can cause and mend: bad input, a missing device, an unsupported kernel.
#pragma once

#include <stdexcept>

#include "formats/text.h"

namespace d4r {

// The message names the thing and, where there is one, the way out. Callers add their own context in front of it.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    throw Error(text(pattern, arguments...));
}

}  // namespace d4r

// Reads the list of features that a shader may ask of its device.
#include <algorithm>

#include "formats/error.h"
#include "formats/words.h"
#include "replay/translate/translate.h"

namespace d4r::translate {

Target target_named(std::string_view list) {
    Target target{.has_warp_subgroups = false};
    while (!list.empty()) {
        const std::string name = words::lower_case(list.substr(0, list.find_first_of(", ")));
        list.remove_prefix(std::min(name.size() + 1, list.size()));
        if (name == "matrices" || name == "mma-matrices") {
            target.matrices = name == "matrices" ? Matrices::staged : Matrices::as_fragments;
            target.has_warp_subgroups = true;
        } else if (name == "subgroups") {
            target.has_warp_subgroups = true;
        } else if (name == "reconvergence") {
            target.reconverges = true;
        } else if (name == "shared-views") {
            target.has_shared_views = true;
        } else if (name == "float8") {
            target.has_float8 = true;
        } else if (name != "none" && !name.empty()) {
            fail(
                "--features {}: expected none, or some of subgroups, reconvergence, shared-views, float8, matrices, "
                "mma-matrices",
                name);
        }
    }
    return target;
}

void Choices::apply_to(Request& request) const {
    request.relaxed = relaxed;
    request.target = target.value_or(target_named(relaxed.matrices ? "matrices" : "none"));
    request.numerics = numerics.value_or(request.numerics);
}

}  // namespace d4r::translate

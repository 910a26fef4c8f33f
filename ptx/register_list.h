// Registers as people name them: one by one, by range, or by what they are to a place.
#pragma once

#include <map>

#include "ptx/analysis/liveness.h"
#include "ptx/places.h"

namespace d4r::ptx {

// The function must outlive it.
class RegisterFinder {
public:
    explicit RegisterFinder(const Function& function);

    // "%r1" (or "r1"), "%f1-%f8" (or "%f1-8", "%f1..%f8"), "live", or the place's instruction's "results" or
    // "operands". Throws Error for a name that the function does not use.
    std::vector<RegisterIndex> find(const std::string& word, Place place);

    // The word for what is most likely meant where no register is named.
    std::string suitable_word(Place place) const;

private:
    std::vector<RegisterIndex> named_by(Place place, bool written) const;
    std::vector<RegisterIndex> live_at(Place place);
    std::vector<RegisterIndex> in_range(const std::string& first, const std::string& last, Place place) const;
    std::optional<RegisterIndex> find_register(const std::string& name, Place place) const;
    RegisterIndex one_named(const std::string& name, Place place) const;

    const Function& function_;
    std::multimap<std::string_view, RegisterIndex> by_name_;
    std::optional<ControlFlow> flow_;
    Liveness liveness_;
};

}  // namespace d4r::ptx

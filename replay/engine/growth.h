// Bounds what a small document stands for, once what it shares is copied and its patterns are compiled.
#pragma once

#include "replay/engine/document.h"

namespace d4r::replay::engine {

// Both throw Error, naming `place`, when the document has grown by more than any real one does.
class Growth {
public:
    // Before a value and all within it are read for the first time.
    void count_patterns(const Node& place) { add(place, place, false); }
    // Before `place` takes its own copy of `shared`.
    void count_copy(const Node& shared, const Node& place);

private:
    void add(const Node& node, const Node& place, bool is_copy, bool is_pattern = false);

    std::uint64_t bytes_ = 0;
};

}  // namespace d4r::replay::engine

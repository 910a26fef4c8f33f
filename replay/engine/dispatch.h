// Turns one of an entry's dispatches into what a back end runs: its shape, arguments, sites and bindings.
#pragma once

#include "replay/engine/scope.h"

namespace d4r::replay::engine {

// All but the module and the kernel's name. The scope has entered `spec`. Throws Error.
Dispatch plan_dispatch(const DispatchSpec& spec, RunScope& scope, const std::string& backend,
                       std::vector<std::string>& warnings);

// The allocation that the RR convention binds as the arena: the largest that a pointer other than the weights' reaches.
const Resource* arena_of(const RecordedLaunch& recorded, const Offsets& addresses,
                         std::optional<std::uint32_t> weights_argument);

// The arguments as the RR convention has them: offsets into the arena, 0 for other pointers, 1 for bound handles.
Bytes normalized_arguments(const RecordedLaunch& recorded, const ArgumentSites& sites,
                           std::optional<std::uint32_t> weights_argument);

}  // namespace d4r::replay::engine

// Reads the keys that describe one dispatch.
#pragma once

#include "replay/engine/manifest.h"

namespace d4r::replay::engine {

// Reads what is there, and asks for nothing that is not, so that it can check a preset too.
DispatchSpec read_dispatch_keys(const Node& node);

// For a node that has all that it inherits. Adds the sidecar that it reads to the manifest's files.
DispatchSpec read_dispatch(Node node, const Entry& entry, Manifest& manifest);

}  // namespace d4r::replay::engine

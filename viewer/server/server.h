// Serves a Browser over HTTP, to this machine alone.
#pragma once

#include <functional>

#include "viewer/browser.h"

namespace d4r::viewer {

// Listens on 127.0.0.1, on any free port for 0, and calls `ready` with the port. It returns only by throwing Error.
void serve(const Browser& browser, unsigned port, const std::function<void(unsigned)>& ready);

}  // namespace d4r::viewer

// What the engine's compilers need for the probes of d4r/probe.h and d4r/probe.glsl.
#pragma once

#include "replay/native.h"

namespace d4r::replay::engine {

inline constexpr std::uint32_t probe_binding = 63;

// As the headers number a stage.
std::uint32_t stage_number(std::string_view name);

// Puts the headers on the include path.
void add_probe_headers(CompileRequest& request);

// The request with the probes compiled in, or nothing if its sources have none.
std::optional<CompileRequest> with_probes(CompileRequest request, bool is_shader, std::uint64_t log_bytes);

}  // namespace d4r::replay::engine

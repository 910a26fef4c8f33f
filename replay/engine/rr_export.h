// The part of a model directory that d4r's own runtime reads: rr.txt, and a sidecar for each of its stages.
#pragma once

#include <map>

#include "replay/engine/model_stages.h"

namespace d4r::replay::engine {

// The extra bindings of a shader that rr.txt and a sidecar can describe: pointers, then globals.
struct RrExtras {
    Offsets buffers;
    Node globals = Node::array();
};

// Nothing unless the entry is a lone shader of the rr convention.
std::optional<RrExtras> rr_extras(const Entry& entry);

class RrExport {
public:
    explicit RrExport(std::uint64_t preset) : preset_(preset) {}

    // `spec` is null for a stage without a shader, and `weights_file` is "-" for one without weights.
    void add_stage(const ModelStage& stage, const ArgumentSites& sites, std::uint32_t weights_argument,
                   std::string weights_file, const DispatchSpec* spec, RrExtras extras);

    // Their contents by name, rr.txt among them.
    std::map<std::string, std::string> files() const;
    // A sentence on what a game needs beside those.
    std::string what_is_missing() const;

private:
    std::uint64_t preset_;
    std::map<std::string, std::string, std::less<>> lines_;  // of rr.txt, by stage
    std::map<std::string, std::string> files_;
};

}  // namespace d4r::replay::engine

// A translated kernel as files of an engine: for `d4r-ptx translate` and for a model directory.
#pragma once

#include "replay/engine/document.h"
#include "replay/engine/recorded.h"
#include "replay/translate/translate.h"

namespace d4r::replay::engine {

struct TranslatedEntry {
    Node keys;                           // of a manifest's entry, all but what it matches
    std::map<std::string, Bytes> files;  // STEM.comp, STEM.spv, and what its buffers start with
    translate::Translation translation;
    std::uint32_t dynamic_shared_bytes = 0;  // that it has room for
};

// `is_recorded` says whether a replay will have the module's variable of that name; the others become buffers.
// Throws Error.
TranslatedEntry translated_entry(const ptx::Module& module, const translate::Request& request, const std::string& stem,
                                 const std::function<bool(const std::string&)>& is_recorded);

// For the shape, the images and the arithmetic of a recorded launch. Throws Error.
TranslatedEntry translated_entry(RecordedCode& code, const RecordedLaunch& recorded, const translate::Choices& choices,
                                 const std::string& stem);

}  // namespace d4r::replay::engine

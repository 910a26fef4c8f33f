// Tells the kinds of engine apart.
#include "replay/engine/loading.h"

#include "formats/archive/recognition.h"
#include "formats/text_files.h"
#include "replay/engine/rr_model.h"
#include "replay/hip/kernel_folder.h"

namespace d4r::replay::engine {

std::optional<Manifest> manifest_at(const std::filesystem::path& path) {
    std::error_code ignored;
    if (is_directory(path, ignored)) {
        for (const char* name : {"engine.json", "rr.txt"}) {
            if (is_regular_file(path / name, ignored)) {
                return manifest_at(path / name);
            }
        }
        if (!KernelFolder::is_one(path)) {
            fail("{} is no engine: it holds no engine.json, no rr.txt and no .hsaco files", path.string());
        }
        return std::nullopt;
    }
    if (file_type_of(path)) {
        fail(
            R"({} is a kernel, not an engine; name it in a manifest: {{"kernels": [{{"match": "NAME", "file": "{}"}}]}})",
            path.string(), path.filename().string());
    }
    if (is_archive(path)) {
        fail("{} is a recording, not an engine; --reference compares with one", path.string());
    }
    const std::string source = read_text_file(path);
    const std::size_t start = std::min(source.find_first_not_of(" \t\r\n"), source.size());
    const bool is_model = path.filename() == "rr.txt" || source.compare(start, 4, "D4RR") == 0;
    return is_model ? read_rr_model(path) : read_manifest(path);
}

}  // namespace d4r::replay::engine

// The replacements' code: read or compiled once, and handed out as modules.
#pragma once

#include <set>

#include "formats/module/outline.h"
#include "replay/engine/recorded.h"
#include "replay/substitution.h"

namespace d4r::replay::engine {

struct NativeCode {
    FileType type = FileType::ptx;
    CompileRequest request;
    Bytes image;
    std::string warnings;
    std::optional<ModuleOutline> outline;                                          // of PTX and cubins
    std::map<std::string, std::uint64_t, std::less<>> variables;                   // with their sizes
    std::map<std::vector<ResourceId>, std::shared_ptr<const ModuleCode>> modules;  // by the globals that they share

    // The dispatch's entry point, or else the recorded kernel's name, as the module spells it. Throws Error.
    std::string entry_point(const DispatchSpec& spec, const std::string& recorded_kernel) const;
    // The module globals that one of its variables is named like. Throws Error where their sizes differ.
    std::vector<Resource> shared_globals(std::span<const Resource> recorded) const;
};

class CodeStore {
public:
    CodeStore(RecordedCode& recorded, std::filesystem::path cache_folder)
        : recorded_(recorded), cache_folder_(std::move(cache_folder)) {}

    // `target` is the device's, for source that names none. A file that fails does so again without being compiled.
    NativeCode& code(const Entry& entry, const DispatchSpec& spec, const Launch& launch, const std::string& target);

    // The module in which these recorded globals are its own variables.
    std::shared_ptr<const ModuleCode> module(NativeCode& code, const std::vector<Resource>& globals);

    // As Engine::probed_code.
    ProbedCode probed(ModuleId module, std::uint64_t log_bytes);

    const std::set<std::filesystem::path>& files() const { return files_; }

private:
    NativeCode build(FileType type, const CompileRequest& request);

    RecordedCode& recorded_;
    std::filesystem::path cache_folder_;
    std::map<std::string, NativeCode> built_;
    std::map<std::string, std::string> failures_;
    std::map<ModuleId, const NativeCode*> by_module_;
    std::map<std::pair<const NativeCode*, std::uint64_t>, NativeCode> probed_;  // by the size of the log
    std::set<std::filesystem::path> files_;
    std::uint64_t next_module_ = first_engine_id;
};

}  // namespace d4r::replay::engine

// Looks up a kernel's required block in its PTX.
#include "replay/launch_as_run.h"

#include "ptx/parser.h"
#include "replay/gpu/module_ptx.h"

namespace d4r::replay {
namespace {

std::optional<Dimensions> block_required_by(const ArchiveReader& archive, const Launch& launch) {
    const Module record = archive.module(launch.module);
    ModuleCode code{.image = archive.read(record.image)};
    for (const LinkInput& input : record.link_inputs) {
        code.link_inputs.push_back({input.type, archive.read(input.image)});
    }
    for (const std::string& source : ptx_of(code, archive.provenance().compute_capability)) {
        if (source.find(".reqntid") == std::string::npos) {
            continue;
        }
        const ptx::Module module = ptx::parse_module(source);
        if (const ptx::Function* const kernel = module.find_kernel(launch.kernel)) {
            return kernel->required_block;
        }
    }
    return std::nullopt;
}

}  // namespace

Launch launch_as_run(const ArchiveReader& archive, const LaunchEntry& entry) {
    Launch launch = archive.launch(entry);
    if (launch.shape.block != Dimensions{}) {
        return launch;
    }
    try {
        launch.shape.block = block_required_by(archive, launch).value_or(Dimensions{});
    } catch (const Error&) {
        // Without readable PTX only NVIDIA's driver can run the kernel, and that knows its block.
        return launch;
    }
    return launch;
}

}  // namespace d4r::replay

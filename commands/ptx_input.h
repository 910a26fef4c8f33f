// What every subcommand of d4r-ptx reads: a file with PTX in it, and a choice of its kernels.
#pragma once

#include "commands/command_line.h"
#include "formats/inspect/ptx_sources.h"
#include "ptx/syntax.h"

namespace d4r {

struct InputModule {
    inspect::PtxSource source;
    ptx::Module module;
    std::vector<ptx::FunctionIndex> kernels;  // those that were chosen; never empty
};

class PtxInput {
public:
    // FILE, --kernel and --target.
    void declare(Command& command);

    const std::string& path() const { return path_; }
    // "nvngx.dll (byte 81920)", to stand before a message.
    std::string where(const inspect::PtxSource& source) const;

    // The modules that have a chosen kernel, each text once. A kernel whose whole name is the pattern is chosen alone.
    // Throws Error if there are none, or if one does not parse.
    std::vector<InputModule> load() const;
    bool is_archive() const { return is_archive_; }

private:
    std::string path_;
    std::string pattern_;
    unsigned compute_capability_ = 89;
    mutable bool is_archive_ = false;
};

// Throws Error, with the reason, if the file yielded no PTX.
void require_ptx(const std::string& path, const inspect::PtxSources& sources);

// One of d4r-ptx's subcommands, as its file declares it. `run` owns the variables that the options fill.
struct PtxSubcommand {
    Command command;
    std::function<int()> run;
};

PtxSubcommand declare_ptx_extract(Command parent);
PtxSubcommand declare_ptx_stats(Command parent);
PtxSubcommand declare_ptx_splice(Command parent);
PtxSubcommand declare_ptx_translate(Command parent);

}  // namespace d4r

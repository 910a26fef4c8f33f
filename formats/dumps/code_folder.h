// Finds kernels among the PTX files, cubins and fatbins of a folder.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "formats/launch.h"

namespace d4r::dumps {

struct FoundKernel {
    std::filesystem::path file;
    std::vector<Parameter> parameters;
    // The module's variables that the kernel names. A table is one that the PTX fills with more than a few values.
    std::set<std::string> variables;
    std::set<std::string> tables;
    std::uint64_t checksum = 0;  // of the file

    std::uint64_t argument_bytes() const;
};

class CodeFolder {
public:
    // Takes a folder, with those in it, or one file. Throws Error if it cannot be listed.
    void add(const std::filesystem::path& place, std::uint32_t compute_capability);

    // One for each different file that defines it.
    std::vector<FoundKernel> find(const std::string& kernel) const;
    // The files that could not be read, each with the reason.
    const std::vector<std::string>& problems() const { return problems_; }

private:
    void add_file(const std::filesystem::path& file, std::uint32_t compute_capability);

    struct Definition {
        FoundKernel kernel;
        // What the module's functions name. All of its kernels share this, and only one that is asked for gets a copy.
        std::shared_ptr<const FoundKernel> common;
    };

    std::map<std::string, std::vector<Definition>> kernels_;
    std::set<std::uint64_t> checksums_;
    std::vector<std::string> problems_;
};

}  // namespace d4r::dumps

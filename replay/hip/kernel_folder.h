// A folder of NAME.hsaco files, as d4r's D4R_ZLUDA_NATIVE_DIR names one. Needs neither HIP nor a GPU.
#pragma once

#include <map>

#include "replay/native.h"

namespace d4r::replay {

// The files lie in the folder itself, or in one subfolder for each target: gfx1101/NAME.hsaco. Where a d4r-kernels.txt
// lies beside them, a file stands only for the PTX whose hash it lists.
class KernelFolder {
public:
    static bool is_one(const std::filesystem::path& folder);

    // Throws Error for a d4r-kernels.txt that is wrong, with its line.
    explicit KernelFolder(const std::filesystem::path& folder);

    struct Choice {
        std::filesystem::path file;  // whose kernel has the same name, arguments and shape; empty if there is none
        std::string reason;          // why there is none
    };

    // `module_image` is the recorded module's. With no target, the file of any target will do.
    Choice choose(const std::string& kernel, ByteView module_image, const std::string& target = {}) const;

    // Every code object and hash list.
    std::vector<std::filesystem::path> files() const;

private:
    struct KernelSet {
        std::filesystem::path folder;
        std::map<std::string, std::filesystem::path> kernels;
        std::filesystem::path hash_list;
        std::optional<std::multimap<std::string, std::uint64_t>> hashes;
    };

    static KernelSet read_set(const std::filesystem::path& folder);
    static Choice choose_in(const KernelSet& set, const std::string& kernel, ByteView module_image);

    std::filesystem::path folder_;
    std::map<std::string, KernelSet> sets_;  // by target; the folder's own files are under ""
};

// FNV-1a-64 of the text without its trailing NULs, as d4r-kernels.txt has it.
std::uint64_t ptx_hash(std::string_view ptx);

}  // namespace d4r::replay

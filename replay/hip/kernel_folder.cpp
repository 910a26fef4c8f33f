// Lists a folder's code objects, and holds recorded PTX against its hash lists.
#include "replay/hip/kernel_folder.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "formats/module/image.h"
#include "formats/text_files.h"
#include "formats/words.h"

namespace d4r::replay {
namespace {

constexpr const char* hash_list_name = "d4r-kernels.txt";

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
    std::error_code ignored;
    return {std::filesystem::directory_iterator(folder, ignored), std::filesystem::directory_iterator()};
}

bool is_code_object_name(const std::filesystem::path& path) {
    return words::lower_case(path.extension().string()) == ".hsaco";
}

// The folder itself, under "", and its subfolders for targets, where they hold code objects.
std::map<std::string, std::filesystem::path> sets_in(const std::filesystem::path& folder) {
    std::map<std::string, std::filesystem::path> sets;
    for (const std::filesystem::path& entry : entries_of(folder)) {
        if (is_code_object_name(entry)) {
            sets[""] = folder;
        } else if (entry.filename().string().starts_with("gfx")) {
            if (const auto files = entries_of(entry); std::any_of(files.begin(), files.end(), is_code_object_name)) {
                sets[entry.filename()] = entry;
            }
        }
    }
    return sets;
}

std::multimap<std::string, std::uint64_t> read_hash_list(const std::filesystem::path& path) {
    std::multimap<std::string, std::uint64_t> hashes;
    std::istringstream lines(read_text_file(path));
    std::size_t number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
        std::istringstream words(line.substr(0, line.find('#')));
        std::string kernel;
        std::string digits;
        if (!(words >> kernel)) {
            continue;
        }
        words >> digits;
        std::uint64_t hash = 0;
        const char* end = digits.data() + digits.size();
        if (digits.size() != 16 || std::from_chars(digits.data(), end, hash, 16).ptr != end) {
            fail("{}:{}: expected a kernel's name and a hash of 16 hexadecimal digits", path.string(), number);
        }
        hashes.emplace(kernel, hash);
    }
    return hashes;
}

std::vector<std::uint64_t> ptx_hashes_of(ByteView image) {
    std::vector<std::uint64_t> hashes;
    if (image_kind(image) == ImageKind::ptx) {
        hashes.push_back(ptx_hash(characters_of(image)));
    } else if (image_kind(image) == ImageKind::fatbin) {
        for (const FatbinEntry& entry : fatbin_entries(image)) {
            if (entry.kind == FatbinEntry::Kind::ptx) {
                hashes.push_back(ptx_hash(characters_of(expand(entry))));
            }
        }
    }
    return hashes;
}

}  // namespace

std::uint64_t ptx_hash(std::string_view ptx) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char character : ptx.substr(0, ptx.find_last_not_of('\0') + 1)) {
        hash = (hash ^ static_cast<unsigned char>(character)) * 0x100000001b3;
    }
    return hash;
}

bool KernelFolder::is_one(const std::filesystem::path& folder) {
    return !sets_in(folder).empty();
}

KernelFolder::KernelFolder(const std::filesystem::path& folder) : folder_(folder) {
    for (const auto& [target, path] : sets_in(folder)) {
        sets_[target] = read_set(path);
    }
}

KernelFolder::KernelSet KernelFolder::read_set(const std::filesystem::path& folder) {
    KernelSet set{folder};
    for (const std::filesystem::path& entry : entries_of(folder)) {
        if (is_code_object_name(entry)) {
            set.kernels[entry.stem()] = entry;
        } else if (words::lower_case(entry.filename().string()) == hash_list_name) {
            set.hash_list = entry;
            set.hashes = read_hash_list(entry);
        }
    }
    return set;
}

KernelFolder::Choice KernelFolder::choose_in(const KernelSet& set, const std::string& kernel, ByteView module_image) {
    if (!set.kernels.contains(kernel)) {
        return {.reason = text("{} has no {}.hsaco", set.folder.string(), kernel)};
    }
    Choice chosen{.file = set.kernels.at(kernel)};
    if (!set.hashes) {
        return chosen;
    }
    const std::vector<std::uint64_t> recorded = ptx_hashes_of(module_image);
    const auto [first, last] = set.hashes->equal_range(kernel);
    for (auto listed = first; listed != last; ++listed) {
        if (std::find(recorded.begin(), recorded.end(), listed->second) != recorded.end()) {
            return chosen;
        }
    }
    const std::string list = set.hash_list;
    if (recorded.empty()) {
        return {.reason = text("{} lists kernels by their PTX, and the recorded module has none", list)};
    }
    return {.reason =
                text("{} does not list the recorded PTX; if {}.hsaco was written for it, add the line \"{} {:016x}\"",
                     list, kernel, kernel, recorded.front())};
}

KernelFolder::Choice KernelFolder::choose(const std::string& kernel, ByteView module_image,
                                          const std::string& target) const {
    Choice choice{.reason = text("{} has no code objects for {}", folder_.string(), target)};
    if (!target.empty()) {
        const auto set = sets_.find(sets_.contains(target) ? target : "");
        return set == sets_.end() ? choice : choose_in(set->second, kernel, module_image);
    }
    choice.reason = text("{} has no {}.hsaco", folder_.string(), kernel);
    for (const auto& [name, set] : sets_) {
        if (choice.file.empty() && set.kernels.contains(kernel)) {
            choice = choose_in(set, kernel, module_image);
        }
    }
    return choice;
}

std::vector<std::filesystem::path> KernelFolder::files() const {
    std::vector<std::filesystem::path> files;
    for (const auto& [target, set] : sets_) {
        for (const auto& [kernel, file] : set.kernels) {
            files.push_back(file);
        }
        if (set.hashes) {
            files.push_back(set.hash_list);
        }
    }
    return files;
}

}  // namespace d4r::replay

// Compares files by their identity, and replaces them by renaming.
#include "formats/overwriting.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>
#include <vector>

#include "formats/error.h"
#include "formats/interruption.h"

namespace d4r {
namespace {

namespace fs = std::filesystem;

struct ProtectedInputs {
    std::mutex mutex;
    std::vector<NamedInput> inputs;
};

// Never destroyed, since a captured program's exit handlers may still write.
ProtectedInputs& protected_inputs() {
    static auto* const inputs = new ProtectedInputs;
    return *inputs;
}

// Where its links lead, as far as they can be followed. Nothing if one is a descriptor's, which only looks like a path.
std::optional<fs::path> end_of_links(fs::path path) {
    constexpr int most_links = 40;  // as in Linux
    std::error_code problem;
    for (int count = 0; count < most_links && is_symlink(path, problem); ++count) {
        const fs::path folder = canonical(absolute(path, problem).parent_path(), problem);
        if (folder.string().starts_with("/proc/")) {
            return std::nullopt;
        }
        path = folder / read_symlink(path, problem);
    }
    return path;
}

// Two outputs may be one file before either exists. Any number of them may go to one device.
bool is_same_file(const fs::path& one, const fs::path& other) {
    std::error_code problem;
    if (one.empty() || other.empty() || is_character_file(one, problem)) {
        return false;
    }
    if (exists(one, problem) || exists(other, problem)) {
        return equivalent(one, other, problem);
    }
    const auto place_of = [&problem](const fs::path& path) {
        const fs::path end = absolute(end_of_links(path).value_or(path), problem);
        const fs::path resolved = weakly_canonical(end, problem);
        return problem ? end : resolved;
    };
    return place_of(one) == place_of(other);
}

}  // namespace

void refuse_to_overwrite(std::span<const NamedInput> inputs, std::string_view option, const fs::path& output) {
    for (const NamedInput& input : inputs) {
        if (is_same_file(output, input.path)) {
            fail("{}{}{} would overwrite {}; name another {}", option, option.empty() ? "" : " ", output.string(),
                 input.noun, option.empty() ? "place to write" : "file");
        }
    }
}

void protect_input(const fs::path& path, std::string noun) {
    ProtectedInputs& known = protected_inputs();
    const std::lock_guard lock(known.mutex);
    if (std::error_code ignored; exists(path, ignored)) {
        known.inputs.push_back({path, std::move(noun)});
    }
}

void refuse_to_overwrite(std::string_view option, const fs::path& output) {
    ProtectedInputs& known = protected_inputs();
    const std::lock_guard lock(known.mutex);
    refuse_to_overwrite(known.inputs, option, output);
}

std::optional<fs::path> replaceable_file(const fs::path& path) {
    std::optional<fs::path> end = end_of_links(path);
    std::error_code ignored;
    const fs::file_status found = end ? symlink_status(*end, ignored) : fs::file_status();
    return exists(found) && !is_regular_file(found) ? std::nullopt : end;
}

PendingFile::PendingFile(const fs::path& path) {
    refuse_to_overwrite("", path);
    const std::optional<fs::path> file = replaceable_file(path);
    if (!file) {
        fail("cannot write {}: not a regular file", path.string());
    }
    final_path_ = *file;
    // Said here, since whoever opens the partial file knows only its name.
    if (access((final_path_.parent_path() / ".").c_str(), W_OK) != 0) {
        fail("cannot write {}: {}", path.string(), std::strerror(errno));
    }
    // A name may be as long as the file system allows.
    constexpr std::size_t longest_stem = 200;
    partial_path_ = final_path_.parent_path() /
                    text("{}.{}.partial", final_path_.filename().string().substr(0, longest_stem), getpid());
    unlink(partial_path_.c_str());
    remove_on_interruption(this, partial_path_);
}

PendingFile::~PendingFile() {
    unlink(partial_path_.c_str());
    forget_on_interruption(this);
}

void PendingFile::keep() {
    std::error_code problem;
    if (const fs::file_status replaced = status(final_path_, problem); exists(replaced)) {
        permissions(partial_path_, replaced.permissions() & fs::perms::all, problem);
    }
    rename(partial_path_, final_path_, problem);
    if (problem) {
        fail("cannot write {}: {}", final_path_.string(), problem.message());
    }
}

}  // namespace d4r

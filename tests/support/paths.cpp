// Paths for tests, derived from the place of the test program: BUILD/tests/bin.
#include "tests/support/paths.h"

#include <cstdlib>

#include "formats/error.h"

namespace d4r::test {

std::filesystem::path build_path(const std::string& relative) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path().parent_path() / relative;
}

std::filesystem::path source_path(const std::string& relative) {
    return std::filesystem::canonical(build_path("tests/source")) / relative;
}

ScratchFolder::ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "d4r-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
        fail("cannot create {}", pattern);
    }
    path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace d4r::test

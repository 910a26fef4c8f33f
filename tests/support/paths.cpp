// Paths for tests, derived from the place of the test program: BUILD/tests/bin.
#include "tests/support/paths.h"

namespace d4r::test {

std::filesystem::path build_path(const std::string& relative) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path().parent_path() / relative;
}

std::filesystem::path source_path(const std::string& relative) {
    return std::filesystem::canonical(build_path("tests/source")) / relative;
}

}  // namespace d4r::test

// Looks at a file's name and its first bytes.
#include "formats/archive/recognition.h"

#include <fstream>

#include "formats/archive/container.h"
#include "formats/words.h"

namespace d4r {

bool is_archive(const std::filesystem::path& path) {
    if (std::error_code ignored; !is_regular_file(path, ignored)) {
        return false;
    }
    // The rest of the signature is there to be spoilt by a transfer as text.
    std::string start(4, '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
    return characters_of(archive::file_header()).starts_with(start) ||
           words::lower_case(path.extension().string()) == ".d4r";
}

}  // namespace d4r

// The file under an archive writer, which lives in a process whose descriptors belong to someone else.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "formats/bytes.h"

namespace d4r::archive {

// A captured program may close descriptors that it did not open, or its standard streams, and then reuse the numbers.
// Neither side's bytes may land in the other's file. Not thread-safe. Errors do not name the path.
class OutputFile {
public:
    // Creates or empties the file. Throws Error.
    explicit OutputFile(const std::filesystem::path& path);
    ~OutputFile();
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    // Writes some of the bytes of the two parts, which must not both be empty, and says how many. Throws Error.
    std::size_t append(ByteView first, ByteView second);

private:
    void open_file(int flags);
    bool holds_descriptor() const;
    void check_untouched() const;

    std::filesystem::path path_;
    int descriptor_ = -1;
    dev_t device_ = 0;
    ino_t inode_ = 0;
    off_t size_ = 0;
};

}  // namespace d4r::archive

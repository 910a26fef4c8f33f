// Moves an archive's contents to and from plain files, a chunk at a time and on all processors.
#pragma once

#include "formats/archive/reader.h"
#include "formats/archive/writer.h"
#include "formats/overwriting.h"
#include "formats/parallel.h"

namespace d4r {

// Never follows a link. Appears only when it is kept, so that a failure leaves what was there before.
class SparseFile {
public:
    explicit SparseFile(std::filesystem::path path);
    ~SparseFile();
    SparseFile(const SparseFile&) = delete;
    SparseFile& operator=(const SparseFile&) = delete;

    // Any thread may write.
    void write(std::uint64_t offset, ByteView bytes) const;
    void keep(std::uint64_t size);

private:
    void check(bool succeeded) const;

    std::filesystem::path path_;
    PendingFile pending_;
    int descriptor_;
};

// Makes the folder and those above it. Throws Error.
std::filesystem::path made_folder(const std::filesystem::path& folder);

struct FileTotals {
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
};

// Writes files and counts them.
class FileWriter {
public:
    // Turns one chunk into the bytes that stand for it, `widening` times as many. Zeros must stay zeros.
    struct Conversion {
        std::uint32_t widening = 1;
        std::function<Bytes(ByteView)> apply;
    };

    void write(const std::filesystem::path& path, ByteView bytes);
    // Leaves holes for zeros.
    void write(const std::filesystem::path& path, const ArchiveReader& archive, const Content& content,
               ByteView header = {}, const Conversion* conversion = nullptr);

    FileTotals totals() const { return totals_; }

private:
    void keep(SparseFile& file, std::uint64_t size);

    WorkerPool workers_;
    FileTotals totals_;
};

// The file could not be read, or has another size than it should. A failure to write the archive is a plain Error.
class UnfitFile : public Error {
public:
    using Error::Error;
};

// Throws UnfitFile, whose message has the file's name but not its folder.
Content store_file(ArchiveWriter& writer, const std::filesystem::path& path, std::uint64_t size,
                   std::uint32_t element_bytes, WorkerPool& workers);

}  // namespace d4r

// The payloads of the records that hold tagged fields.
#pragma once

#include "formats/archive/container.h"
#include "formats/launch.h"

namespace d4r::archive {

struct Release {
    ResourceId resource{};
};

struct StoredDump {
    std::uint64_t launch = 0;
    Content content;  // an encoded StageDump
};

struct Gap {
    std::string reason;
};

// Where the index pages of each record type lie.
struct Directory {
    struct Page {
        std::uint64_t offset = 0;
        std::uint64_t first_major = 0;  // of its first entry's key
    };
    struct Table {
        RecordType type{};
        bool required = false;  // whether any of its records is
        std::uint64_t entries = 0;
        std::vector<Page> pages;
    };

    std::vector<Table> tables;
};

// For Provenance, Module, Resource, Transfer, Launch, PresentedImage and the four above.
template <typename Record>
Bytes encode_record(const Record& record);
// Throws Error for a malformed payload. What the record refers to is not looked at.
template <typename Record>
Record decode_record(ByteView payload);

}  // namespace d4r::archive

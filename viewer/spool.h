// Keeps the pieces that a report may show until it is written. They are made in a replay's forked process.
#pragma once

#include "viewer/patches.h"

namespace d4r::viewer {

// What a piece shows. Those of one resource and one kind come from small to large, and a report takes one of them.
enum class PieceKind : std::uint32_t {
    overview,
    window,
    values,
    absence,  // not deflated: the text that says why there is nothing
};

struct Piece {
    std::uint64_t archive = 0;  // a checksum of its path
    std::uint64_t launch = 0;
    ResourceId resource{};
    PieceKind kind = PieceKind::absence;
    Patch patch;
    std::uint64_t size = 0;
    std::uint64_t position = 0;
};

// How many resources of one sort have pieces, and the bytes of their smallest ones.
struct Tally {
    std::uint64_t resources = 0;
    std::uint64_t least_bytes = 0;
};

// A file with no name, which a forked process shares. A piece that was being added when its process died is not there.
class Spool {
public:
    static constexpr std::size_t sorts = 4;

    // Throws Error.
    Spool();
    ~Spool();
    Spool(const Spool&) = delete;
    Spool& operator=(const Spool&) = delete;

    Tally& tally(std::size_t sort) { return shared_->tallies.at(sort); }
    // Throws Error, as for a full disk.
    void add(Piece piece, ByteView bytes);

    std::vector<Piece> pieces() const;
    Bytes read(const Piece& piece) const;
    void clear();

private:
    struct Shared {
        std::uint64_t end = 0;
        std::array<Tally, sorts> tallies;
    };

    void read_at(std::uint64_t position, MutableByteView bytes) const;

    int descriptor_ = -1;
    Shared* shared_ = nullptr;
};

}  // namespace d4r::viewer

// Compares a resource under its rule: by its element types, and without what is ignored.
#pragma once

#include "compare/difference.h"
#include "formats/launch.h"

namespace d4r::compare {

// One part of a resource, as each side found it and left it. All four have one size, but where what
// they found is not known, both befores are empty, and all that counts is taken as written.
struct Sides {
    ByteView reference_before;
    ByteView expected;
    ByteView before;
    ByteView actual;
};

// Parts start and end at multiples of 16 bytes, or at the resource's end. Any thread may call any function.
class Comparer {
public:
    // Throws Error for a rule that does not suit the resource.
    Comparer(const Resource& resource, const ResourceRule& rule);

    // With `inherits`, a value in a buffer that neither side changed does not count, even if it differs: that is the
    // doing of an earlier launch.
    Difference compare(std::uint64_t offset, const Sides& sides, bool inherits = false) const;

    // For each byte of a part, the bits that are ignored. Empty if there are none in the whole resource.
    Bytes ignored_bits(std::uint64_t offset, std::size_t size) const;

    // Those of the rule, cut off at the image's edges.
    const std::vector<Rectangle>& ignored_rectangles() const { return rectangles_; }

private:
    struct Piece {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        std::size_t type = 0;  // in types_
    };

    void add_piece(Piece piece);
    // Calls visit(type's index, position in the part, size).
    template <typename Visit>
    void for_each_piece(std::uint64_t offset, std::size_t size, const Visit& visit) const;
    void ignore_rectangles(std::uint64_t offset, Bytes& bits) const;
    Difference measure(std::uint64_t offset, ByteView before, ByteView expected, ByteView actual) const;
    void ignore_inherited(std::uint64_t offset, const Sides& sides, Bytes& left_out) const;

    std::optional<ImageShape> shape_;
    PsnrDefinition definition_;
    std::vector<Rectangle> rectangles_;
    std::uint64_t ignored_texels_ = 0;
    std::uint32_t ignored_channels_ = 0;
    std::vector<ByteRange> ignored_;
    std::vector<TypedRange> types_;
    std::vector<Piece> pieces_;  // apart from each other, and of whole values
    bool ignores_any_ = false;
};

// "channel a of resource 7", "bytes 0 to 15 of resource 3": one for each thing that the rule leaves out.
std::vector<std::string> ignored_parts(const Resource& resource, const ResourceRule& rule);

}  // namespace d4r::compare

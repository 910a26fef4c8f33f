// Chooses among the pieces of each resource, so that all together fit a report's size.
#pragma once

#include "viewer/spool.h"

namespace d4r::viewer {

struct Excerpt {
    std::string key;    // by which the page asks for it: "run/row/resource"
    double weight = 1;  // its share of the size, beside the others'
    bool differs = true;
    std::vector<Piece> pieces;  // as they were spooled

    // Set by choose_pieces().
    std::optional<Piece> main;  // an overview, a buffer's values or an absence
    std::optional<Piece> window;
};

// Gives each excerpt its smallest piece, in their order and while there is room. What is left goes to larger pieces,
// in proportion to the weights.
void choose_pieces(std::span<Excerpt> excerpts, std::uint64_t room);

// The chosen pieces and their directory, as elements of the page.
std::string excerpt_items(std::span<const Excerpt> excerpts, const Spool& spool);

// A sentence for each kind of thing that was reduced or left out.
std::vector<std::string> omissions_of(std::span<const Excerpt> excerpts);

}  // namespace d4r::viewer

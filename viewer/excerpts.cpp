// The cheapest next step, for its excerpt's weight, is always taken first.
#include "viewer/excerpts.h"

#include <algorithm>

#include "formats/output/json.h"
#include "viewer/page.h"

namespace d4r::viewer {
namespace {

// An overview shows more than a window of the same size does.
constexpr double window_penalty = 4;

std::uint64_t cost_of(const std::optional<Piece>& piece) {
    constexpr std::uint64_t directory_entry_bytes = 160;
    return piece ? item_element_bytes(piece->size) + directory_entry_bytes : 0;
}

bool is_whole_image(const std::optional<Piece>& piece) {
    return piece && piece->kind == PieceKind::overview && piece->patch.step == 1;
}

// Takes a piece in place of the one of its kind, if there is room for it.
void take_if_room(Excerpt& excerpt, const Piece& piece, std::uint64_t& room) {
    const bool is_window = piece.kind == PieceKind::window;
    if (is_window && (!excerpt.main || is_whole_image(excerpt.main))) {
        return;
    }
    std::optional<Piece>& place = is_window ? excerpt.window : excerpt.main;
    const bool replaces_window = is_whole_image(piece);
    const std::uint64_t available = room + cost_of(place) + (replaces_window ? cost_of(excerpt.window) : 0);
    // Pieces of one kind were spooled from the least detail to the most, whatever their sizes came to.
    if (cost_of(piece) <= available && (!place || piece.position > place->position)) {
        room = available - cost_of(piece);
        place = piece;
        if (replaces_window) {
            excerpt.window.reset();
        }
    }
}

}  // namespace

void choose_pieces(std::span<Excerpt> excerpts, std::uint64_t room) {
    struct Step {
        double price;
        Excerpt* excerpt;
        const Piece* piece;
    };
    std::vector<Step> steps;
    for (Excerpt& excerpt : excerpts) {
        for (const Piece& piece : excerpt.pieces) {
            if (&piece == &excerpt.pieces.front()) {
                take_if_room(excerpt, piece, room);
            } else if (excerpt.main && piece.kind != PieceKind::absence) {
                const double penalty = piece.kind == PieceKind::window ? window_penalty : 1;
                steps.push_back({static_cast<double>(piece.size) * penalty / excerpt.weight, &excerpt, &piece});
            }
        }
    }
    std::stable_sort(steps.begin(), steps.end(),
                     [](const Step& left, const Step& right) { return left.price < right.price; });
    for (const Step& step : steps) {
        take_if_room(*step.excerpt, *step.piece, room);
    }
}

std::string excerpt_items(std::span<const Excerpt> excerpts, const Spool& spool) {
    std::string items;
    const auto add_item = [&](const Piece& piece) {
        std::string name = text("piece/{}", piece.position);
        items += item_element(name, spool.read(piece));
        return name;
    };
    Json list = Json::array();
    for (const Excerpt& excerpt : excerpts) {
        if (!excerpt.main) {
            continue;
        }
        const Piece& main = *excerpt.main;
        Json json = Json::object({{"key", excerpt.key}});
        if (main.kind == PieceKind::absence) {
            json.set("absent", characters_of(spool.read(main)));
        } else if (main.kind == PieceKind::values) {
            json.set("values", add_item(main));
        } else {
            Json patches = Json::array();
            for (const std::optional<Piece>& piece : {excerpt.main, excerpt.window}) {
                if (piece) {
                    const Patch& patch = piece->patch;
                    patches.add(Json::object({{"x", patch.x},
                                              {"y", patch.y},
                                              {"columns", patch.columns},
                                              {"rows", patch.rows},
                                              {"step", patch.step},
                                              {"item", add_item(*piece)}}));
                }
            }
            json.set("patches", std::move(patches));
            json.set("sides", main.patch.sides);
            json.set("level", main.patch.level);
            json.set("slice", main.patch.slice);
        }
        list.add(std::move(json));
    }
    return items + item_element("excerpts", deflated(bytes_of(list.document())));
}

std::vector<std::string> omissions_of(std::span<const Excerpt> excerpts) {
    std::uint64_t images = 0;
    std::uint64_t reduced = 0;
    std::uint64_t missing = 0;
    std::uint64_t unreadable = 0;
    std::uint32_t largest_step = 1;
    for (const Excerpt& excerpt : excerpts) {
        const std::optional<Piece>& main = excerpt.main;
        if (excerpt.differs && !main) {
            ++missing;
        } else if (excerpt.differs && main->kind == PieceKind::absence) {
            ++unreadable;
        } else if (excerpt.differs && main->kind == PieceKind::overview) {
            ++images;
            reduced += main->patch.step > 1 ? 1 : 0;
            largest_step = std::max(largest_step, main->patch.step);
        }
    }
    std::vector<std::string> lines;
    if (reduced != 0) {
        lines.push_back(
            text("{} of {} {} reduced, by up to {}:1, to fit --html-limit. Each square shows its worst pixel, with "
                 "that pixel's exact values. All figures are those of the whole images.",
                 reduced, counted(images, "differing image"), reduced == 1 ? "is" : "are", largest_step));
    }
    if (missing != 0) {
        lines.push_back(text("The contents of {} are left out, to fit --html-limit.",
                             counted(missing, "differing image or buffer", "differing images and buffers")));
    }
    if (unreadable != 0) {
        lines.push_back(text("The contents of {} could not be had; each says why.",
                             counted(unreadable, "differing image or buffer", "differing images and buffers")));
    }
    return lines;
}

}  // namespace d4r::viewer

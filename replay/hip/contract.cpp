// Reads d4r's contract from a module's exports.
#include "replay/hip/contract.h"

#include <algorithm>

namespace d4r::replay::hip {
namespace {

constexpr std::uint32_t prep_threads = 128;
constexpr unsigned most_posts = 8;
constexpr std::uint32_t default_post_threads = 32;

std::uint32_t unless_zero(std::uint32_t value, std::uint32_t otherwise) {
    return value != 0 ? value : otherwise;
}

}  // namespace

Contract::Contract(const std::string& kernel, const Exports& exports)
    : kernel_(kernel), block_z_(exports.word("d4r_block_z")), grid_x_(exports.word("d4r_grid_x")) {
    if (exports.has_kernel(kernel + "_prep")) {
        const std::uint32_t blocks = exports.word("d4r_prep_blocks");
        if (blocks == 0) {
            fail("{}_prep has no grid: export its number of blocks as the u32 d4r_prep_blocks", kernel);
        }
        prep_ = Phase{kernel + "_prep", {.grid = {blocks}, .block = {prep_threads}}};
        key_slots_ = exports.word("d4r_prep_key_slots");
        if (const std::uint32_t at = exports.word("d4r_prep_key_at"); at != 0) {
            key_offset_ = at - 1;
        } else if (const std::uint32_t offset = exports.word("d4r_prep_key_offset"); offset != 0) {
            key_offset_ = offset;
        }
    }
    for (unsigned number = 1; number <= most_posts && exports.has_kernel(text("{}_post{}", kernel, number)); ++number) {
        const auto word = [&](std::string_view name) { return exports.word(text("d4r_post{}_{}", number, name)); };
        posts_.push_back({word("grid_x"),
                          word("grid_y"),
                          {unless_zero(word("block_x"), default_post_threads), unless_zero(word("block_y"), 1),
                           unless_zero(word("block_z"), 1)}});
    }
}

std::vector<Phase> Contract::phases(const LaunchShape& recorded) const {
    LaunchShape shape = recorded;
    shape.block.z = unless_zero(block_z_, shape.block.z);
    if (grid_x_ != 0) {
        shape.grid = {grid_x_};
    }
    std::vector<Phase> phases{{kernel_, shape}};
    for (const Post& post : posts_) {
        Dimensions grid = shape.grid;
        if (post.grid_x != 0 || post.grid_y != 0) {
            grid = {unless_zero(post.grid_x, grid.x), unless_zero(post.grid_y, grid.y)};
        }
        phases.push_back({text("{}_post{}", kernel_, phases.size()), {.grid = grid, .block = post.block}});
    }
    return phases;
}

bool PrepCache::holds(const Key& key) const {
    return key.value != 0 && std::find(kept_.begin(), kept_.end(), key) != kept_.end();
}

void PrepCache::note_prepared(const Key& key) {
    const auto slot =
        std::find_if(kept_.begin(), kept_.end(), [&](const Key& kept) { return kept.value == key.value; });
    if (slots_ == 0) {
        kept_ = {key};
    } else if (slot != kept_.end()) {
        *slot = key;
    } else if (key.value != 0 && kept_.size() < slots_) {
        kept_.push_back(key);  // The kernel never frees a slot; later keys share one image, which is never reused.
    }
}

}  // namespace d4r::replay::hip

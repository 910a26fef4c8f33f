// The names that are visible at one point of a module.
#include "ptx/parsing/scopes.h"

#include <charconv>

#include "formats/module/ptx_lexer.h"

namespace d4r::ptx {

void Scopes::open() {
    scope_starts_.push_back(entries_.size());
}

void Scopes::close() {
    while (entries_.size() > scope_starts_.back()) {
        *entries_.back().visible = entries_.back().hidden;
        entries_.pop_back();
    }
    scope_starts_.pop_back();
}

void Scopes::declare(std::string_view name, const Symbol& symbol) {
    std::uint32_t& visible = (symbol.range ? ranges_ : names_).try_emplace(name, no_index).first->second;
    const std::uint32_t hidden_count = visible == no_index ? 0 : entries_[visible].hidden_count + 1;
    // Each use of a number beyond a range looks through the ranges that it hides.
    if (constexpr std::uint32_t most_hidden = 1000; symbol.range && hidden_count > most_hidden) {
        fail("a range named {} hides more than {} others", excerpt(name), most_hidden);
    }
    entries_.push_back({symbol, ++serials_, visible, &visible, hidden_count});
    visible = static_cast<std::uint32_t>(entries_.size() - 1);
    has_range_ending_in_digit_ |= symbol.range && name.back() >= '0' && name.back() <= '9';
}

FoundSymbol Scopes::find(std::string_view name) const {
    const Entry* best = nullptr;
    std::uint32_t best_number = 0;
    if (const auto exact = names_.find(name); exact != names_.end() && exact->second != no_index) {
        best = &entries_[exact->second];
    }
    // %r12 is number 12 of %r<N>, or, rarely, number 2 of %r1<N>.
    constexpr std::size_t most_digits = 10;
    std::size_t split = name.size();
    while (split > 1 && name.size() - split < most_digits && name[split - 1] >= '0' && name[split - 1] <= '9') {
        --split;
    }
    for (; split < name.size(); split = has_range_ending_in_digit_ ? split + 1 : name.size()) {
        const auto range = ranges_.find(name.substr(0, split));
        std::uint32_t number = 0;
        if (range == ranges_.end() ||
            std::from_chars(name.data() + split, name.data() + name.size(), number).ec != std::errc()) {
            continue;
        }
        std::uint32_t index = range->second;
        while (index != no_index && number >= entries_[index].symbol.range) {
            index = entries_[index].hidden;
        }
        if (index != no_index && (best == nullptr || entries_[index].serial > best->serial)) {
            best = &entries_[index];
            best_number = number;
        }
    }
    if (best == nullptr) {
        return {};
    }
    return {&best->symbol, std::uint64_t{best->serial} << 32 | best_number};
}

}  // namespace d4r::ptx

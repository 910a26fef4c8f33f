// Mutates bytes and text. Nothing here knows a grammar.
#include "tests/fuzz/mutation.h"

#include <algorithm>
#include <cctype>
#include <set>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

namespace d4r::fuzz {
namespace {

Inputs known_texts;
Inputs known_words;

struct Stretch {
    std::size_t begin = 0;
    std::size_t size = 0;
};

bool is_word_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// The word at or after a place; empty if there is none.
Stretch word_near(std::string_view source, std::size_t place) {
    while (place < source.size() && !is_word_letter(source[place])) {
        ++place;
    }
    std::size_t end = place;
    while (end < source.size() && is_word_letter(source[end])) {
        ++end;
    }
    while (place > 0 && place < end && is_word_letter(source[place - 1])) {
        --place;
    }
    return {place, end - place};
}

// From after one of the separators up to the next, which is included.
Stretch item_near(std::string_view source, std::size_t place, const char* separators) {
    const std::size_t begin = source.substr(0, place).find_last_of(separators) + 1;
    return {begin, std::min(source.find_first_of(separators, place), source.size()) + 1 - begin};
}

Stretch group_near(std::string_view source, std::size_t place) {
    const std::size_t begin = std::min(source.find_first_of("{[(", place), source.size());
    std::size_t end = begin;
    for (int depth = 0; end < source.size() && (depth > 0 || end == begin); ++end) {
        depth += std::string_view("{[(").find(source[end]) != std::string_view::npos ? 1 : 0;
        depth -= std::string_view("}])").find(source[end]) != std::string_view::npos ? 1 : 0;
    }
    return {begin, end - begin};
}

Stretch random_stretch(std::string_view source, unsigned kind, Random& random) {
    const std::size_t place = random() % (source.size() + 1);
    switch (kind) {
        case 0: return word_near(source, place);
        case 1: return item_near(source, place, "\n;");
        case 2: return item_near(source, place, ",{[(");
        default: return group_near(source, place);
    }
}

void change_a_number(std::string& input, Random& random) {
    const std::size_t begin = input.find_first_of("0123456789", random() % (input.size() + 1));
    if (begin != std::string::npos) {
        const std::uint64_t number = edge_number(random);
        input.replace(begin, input.find_first_not_of("0123456789", begin) - begin,
                      random() % 4 == 0 ? text("{}", static_cast<std::int64_t>(number)) : text("{}", number));
    }
}

}  // namespace

std::uint64_t edge_number(Random& random) {
    constexpr unsigned widths[] = {7, 8, 15, 16, 30, 31, 32, 32, 40, 62, 63};
    switch (random() % 4) {
        case 0: return random() % 9;
        case 1: return -static_cast<std::uint64_t>(random() % 17);
        case 2: return std::uint64_t{1} << random() % 64;
        default: return (std::uint64_t{1} << widths[random() % std::size(widths)]) + random() % 3 - 1;
    }
}

void mutate_bytes(std::string& input, Random& random) {
    const std::size_t size = input.size();
    if (const std::size_t width = 2U << random() % 3; size >= width && random() % 3 == 0) {
        const std::uint64_t number = edge_number(random);
        std::memcpy(&input[random() % (size / width) * width], &number, width);
        return;
    }
    input.resize(size + 64);
    input.resize(LLVMFuzzerMutate(input.data(), size, input.size()));
}

void mutate_text(std::string& input, Random& random) {
    const unsigned choice = random() % 8;
    if (choice == 0 || known_words.empty()) {
        return mutate_bytes(input, random);
    }
    if (choice == 1) {
        return change_a_number(input, random);
    }
    const unsigned kind = random() % 4;
    const Stretch place = random_stretch(input, kind, random);
    const std::string& donor = random() % 2 == 0 ? input : known_texts[random() % known_texts.size()];
    const Stretch taken = random_stretch(donor, kind, random);
    const std::string piece = kind == 0 && random() % 3 == 0 ? known_words[random() % known_words.size()]
                                                             : donor.substr(taken.begin, taken.size);
    if (choice == 2) {
        input.erase(place.begin, place.size);
    } else if (choice <= 4) {
        input.insert(place.begin, kind == 0 ? piece + "." : piece);
    } else {
        input.replace(place.begin, place.size, piece);
    }
}

void learn_vocabulary(const Inputs& texts) {
    std::set<std::string_view> words;
    for (const std::string_view source : texts) {
        known_texts.emplace_back(source);
        for (Stretch word = word_near(source, 0); word.size != 0; word = word_near(source, word.begin + word.size)) {
            words.insert(source.substr(word.begin, word.size));
        }
    }
    known_words.insert(known_words.end(), words.begin(), words.end());
}

}  // namespace d4r::fuzz

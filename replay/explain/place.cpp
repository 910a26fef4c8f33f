// Reads the numbers of a place, and holds them against the resource.
#include "replay/explain/place.h"

#include <algorithm>
#include <charconv>

#include "formats/output/wording.h"
#include "formats/packed_formats.h"
#include "formats/words.h"

namespace d4r::replay {
namespace {

constexpr std::string_view channel_letters = "rgba";

[[noreturn]] void refuse_place() {
    fail("expected RESOURCE:OFFSET or RESOURCE:X,Y[,SLICE][,r|g|b|a], such as 7:1024 or 7:12,34,g");
}

std::uint64_t number_in(std::string_view word) {
    const bool is_hexadecimal = word.starts_with("0x");
    word.remove_prefix(is_hexadecimal ? 2 : 0);
    std::uint64_t number = 0;
    const auto [end, problem] =
        std::from_chars(word.data(), word.data() + word.size(), number, is_hexadecimal ? 16 : 10);
    if (problem != std::errc() || end != word.data() + word.size()) {
        refuse_place();
    }
    return number;
}

std::uint64_t offset_of_pixel(const Resource& resource, std::vector<std::string> words) {
    if (resource.kind != ResourceKind::array) {
        fail("resource {} is a {}, and has no pixels; give a byte offset", raw(resource.id), description_of(resource));
    }
    const TexelFormat& texel = resource.shape.texel;
    std::size_t channel = 0;
    if (words.back().size() == 1 && channel_letters.find(words.back()) != std::string_view::npos) {
        channel = channel_letters.find(words.back());
        words.pop_back();
    }
    if (words.size() < 2 || words.size() > 3) {
        refuse_place();
    }
    const LevelExtent extent = resource.shape.extent(0);
    const std::uint64_t x = number_in(words[0]);
    const std::uint64_t y = number_in(words[1]);
    const std::uint64_t slice = words.size() > 2 ? number_in(words[2]) : 0;
    if (x >= extent.width || y >= extent.height || slice >= extent.slices || channel >= texel.channels) {
        fail("resource {} is {}, and has no such {}", raw(resource.id), resource.shape.name(),
             channel >= texel.channels ? "channel" : "pixel");
    }
    return ((slice * extent.height + y) * extent.width + x) * texel.texel_bytes() +
           channel_field(texel, channel).shift / 8;
}

}  // namespace

bisect::Location find_byte(const ArchiveReader& archive, std::string_view description) {
    std::string plain = d4r::words::lower_case(description);
    std::erase_if(plain, [](char character) { return character == ' ' || character == '(' || character == ')'; });
    const std::size_t colon = plain.find(':');
    if (colon == std::string::npos) {
        refuse_place();
    }
    const ResourceId id{number_in(std::string_view(plain).substr(0, colon))};
    std::vector<std::string> words(1);
    for (const char character : plain.substr(colon + 1)) {
        if (character == ',') {
            words.emplace_back();
        } else {
            words.back() += character;
        }
    }
    Resource resource;
    try {
        resource = archive.resource(id);
    } catch (const Error& error) {
        fail("{}; d4r-archive info lists the resources", error.what());
    }
    const std::uint64_t offset = words.size() == 1 ? number_in(words.front()) : offset_of_pixel(resource, words);
    if (offset >= resource.size) {
        fail("resource {} has only {}", raw(id), counted(resource.size, "byte"));
    }
    return {id, offset};
}

}  // namespace d4r::replay

// Decodes UTF-16 itself, since iconv loads modules that a game's container may lack.
#include "formats/text_files.h"

#include "formats/files.h"

namespace d4r {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::string_view little_endian_mark = "\xFF\xFE";
constexpr std::string_view big_endian_mark = "\xFE\xFF";

std::string utf8_from_utf16(ByteView bytes, bool big_endian) {
    const auto unit_at = [&](std::size_t offset) -> std::uint32_t {
        const auto unit = read_at<std::uint16_t>(bytes, offset);
        return big_endian ? __builtin_bswap16(unit) : unit;
    };
    std::string result;
    for (std::size_t offset = 2; offset + 2 <= bytes.size(); offset += 2) {
        std::uint32_t code = unit_at(offset);
        if (code >> 10 == 0x36 && offset + 4 <= bytes.size()) {
            offset += 2;
            code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(offset) & 0x3ff));
        }
        const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        result += static_cast<char>(trailing == 0 ? code : (0xff80U >> trailing) | code >> (6 * trailing));
        for (int place = trailing - 1; place >= 0; --place) {
            result += static_cast<char>(0x80 | (code >> (6 * place) & 0x3f));
        }
    }
    return result;
}

}  // namespace

bool has_byte_order_mark(ByteView file) {
    const std::string_view start = characters_of(file);
    return start.starts_with(utf8_mark) || start.starts_with(little_endian_mark) || start.starts_with(big_endian_mark);
}

Bytes without_byte_order_mark(Bytes file) {
    if (characters_of(file).starts_with(utf8_mark)) {
        file.erase(file.begin(), file.begin() + utf8_mark.size());
    } else if (has_byte_order_mark(file)) {
        return copy_of(bytes_of(utf8_from_utf16(file, characters_of(file).starts_with(big_endian_mark))));
    }
    return file;
}

std::string read_text_file(const std::filesystem::path& path) {
    std::string contents(characters_of(without_byte_order_mark(read_file(path))));
    // Later NULs are left to the parser: PTX that was cut out of a program ends in some.
    if (contents.find('\0') < 2) {
        fail("{} is binary, UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8", path.string());
    }
    return contents;
}

}  // namespace d4r

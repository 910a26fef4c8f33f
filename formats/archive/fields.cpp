// The bytes of tagged fields: LEB128 keys, numbers and lengths.
#include "formats/archive/fields.h"

namespace d4r::archive {
namespace {

static_assert(sizeof(Content) == 24, "a content is stored as it lies in memory");

std::uint64_t take_varint(ByteView& input) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !input.empty(); shift += 7) {
        const auto byte = std::to_integer<std::uint64_t>(input.front());
        input = input.subspan(1);
        if (shift == 63 && byte > 1) {
            break;
        }
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    fail("a number is cut short or too long");
}

}  // namespace

void FieldWriter::put_varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        output_.push_back(static_cast<std::byte>(value | 0x80));
    }
    output_.push_back(static_cast<std::byte>(value));
}

void FieldWriter::put_number(unsigned number, std::uint64_t value, Zero zero) {
    if (value != 0 || zero == Zero::keep) {
        put_varint(number * 4);
        put_varint(value);
    }
}

void FieldWriter::put_bytes(unsigned number, ByteView bytes, Zero zero, std::uint64_t flags) {
    if (!bytes.empty() || zero == Zero::keep) {
        put_varint(number * 4 + flags + field_holds_bytes);
        put_varint(bytes.size());
        output_.insert(output_.end(), bytes.begin(), bytes.end());
    }
}

std::uint64_t FieldReader::Field::as_number(std::uint64_t largest) const {
    if ((key & field_holds_bytes) != 0 || value > largest) {
        fail("field {} does not hold a number up to {}", key / 4, largest);
    }
    return value;
}

ByteView FieldReader::Field::as_bytes() const {
    if (key != 0 && (key & field_holds_bytes) == 0) {
        fail("field {} holds a number in place of bytes", key / 4);
    }
    return bytes;
}

Content FieldReader::Field::as_content() const {
    if (key == 0) {
        return {};
    }
    if (as_bytes().size() != sizeof(Content)) {
        fail("field {} does not hold a content", key / 4);
    }
    const auto content = read_at<Content>(bytes, 0);
    if (content.size > largest_content) {
        fail("field {} names {}, which is over the format's limit", key / 4, byte_count_text(content.size));
    }
    return content;
}

std::optional<FieldReader::Field> FieldReader::next(std::uint64_t number) {
    while (!input_.empty()) {
        ByteView rest = input_;
        Field field;
        field.key = take_varint(rest);
        const std::uint64_t found = field.key / 4;
        if (found < last_number_) {
            fail("field {} is out of order", found);
        }
        if (found > number) {
            break;
        }
        field.value = take_varint(rest);
        if ((field.key & field_holds_bytes) != 0) {
            field.bytes = slice(rest, 0, field.value);
            rest = rest.subspan(field.value);
        }
        input_ = rest;
        last_number_ = found;
        if (found == number) {
            return field;
        }
        if ((field.key & field_is_required) != 0) {
            throw NewerFormat(text("required field {}", found));
        }
    }
    return std::nullopt;
}

std::optional<FieldReader::Field> FieldReader::single(unsigned number) {
    auto field = next(number);
    expect_no_more(number);
    return field;
}

void FieldReader::expect_no_more(unsigned number) {
    if (next(number)) {
        fail("field {} appears too often", number);
    }
}

}  // namespace d4r::archive

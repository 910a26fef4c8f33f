// Tagged fields, the encoding of every record but chunks and index pages.
//
// A structure is described once, by a function `describe(io, value)` that calls `io(number, member)` in ascending
// order of numbers. FieldWriter and FieldReader both run that function, so the two directions cannot drift apart.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "formats/archive/container.h"

namespace d4r::archive {

// A key is the field's number times four, plus these bits.
constexpr std::uint64_t field_holds_bytes = 1;
constexpr std::uint64_t field_is_required = 2;

template <typename Value>
concept NumberField = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;
template <typename Value>
concept BytesField = std::is_same_v<Value, std::string> || std::is_same_v<Value, Bytes>;

template <typename Float>
using BitsOf = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;

// The type of describe()'s second parameter: constant for writing, mutable for reading.
template <typename Io, typename Value>
using Described = typename Io::template Reference<Value>;

class FieldWriter {
public:
    template <typename Value>
    using Reference = const Value&;

    template <typename Value>
    static Bytes encode(const Value& value) {
        FieldWriter writer;
        describe(writer, value);
        return std::move(writer.output_);
    }

    template <typename Value>
    void operator()(unsigned number, const Value& value) {
        put(number, value, Zero::omit);
    }
    template <typename Value>
    void operator()(unsigned number, const std::optional<Value>& value) {
        if (value) {
            put(number, *value, Zero::keep);
        }
    }
    template <typename Value, std::size_t count>
    void operator()(unsigned number, const std::array<Value, count>& values) {
        put_list(number, values);
    }
    template <typename Value>
    void operator()(unsigned number, const std::vector<Value>& values) {
        if constexpr (std::is_same_v<Value, std::byte>) {
            put(number, values, Zero::omit);
        } else {
            put_list(number, values);
        }
    }

    // A structure that a reader must know, if it is there.
    template <typename Value>
    void required(unsigned number, const std::optional<Value>& value) {
        if (value) {
            put_bytes(number, encode(*value), Zero::keep, field_is_required);
        }
    }

private:
    enum class Zero { omit, keep };

    template <typename List>
    void put_list(unsigned number, const List& values) {
        if (values.size() > longest_list) {
            fail("a list of {} items is over the archive format's limit", values.size());
        }
        for (const auto& value : values) {
            put(number, value, Zero::keep);
        }
    }

    template <typename Value>
    void put(unsigned number, const Value& value, Zero zero) {
        if constexpr (std::is_floating_point_v<Value>) {
            put_number(number, std::bit_cast<BitsOf<Value>>(value), zero);
        } else if constexpr (NumberField<Value>) {
            put_number(number, static_cast<std::uint64_t>(value), zero);
        } else if constexpr (BytesField<Value>) {
            put_bytes(number, std::as_bytes(std::span(value)), zero);
        } else if constexpr (std::is_same_v<Value, Content>) {
            put_bytes(number, view_of(value), zero);
        } else {
            put_bytes(number, encode(value), zero);
        }
    }

    void put_number(unsigned number, std::uint64_t value, Zero zero);
    void put_bytes(unsigned number, ByteView bytes, Zero zero, std::uint64_t flags = 0);
    void put_varint(std::uint64_t value);

    Bytes output_;
};

// Throws Error for malformed input, and NewerFormat for a required field that is not described.
class FieldReader {
public:
    template <typename Value>
    using Reference = Value&;

    template <typename Value>
    static void decode(ByteView input, Value& value) {
        FieldReader reader(input);
        describe(reader, value);
        reader.next(UINT64_MAX);
    }

    template <typename Value>
    void operator()(unsigned number, Value& value) {
        get(single(number).value_or(Field{}), value);
    }
    template <typename Value>
    void operator()(unsigned number, std::optional<Value>& value) {
        if (const auto field = single(number)) {
            get(*field, value.emplace());
        }
    }
    template <typename Value, std::size_t count>
    void operator()(unsigned number, std::array<Value, count>& values) {
        for (Value& value : values) {
            get(next(number).value_or(Field{}), value);
        }
        expect_no_more(number);
    }
    template <typename Value>
    void operator()(unsigned number, std::vector<Value>& values) {
        if constexpr (std::is_same_v<Value, std::byte>) {
            get(single(number).value_or(Field{}), values);
        } else {
            while (const auto field = next(number)) {
                if (values.size() == longest_list) {
                    fail("field {} has more than {} items", number, longest_list);
                }
                get(*field, values.emplace_back());
            }
        }
    }

    template <typename Value>
    void required(unsigned number, std::optional<Value>& value) {
        (*this)(number, value);
    }

private:
    // An absent field has the key 0, and reads as zero or empty.
    struct Field {
        std::uint64_t key = 0;
        std::uint64_t value = 0;
        ByteView bytes;

        std::uint64_t as_number(std::uint64_t largest) const;
        ByteView as_bytes() const;
        Content as_content() const;
    };

    explicit FieldReader(ByteView input) : input_(input) {}

    template <typename Value>
    static void get(const Field& field, Value& value) {
        if constexpr (std::is_floating_point_v<Value>) {
            BitsOf<Value> bits = 0;
            get(field, bits);
            value = std::bit_cast<Value>(bits);
        } else if constexpr (NumberField<Value>) {
            constexpr unsigned bits = std::is_same_v<Value, bool> ? 1 : 8 * sizeof(Value);
            value = static_cast<Value>(field.as_number(UINT64_MAX >> (64 - bits)));
        } else if constexpr (std::is_same_v<Value, std::string>) {
            value = characters_of(field.as_bytes());
        } else if constexpr (std::is_same_v<Value, Bytes>) {
            value = copy_of(field.as_bytes());
        } else if constexpr (std::is_same_v<Value, Content>) {
            value = field.as_content();
        } else {
            decode(field.as_bytes(), value);
        }
    }

    // Skips unknown fields with lower numbers, and takes the next field if it has this number.
    std::optional<Field> next(std::uint64_t number);
    std::optional<Field> single(unsigned number);
    void expect_no_more(unsigned number);

    ByteView input_;
    std::uint64_t last_number_ = 1;
};

}  // namespace d4r::archive

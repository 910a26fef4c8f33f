// cvt and cvt.pack. replay/cpu/arithmetic/convert_number.cpp is the definition.
#include "formats/numbers.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

class ConversionWriter {
public:
    explicit ConversionWriter(Writer& writer)
        : writer_(writer),
          to_(writer.instruction().types[0]),
          from_(writer.instruction().types[1]),
          to_width_(ptx::bits_of(to_)),
          rounding_(writer.rounding()),
          is_whole_(writer.instruction().rounding() >= ptx::Modifier::rni &&
                    writer.instruction().rounding() <= ptx::Modifier::rpi),
          lowest_(ptx::is_signed(to_) ? std::uint64_t{1} << (to_width_ - 1) : 0),
          highest_(~std::uint64_t{0} >> (64 - to_width_ + (ptx::is_signed(to_) ? 1 : 0))) {}

    void write() {
        if (writer_.instruction().opcode == ptx::Opcode::cvt_pack) {
            const auto field = [&](std::size_t index) {
                return text("({} & {})", clamped(writer_.number(index)), literal_code(~0U >> (32 - to_width_), 32));
            };
            const Code rest = to_width_ == 16 ? "" : text(" | {} << {}", writer_.value(3), 2 * to_width_);
            writer_.assign(text("{} | {} << {}{}", field(2), field(1), to_width_, rest));
        } else if (!ptx::is_float(to_)) {
            writer_.assign(ptx::is_float(from_) ? integer_from_float() : integer_from_integer(), false);
        } else {
            writer_.assign(ptx::is_float(from_) ? float_from_float() : float_from_integer());
        }
    }

private:
    bool has(ptx::Modifier modifier) const { return writer_.has(modifier); }
    bool is_nearest() const { return rounding_ == "NEAREST"; }
    bool is_brain() const { return to_ == ptx::Type::bf16 || to_ == ptx::Type::bf16x2; }
    std::string_view format() const {
        return to_ == ptx::Type::f32 ? "F32" : to_ == ptx::Type::tf32 ? "TF32" : is_brain() ? "BF16" : "F16";
    }
    static Code applied(bool condition, std::string_view function, const Code& value) {
        return condition ? text("{}({})", function, value) : value;
    }

    // An int, to a narrower type.
    Code clamped(const Code& value) const { return text("uint(clamp({}, -{}, {}))", value, lowest_, highest_); }

    Code integer_from_integer() {
        Code value = writer_.number(1);
        if (has(ptx::Modifier::sat) && ptx::is_signed(from_)) {
            value = text("clamp(int64_t({}), -{}l, {}l)", value, lowest_, std::min<std::uint64_t>(highest_, INT64_MAX));
        } else if (has(ptx::Modifier::sat)) {
            value = text("min(uint64_t({}), {})", value, literal_code(highest_, 64));
        } else if (to_width_ <= ptx::bits_of(from_)) {
            return applied(ptx::bits_of(from_) == 64 && to_width_ < 64, "uint", writer_.value(1));
        }
        return to_width_ == 64 ? text("uint64_t({})", applied(ptx::is_signed(from_), "int64_t", value))
                               : text("uint({})", value);
    }

    Code float_from_integer() {
        const Code value = writer_.number(1);
        const char sign = ptx::is_signed(from_) ? 's' : 'u';
        const bool is_wide = ptx::bits_of(from_) == 64;
        if (has(ptx::Modifier::sat)) {
            const FloatFormat result = to_ == ptx::Type::f64   ? f64_format
                                       : to_ == ptx::Type::f32 ? f32_format
                                                               : f16_format;
            return text("choose({} > 0, {}, {})", value, literal_code(result.one(), to_width_),
                        literal_code(0, to_width_));
        }
        if (to_ == ptx::Type::f64) {
            return is_wide ? text("f64_from_{}64({}, {})", sign, writer_.value(1), rounding_)
                           : text("doubleBitsToUint64(double({}))", value);
        }
        if (!is_wide && is_nearest() && !is_brain()) {
            // An integer that f32 must round is far beyond f16's range.
            const Code word = ptx::bits_of(from_) == 32 ? writer_.value(1) : text("uint({})", value);
            return applied(to_ == ptx::Type::f16, "f16_from_f32", text("f32_from_{}32({})", sign, word));
        }
        const Code real =
            is_wide ? text("uint64BitsToDouble(odd_from_{}64({}))", sign, writer_.value(1)) : text("double({})", value);
        return text("narrow_as({}, {}, {})", real, format(), rounding_);
    }

    // For any source but f64.
    Code as_f32(std::size_t index) {
        Code value = writer_.value(index);
        if (from_ != ptx::Type::f32) {
            value = text("{}({})",
                         from_ == ptx::Type::bf16 ? "f32_from_bf16"
                         : to_ == ptx::Type::f64  ? "bits_from_f16"
                                                  : "f32_from_f16",
                         value);
        }
        const bool flushes = has(ptx::Modifier::ftz) && from_ != ptx::Type::f16 && to_ != ptx::Type::f16 &&
                             !writer_.request.relaxed.arithmetic;
        return flushes ? text("canonical_f32(flush_f32({}))", value) : value;
    }

    Code as_f64() { return from_ == ptx::Type::f64 ? writer_.value(1) : text("f64_from_f32({})", as_f32(1)); }

    Code integer_from_float() {
        if (from_ == ptx::Type::f64 || to_width_ == 64) {
            const Code value =
                text("integer_from_f64(whole_f64({}, {}), {}, {}, {})", as_f64(), rounding_, literal_code(lowest_, 64),
                     literal_code(highest_, 64), literal_code(std::uint64_t{1} << (to_width_ - 1), 64));
            return applied(to_width_ < 64, "uint", value);
        }
        const Code whole = rounding_ == "TOWARD_ZERO" ? as_f32(1) : text("whole_f32({}, {})", as_f32(1), rounding_);
        return to_width_ == 32 ? text("{}_from_f32({})", ptx::name_of(to_), whole)
                               : clamped(text("int(s32_from_f32({}))", whole));
    }

    Code through_f64() {
        Code value = is_whole_ ? text("nan_or({0}, whole_f64({0}, {1}))", as_f64(), rounding_) : as_f64();
        value = applied(has(ptx::Modifier::sat), "saturate_f64", value);
        if (to_ == ptx::Type::f64) {
            return value;
        }
        const Code code =
            to_ == ptx::Type::f32
                ? text("narrow_f32(uint64BitsToDouble({}), {}, {})", value, rounding_, has(ptx::Modifier::ftz))
                : text("narrow_as(uint64BitsToDouble({}), {}, {})", value, format(), rounding_);
        return text("keep_payload({}, {}, {})", code, value, format());
    }

    Code prepared_f32(std::size_t index) {
        const Code value = is_whole_ ? text("whole_f32({}, {})", as_f32(index), rounding_) : as_f32(index);
        return applied(has(ptx::Modifier::relu), "relu_f32", applied(has(ptx::Modifier::sat), "saturate_f32", value));
    }

    Code narrowed(std::size_t index) {
        const bool is_simple = (is_nearest() || is_whole_) && to_ != ptx::Type::tf32;
        const Code code = is_simple ? text("{}_from_f32({})", is_brain() ? "bf16" : "f16", prepared_f32(index))
                                    : text("narrow_as(widen({}), {}, {})", prepared_f32(index), format(), rounding_);
        return has(ptx::Modifier::satfinite) ? text("keep_finite({}, {})", code, format()) : code;
    }

    Code float_from_float() {
        using enum ptx::Type;
        const std::string function = text("{}_from_{}", ptx::name_of(to_), ptx::name_of(from_));
        if (from_ == f16x2) {
            return text("{}({})", function, applied(has(ptx::Modifier::relu), "relu_f16x2", writer_.value(1)));
        }
        if (from_ == e4m3x2 || from_ == e5m2x2) {
            return applied(has(ptx::Modifier::relu), "relu_f16x2", text("{}({})", function, writer_.value(1)));
        }
        if (from_ == f64 || to_ == f64) {
            return through_f64();
        }
        if (to_ == e4m3x2 || to_ == e5m2x2 || (to_ == f16x2 && is_nearest() && !has(ptx::Modifier::satfinite))) {
            return text("{}({}, {})", function, prepared_f32(1), prepared_f32(2));
        }
        if (to_ == tf32) {
            return has(ptx::Modifier::rna)
                       ? text("tf32_from_f32({}, {})", writer_.value(1), has(ptx::Modifier::satfinite))
                       : narrowed(1) + " << 13";
        }
        return to_ == f32        ? prepared_f32(1)
               : to_width_ == 16 ? narrowed(1)
                                 : text("join_halves({}, {})", narrowed(2), narrowed(1));
    }

    Writer& writer_;
    ptx::Type to_;
    ptx::Type from_;
    unsigned to_width_;
    std::string_view rounding_;
    bool is_whole_;
    std::uint64_t lowest_;  // the magnitude of an integer result's lower limit
    std::uint64_t highest_;
};

}  // namespace

void write_conversion(Writer& writer) {
    ConversionWriter(writer).write();
}

}  // namespace d4r::translate

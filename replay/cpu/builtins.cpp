// printf's formatting from a kernel's argument buffer, assertions, and the heap's entry points.
#include "replay/cpu/builtins.h"

#include <algorithm>
#include <cstdio>

#include "replay/cpu/block.h"
#include "replay/cpu/resolve.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

constexpr std::size_t longest_string = 1 << 20;
constexpr int widest_field = 4096;
// Text past this is dropped, as it is when the driver's buffer fills.
constexpr std::size_t most_printed_bytes = 256 << 20;

[[noreturn]] void fail_call(const BuiltinCall& call, KernelFault::Kind kind, const std::string& what) {
    call.warp.block().fault(call.line, call.warp.index(), call.lane, kind, what);
}

template <typename Value>
Value read_generic(const BuiltinCall& call, std::uint64_t address) {
    const Access access{.size = sizeof(Value)};
    const std::byte* const bytes = resolve(call.warp, call.lane, access, address).host;
    if (bytes == nullptr) {
        fail_call(call, KernelFault::Kind::illegal_address,
                  describe_wild_access(call.warp, call.lane, access, address));
    }
    Value value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

std::string read_string(const BuiltinCall& call, std::uint64_t address, std::size_t limit = longest_string) {
    if (address == 0) {
        return "(null)";
    }
    std::string characters;
    while (characters.size() < limit) {
        const char next = read_generic<char>(call, address + characters.size());
        if (next == 0) {
            break;
        }
        characters += next;
    }
    return characters;
}

class Printer {
public:
    explicit Printer(const BuiltinCall& call) : call_(call), format_(read_string(call, call.arguments[0])) {}

    std::string print() {
        while (position_ < format_.size() && output_.size() < longest_string) {
            if (take_any("%").empty()) {
                output_ += format_[position_++];
            } else {
                convert();
            }
        }
        return std::move(output_);
    }

    unsigned arguments_taken() const { return taken_; }

private:
    // Each argument is aligned to its size.
    template <typename Value>
    Value next_argument() {
        offset_ = round_up(offset_, sizeof(Value)) + sizeof(Value);
        ++taken_;
        return read_generic<Value>(call_, call_.arguments[1] + offset_ - sizeof(Value));
    }

    std::string take_any(std::string_view characters, std::size_t most = 1) {
        std::string taken;
        while (taken.size() < most && position_ < format_.size() &&
               characters.find(format_[position_]) != std::string_view::npos) {
            taken += format_[position_++];
        }
        return taken;
    }

    int take_number() {
        if (!take_any("*").empty()) {
            return std::clamp(next_argument<int>(), -widest_field, widest_field);
        }
        int number = 0;
        for (const char digit : take_any("0123456789", SIZE_MAX)) {
            number = std::min(number * 10 + digit - '0', widest_field);
        }
        return number;
    }

    // The pattern is built here from checked parts; the kernel's own text never reaches the C library.
    template <typename Value>
    void append(const std::string& pattern, int width, int precision, Value value) {
        const std::size_t start = output_.size();
        const int length = std::max(std::snprintf(nullptr, 0, pattern.c_str(), width, precision, value), 0);
        output_.resize(start + length);
        std::snprintf(output_.data() + start, length + 1, pattern.c_str(), width, precision, value);
    }

    void convert() {
        const std::size_t start = position_ - 1;
        const std::string pattern = "%" + take_any("-+ #0", 8) + "*.*";
        const int width = take_number();
        const int precision = take_any(".").empty() ? -1 : take_number();
        const std::string size = take_any("hlzjtL", 2);
        const std::string kind = take_any("diouxXcpseEfFgGaA%");
        const auto is_one_of = [&](std::string_view kinds) { return kinds.find(kind) != std::string_view::npos; };
        if (kind.empty()) {
            output_ += format_.substr(start, position_ - start);
        } else if (kind == "%") {
            output_ += kind;
        } else if (is_one_of("diouxX") && !size.empty() && size.front() != 'h') {
            append(pattern + "ll" + kind, width, precision, next_argument<long long>());
        } else if (is_one_of("diouxXc")) {
            append(pattern + (kind == "c" ? "" : size.substr(0, size.find_first_not_of('h'))) + kind, width, precision,
                   next_argument<int>());
        } else if (kind == "p") {
            const auto address = next_argument<std::uint64_t>();
            append(pattern + "s", width, -1, (address == 0 ? "(nil)" : text("{:#x}", address)).c_str());
        } else if (kind == "s") {
            const auto address = next_argument<std::uint64_t>();
            append(pattern + "s", width, -1,
                   read_string(call_, address, precision < 0 ? longest_string : precision).c_str());
        } else {
            append(pattern + kind, width, precision, next_argument<double>());
        }
    }

    const BuiltinCall& call_;
    std::string format_;
    std::size_t position_ = 0;
    std::uint64_t offset_ = 0;
    unsigned taken_ = 0;
    std::string output_;
};

// As on the GPU, the result is the number of arguments, and -1 without a format.
std::uint64_t print(const BuiltinCall& call) {
    if (call.arguments[0] == 0) {
        return UINT32_MAX;
    }
    Printer printer(call);
    const std::string output = printer.print();
    Block& block = call.warp.block();
    if (block.launch().options.print && (block.launch().printed_bytes += output.size()) <= most_printed_bytes) {
        block.printed() += output;
    }
    return printer.arguments_taken();
}

[[noreturn]] void fail_assertion(const BuiltinCall& call) {
    const std::string condition = read_string(call, call.arguments[0]);
    const std::string file = read_string(call, call.arguments[1]);
    const std::string function = read_string(call, call.arguments[3]);
    fail_call(call, KernelFault::Kind::assertion,
              text("{}:{}: {}: assertion `{}` failed", file, static_cast<std::uint32_t>(call.arguments[2]), function,
                   condition));
}

}  // namespace

Builtin builtin_named(std::string_view name) {
    constexpr std::pair<std::string_view, Builtin> builtins[] = {{"vprintf", Builtin::vprintf},
                                                                 {"__assertfail", Builtin::assert_fail},
                                                                 {"malloc", Builtin::malloc},
                                                                 {"free", Builtin::free}};
    for (const auto& [builtin_name, builtin] : builtins) {
        if (builtin_name == name) {
            return builtin;
        }
    }
    return Builtin::none;
}

std::uint64_t run_builtin(Builtin builtin, const BuiltinCall& call) {
    Heap& heap = call.warp.block().launch().heap;
    const std::uint64_t argument = call.arguments[0];
    switch (builtin) {
        case Builtin::vprintf: return print(call);
        case Builtin::assert_fail: fail_assertion(call);
        case Builtin::malloc: {
            const std::optional<std::uint32_t> offset = heap.allocate(argument);
            return offset ? window_start(WindowTag::heap) + *offset : 0;
        }
        default:
            if (argument != 0 && !heap.release(argument - window_start(WindowTag::heap))) {
                fail_call(call, KernelFault::Kind::illegal_address,
                          text("free of {:#x}, which is not a live result of malloc", argument));
            }
            return 0;
    }
}

}  // namespace d4r::cpu

// Which launches a command works on: the --frames, --launch and --kernel options.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace d4r {

// A set of numbers that count from 1.
class NumberRanges {
public:
    struct Range {
        std::uint64_t first = 1;
        std::uint64_t last = UINT64_MAX;
    };

    // Every number.
    NumberRanges();
    // Reads "3-5,8", or "10-" for 10 and later. Throws Error, naming `option`, for anything else.
    NumberRanges(std::string_view list, std::string_view option);

    bool contains(std::uint64_t number) const;
    bool is_every_number() const { return ranges_[0].first == 1 && ranges_[0].last == UINT64_MAX; }
    // In ascending order, and apart from each other.
    const std::vector<Range>& ranges() const { return ranges_; }
    // The highest number in the set; UINT64_MAX if it has no end.
    std::uint64_t last() const { return ranges_.back().last; }

private:
    std::vector<Range> ranges_;
};

// A POSIX extended regular expression (and \d) over kernel names. A C++ kernel also matches by its demangled name.
class KernelPattern {
public:
    enum class Extent { any_part, whole_name };

    // Every kernel.
    KernelPattern() = default;
    // Throws Error, naming `option`, for an expression that does not compile. --kernel matches any part, like grep.
    KernelPattern(std::string_view expression, std::string_view option, Extent extent = Extent::any_part);

    bool is_every_kernel() const { return compiled_ == nullptr; }
    // Any thread may call this. It takes microseconds, so a hook should remember the answer for each kernel.
    bool matches(const std::string& kernel) const;

private:
    struct Compiled;
    std::shared_ptr<const Compiled> compiled_;
};

// A launch is selected if it is in all three.
struct Selection {
    NumberRanges frames;
    NumberRanges launches;
    KernelPattern kernel;

    bool is_everything() const {
        return frames.is_every_number() && launches.is_every_number() && kernel.is_every_kernel();
    }
};

}  // namespace d4r

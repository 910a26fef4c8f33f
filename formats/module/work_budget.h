// Bounds the work that a file can ask for, where its tables may point at the same bytes again and again.
#pragma once

#include "formats/error.h"

namespace d4r {

class WorkBudget {
public:
    // `excess` says what it means to run out. It must outlive the budget.
    WorkBudget(std::uint64_t file_bytes, std::uint64_t allowance, std::string_view excess)
        : left_(times_the_file * file_bytes + allowance), excess_(excess) {}

    bool is_spent() const { return left_ == 0; }

    // Throws Error once the bytes add up to more than any real file needs.
    void spend(std::uint64_t bytes) {
        left_ = bytes < left_ ? left_ - bytes : 0;
        if (is_spent()) {
            fail("{}", excess_);
        }
    }

private:
    static constexpr std::uint64_t times_the_file = 64;

    std::uint64_t left_;
    std::string_view excess_;
};

}  // namespace d4r

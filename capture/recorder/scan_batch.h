// Gathers scans into one launch. A small scan's time is mostly that of starting and ending a kernel.
#pragma once

#include "capture/recorder/snapshot.h"

namespace d4r::capture {

class ScanBatch {
public:
    // A piece whose scan has yet to be launched, and the snapshot that fails if that does.
    struct Member {
        const Piece* piece = nullptr;
        Snapshot* snapshot = nullptr;
    };

    const std::vector<Member>& members() const { return members_; }
    bool is_full() const { return members_.size() == ScanLaunch::most_scans; }
    void add(Member member) { members_.push_back(member); }
    // Throws DriverError. The batch must not be empty.
    void launch(const Stream& stream) const;

private:
    std::vector<Member> members_;
};

}  // namespace d4r::capture

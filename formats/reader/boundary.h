// What the public reader's functions share: the open archive, lists for C, and exceptions turned into statuses.
#pragma once

#include <d4r/reader.h>

#include <deque>
#include <functional>
#include <memory>

#include "formats/archive/reader.h"

namespace d4r::reader {

// A failure whose status is not D4R_ERROR_ARCHIVE, which is that of every other Error.
class Refusal : public Error {
public:
    Refusal(d4r_status code, const std::string& message) : Error(message), status(code) {}

    d4r_status status;
};

// Runs the body of a public function, and leaves the message of what it throws for d4r_last_error.
d4r_status guarded(const std::function<void()>& body) noexcept;

template <typename Value>
Value& required(Value* pointer, const char* parameter) {
    if (pointer == nullptr) {
        throw Refusal(D4R_ERROR_ARGUMENT, text("`{}` is NULL", parameter));
    }
    return *pointer;
}

// Items that never move, and the array of pointers to their public parts.
template <typename Public, typename Item = Public>
class PointerList {
public:
    Item& add() {
        Item& item = items_.emplace_back();
        pointers_.push_back(&item);
        return item;
    }
    const Public* const* data() const { return pointers_.data(); }
    std::size_t size() const { return pointers_.size(); }

private:
    std::deque<Item> items_;
    std::vector<const Public*> pointers_;
};

std::vector<const char*> c_strings(const std::vector<std::string>& strings);

struct OpenArchive : d4r_archive {
    std::shared_ptr<const ArchiveReader> file;
    std::vector<LaunchEntry> entries;
    Provenance origin;

    // What the public fields point into.
    d4r_provenance public_origin{};
    std::vector<const char*> command_words;
    PointerList<d4r_frame> frame_list;
    std::vector<std::uint64_t> modules;
    std::vector<std::string> gap_reasons;
    std::vector<const char*> gap_list;
};

inline const OpenArchive& opened(const d4r_archive* archive) {
    return static_cast<const OpenArchive&>(required(archive, "archive"));
}

}  // namespace d4r::reader

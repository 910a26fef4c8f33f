// Reads ranges of a state across its chunks.
#include "compare/states.h"

namespace d4r::compare {

Bytes State::read(std::uint64_t offset, std::uint64_t length) const {
    if (!fits_within(offset, length, size())) {
        fail("{} bytes at offset {} run past the end of a resource of {} bytes", length, offset, size());
    }
    Bytes bytes;
    bytes.reserve(length);
    Buffer buffer;
    while (bytes.size() < length) {
        const std::uint64_t position = offset + bytes.size();
        const ByteView rest = view(position / chunk_bytes, buffer).subspan(position % chunk_bytes);
        const ByteView part = rest.first(std::min<std::uint64_t>(rest.size(), length - bytes.size()));
        bytes.insert(bytes.end(), part.begin(), part.end());
    }
    return bytes;
}

}  // namespace d4r::compare

// Messages are tagged fields, like an archive's records, but are never stored.
#include "replay/messages.h"

#include "formats/archive/fields.h"

namespace d4r::archive {

template <typename Io>
void describe(Io& io, Described<Io, compare::Difference> difference) {
    io(1, difference.written_bytes);
    io(2, difference.first_written);
    io(3, difference.last_written);
    io(4, difference.differing_bytes);
    io(5, difference.stray_bytes);
    io(6, difference.missed_bytes);
    io(7, difference.first_offset);
    io(8, difference.first_expected);
    io(9, difference.first_actual);
    io(10, difference.differing_texels);
    io(11, difference.squared_error);
    io(12, difference.largest_error);
    io(13, difference.non_finite_mismatches);
    io(14, difference.first_non_finite_offset);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::Finding> finding) {
    io(1, finding.kind);
    io(2, finding.line);
    io(3, finding.block.x);
    io(4, finding.block.y);
    io(5, finding.block.z);
    io(6, finding.thread.x);
    io(7, finding.thread.y);
    io(8, finding.thread.z);
    io(9, finding.message);
}

// Results leave out what the receiver can read from the archive.
template <typename Io>
void describe(Io& io, Described<Io, compare::ResourceResult> result) {
    io(1, result.verdict);
    io(2, result.difference);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::LaunchResult> result) {
    io(1, result.verdict);
    io(2, result.message);
    io(3, result.faulted);
    io(4, result.seconds);
    io(5, result.findings);
    io(6, result.resources);
}

template <typename Io>
void describe(Io& io, Described<Io, replay::Message> message) {
    io(1, message.kind);
    io(2, message.capabilities.device);
    io(3, message.capabilities.checks);
    io(4, message.capabilities.has_numerics);
    io(5, message.reason);
    io(6, message.result);
}

}  // namespace d4r::archive

namespace d4r::replay {

Bytes encode_message(const Message& message) {
    return archive::FieldWriter::encode(message);
}

Message decode_message(ByteView bytes) {
    Message message;
    archive::FieldReader::decode(bytes, message);
    return message;
}

}  // namespace d4r::replay

// Messages are tagged fields, like an archive's records, but are never stored.
#include "replay/messages.h"

#include "formats/archive/fields.h"
#include "replay/divergence_messages.h"
#include "replay/probe_messages.h"

namespace d4r::archive {

template <typename Io>
void describe(Io& io, Described<Io, compare::NumberDifference> numbers) {
    io(1, numbers.part.range.offset);
    io(2, numbers.part.range.size);
    io(3, numbers.part.type);
    io(4, numbers.written_values);
    io(5, numbers.differing_values);
    io(6, numbers.differing_bytes);
    io(7, numbers.squared_error);
    io(8, numbers.largest_error);
    io(9, numbers.largest_ulps);
    io(10, numbers.peak);
    io(11, numbers.nan_mismatches);
    io(12, numbers.infinity_mismatches);
    io(13, numbers.first_offset);
    io(14, numbers.first_expected);
    io(15, numbers.first_actual);
    io(16, numbers.absolute_error);
    io(17, numbers.largest_relative_error);
    io(18, numbers.given_peak);
    io(19, numbers.ulp_histogram);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::ByteRange> range) {
    io(1, range.offset);
    io(2, range.size);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::ChannelErrors> errors) {
    io(1, errors.squared);
    io(2, errors.absolute);
    io(3, errors.peak);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::WorstValue> worst) {
    io(1, worst.texel_offset);
    io(2, worst.channel);
    io(3, worst.expected);
    io(4, worst.actual);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::BoundingBox> box) {
    io(1, box.level);
    io(2, box.left);
    io(3, box.top);
    io(4, box.right);
    io(5, box.bottom);
}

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
    io(11, difference.channels);
    io(12, difference.largest_error);
    io(13, difference.largest_ulps);
    io(14, difference.non_finite_mismatches);
    io(15, difference.first_non_finite_offset);
    io(16, difference.ignored_channels);
    io(17, difference.typed);
    io(18, difference.started_apart);
    io(19, difference.last_offset);
    io(20, difference.range_count);
    io(21, difference.ranges);
    io(22, difference.worst);
    io(23, difference.box);
    io(24, difference.ignored_texels);
    io(25, difference.definition.peak);
    io(26, difference.definition.given_peak);
    io(27, difference.definition.clips);
    io(28, difference.definition.is_colour_only);
    io(29, difference.ssim);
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

template <typename Io>
void describe(Io& io, Described<Io, compare::ResourceResult> result) {
    io(1, result.use.resource);
    io(2, result.use.route);
    io(3, result.use.route_offset);
    io(4, result.use.route_holder);
    io(5, result.use.before);
    io(6, result.use.after);
    io(7, result.verdict);
    io(8, result.difference);
    io(9, result.is_zero_output);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::Reset> reset) {
    io(1, reset.resource);
    io(2, reset.range.offset);
    io(3, reset.range.size);
    io(4, reset.cause);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::KernelCost> cost) {
    io(1, cost.kernel);
    io(2, cost.figures.registers);
    io(3, cost.figures.scalar_registers);
    io(4, cost.figures.shared_bytes);
    io(5, cost.figures.spill_bytes);
    io(6, cost.figures.waves_per_simd);
    io(7, cost.figures.occupancy);
    io(8, cost.seconds);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::StageCost> cost) {
    io(1, cost.seconds);
    io(2, cost.kernels);
}

// These two leave out what the receiver knows from the archive and from the steps.
template <typename Io>
void describe(Io& io, Described<Io, compare::ReferenceRun> run) {
    io(1, run.cost);
}

template <typename Io>
void describe(Io& io, Described<Io, compare::LaunchResult> result) {
    io(1, result.verdict);
    io(2, result.message);
    io(3, result.faulted);
    io(4, result.seconds);
    io(5, result.findings);
    io(6, result.resources);
    io(7, result.tolerance.min_psnr);
    io(8, result.tolerance.max_ulps);
    io(9, result.tolerance.max_error);
    io(10, result.tolerance.max_differing_share);
    io(11, result.ignored);
    io(12, result.warnings);
    io(13, result.resets);
    io(14, result.poisoned_bytes);
    io(15, result.variation);
    io(16, result.cost);
    io(17, result.reference);
    io(18, result.suspects);
    io(19, result.tolerance.max_mean_error);
    io(20, result.tolerance.min_ssim);
    io(30, result.probes);
    io(40, result.divergence);
}

template <typename Io>
void describe(Io& io, Described<Io, replay::StateChange> change) {
    io(1, change.resource);
    io(2, change.before);
    io(3, change.after);
}

template <typename Io>
void describe(Io& io, Described<Io, replay::Message> message) {
    io(1, message.kind);
    io(2, message.capabilities.device);
    io(3, message.capabilities.checks);
    io(4, message.capabilities.has_numerics);
    io(5, message.capabilities.driver);
    io(6, message.reason);
    io(7, message.runs);
    io(8, message.chunk);
    io(9, message.changes);
    io(10, message.results);
    io(11, message.files);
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

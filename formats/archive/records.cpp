// The field numbers of every structure. They are released: add new ones at the end, and never reuse one.
#include "formats/archive/records.h"

#include "formats/archive/fields.h"
#include "formats/presented.h"

namespace d4r::archive {

template <typename Io>
void describe(Io& io, Described<Io, Dimensions> dimensions) {
    io(1, dimensions.x);
    io(2, dimensions.y);
    io(3, dimensions.z);
}

template <typename Io>
void describe(Io& io, Described<Io, LaunchShape> shape) {
    io(1, shape.grid);
    io(2, shape.block);
    io(3, shape.dynamic_shared_bytes);
    io(4, shape.cooperative);
}

template <typename Io>
void describe(Io& io, Described<Io, Parameter> parameter) {
    io(1, parameter.offset);
    io(2, parameter.size);
}

template <typename Io>
void describe(Io& io, Described<Io, Setting> setting) {
    io(1, setting.id);
    io(2, setting.value);
}

template <typename Io>
void describe(Io& io, Described<Io, LaunchAttribute> attribute) {
    io(1, attribute.id);
    io(2, attribute.value);
}

template <typename Io>
void describe(Io& io, Described<Io, std::pair<std::string, std::string>> setting) {
    io(1, setting.first);
    io(2, setting.second);
}

template <typename Io>
void describe(Io& io, Described<Io, Provenance> provenance) {
    io(1, provenance.tool_version);
    io(2, provenance.command);
    io(3, provenance.start_time);
    io(4, provenance.device_name);
    io(5, provenance.compute_capability);
    io(6, provenance.multiprocessors);
    io(7, provenance.driver_kind);
    io(8, provenance.driver_path);
    io(9, provenance.driver_version);
    io(10, provenance.settings);
}

template <typename Io>
void describe(Io& io, Described<Io, LinkInput> input) {
    io(1, input.type);
    io(2, input.image);
}

template <typename Io>
void describe(Io& io, Described<Io, Module> module) {
    io(1, module.id);
    io(2, module.image);
    io(3, module.link_inputs);
    io(4, module.jit_options);
}

template <typename Io>
void describe(Io& io, Described<Io, ImageShape> shape) {
    io(1, shape.texel.format);
    io(2, shape.texel.channels);
    io(3, shape.width);
    io(4, shape.height);
    io(5, shape.depth);
    io(6, shape.mip_levels);
    io(7, shape.flags);
}

template <typename Io>
void describe(Io& io, Described<Io, Sampler> sampler) {
    io(1, sampler.address_modes);
    io(2, sampler.filter);
    io(3, sampler.flags);
    io(4, sampler.max_anisotropy);
    io(5, sampler.mip_filter);
    io(6, sampler.mip_bias);
    io(7, sampler.min_mip_level);
    io(8, sampler.max_mip_level);
    io(9, sampler.border_bits);
}

template <typename Io>
void describe(Io& io, Described<Io, ResourceView> view) {
    io(1, view.format);
    io(2, view.width);
    io(3, view.height);
    io(4, view.depth);
    io(5, view.first_level);
    io(6, view.last_level);
    io(7, view.first_layer);
    io(8, view.last_layer);
}

template <typename Io>
void describe(Io& io, Described<Io, Resource> resource) {
    io(1, resource.id);
    io(2, resource.kind);
    io(3, resource.size);
    io(4, resource.address);
    io(5, resource.module);
    io(6, resource.name);
    io(7, resource.shape);
}

template <typename Io>
void describe(Io& io, Described<Io, ImageObject> object) {
    io(1, object.handle);
    io(2, object.resource);
    io(3, object.offset);
    io(4, object.description.kind);
    io(5, object.description.storage);
    io(6, object.description.shape);
    io(7, object.description.row_pitch);
    io(8, object.description.sampler);
    io(9, object.description.view);
}

template <typename Io>
void describe(Io& io, Described<Io, ResourceUse> use) {
    io(1, use.resource);
    io(2, use.route);
    io(3, use.route_offset);
    io(4, use.route_holder);
    io(5, use.before);
    io(6, use.after);
}

template <typename Io>
void describe(Io& io, Described<Io, Flaw> flaw) {
    io(1, flaw.kind);
    io(2, flaw.reason);
}

template <typename Io>
void describe(Io& io, Described<Io, Lean> lean) {
    io(1, lean.seed);
    io(2, lean.full_state);
    io(3, lean.kept_because);
}

template <typename Io>
void describe(Io& io, Described<Io, Launch> launch) {
    io(1, launch.index);
    io(2, launch.frame);
    io(3, launch.kernel);
    io(4, launch.module);
    io(5, launch.shape);
    io(6, launch.attributes);
    io(7, launch.function_attributes);
    io(8, launch.stream);
    io(9, launch.arguments);
    io(10, launch.parameters);
    io(11, launch.resources);
    io(12, launch.objects);
    io(13, launch.flaws);
    io.required(14, launch.lean);
}

template <typename Io>
void describe(Io& io, Described<Io, TransferEnd> end) {
    io(1, end.resource);
    io(2, end.offset);
    io(3, end.row_pitch);
    io(4, end.slice_pitch);
}

template <typename Io>
void describe(Io& io, Described<Io, Transfer> transfer) {
    io(1, transfer.kind);
    io(2, transfer.destination);
    io(3, transfer.source);
    io(4, transfer.row_bytes);
    io(5, transfer.rows);
    io(6, transfer.slices);
    io(7, transfer.pattern);
}

template <typename Io>
void describe(Io& io, Described<Io, Release> release) {
    io(1, release.resource);
}

template <typename Io>
void describe(Io& io, Described<Io, StoredDump> dump) {
    io(1, dump.launch);
    io(2, dump.content);
}

template <typename Io>
void describe(Io& io, Described<Io, PresentedImage> image) {
    io(1, image.frame);
    io(2, image.shape);
    io(3, image.texels);
    io(4, image.vulkan_format);
    io(5, image.colour_space);
}

template <typename Io>
void describe(Io& io, Described<Io, Gap> gap) {
    io(1, gap.reason);
}

template <typename Io>
void describe(Io& io, Described<Io, Directory::Page> page) {
    io(1, page.offset);
    io(2, page.first_major);
}

template <typename Io>
void describe(Io& io, Described<Io, Directory::Table> table) {
    io(1, table.type);
    io(2, table.required);
    io(3, table.entries);
    io(4, table.pages);
}

template <typename Io>
void describe(Io& io, Described<Io, Directory> directory) {
    io(1, directory.tables);
}

template <typename Record>
Bytes encode_record(const Record& record) {
    return FieldWriter::encode(record);
}

template <typename Record>
Record decode_record(ByteView payload) {
    Record record;
    FieldReader::decode(payload, record);
    return record;
}

template Bytes encode_record(const Provenance&);
template Provenance decode_record(ByteView);
template Bytes encode_record(const Module&);
template Module decode_record(ByteView);
template Bytes encode_record(const Resource&);
template Resource decode_record(ByteView);
template Bytes encode_record(const Release&);
template Release decode_record(ByteView);
template Bytes encode_record(const Transfer&);
template Transfer decode_record(ByteView);
template Bytes encode_record(const Launch&);
template Launch decode_record(ByteView);
template Bytes encode_record(const StoredDump&);
template StoredDump decode_record(ByteView);
template Bytes encode_record(const PresentedImage&);
template PresentedImage decode_record(ByteView);
template Bytes encode_record(const Gap&);
template Gap decode_record(ByteView);
template Bytes encode_record(const Directory&);
template Directory decode_record(ByteView);

}  // namespace d4r::archive

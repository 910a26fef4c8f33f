// Tells weights from inputs and state by what becomes of them over the whole recording.
#include "replay/regenerate/targets.h"

#include <algorithm>
#include <utility>

#include "formats/dumps/scanner.h"

namespace d4r::replay {

compare::ByteRange ResourcePart::range_in(const Resource& record, std::string_view option) const {
    if (range == compare::ByteRange{}) {
        return {0, record.size};
    }
    if (!fits_within(range.offset, range.size, record.size)) {
        fail("{}: {} at offset {} run past the end of resource {}, which has {}", option, counted(range.size, "byte"),
             range.offset, raw(resource), record.size);
    }
    if (const std::uint32_t bytes = type_in(record, {}).bytes(); range.offset % bytes != 0) {
        fail("{}: offset {} of resource {} is not a multiple of {}, the size of its values", option, range.offset,
             raw(resource), bytes);
    }
    return range;
}

ValueType ResourcePart::type_in(const Resource& record, std::optional<compare::ElementType> otherwise) const {
    if (!type && record.kind == ResourceKind::array && record.shape.texel.is_known()) {
        return {.texel = record.shape.texel};
    }
    return {.element = type ? type : otherwise};
}

std::vector<ResourcePart> resource_parts(std::string_view list, std::string_view option) {
    std::vector<ResourcePart> parts;
    while (!list.empty()) {
        const std::string_view item = list.substr(0, list.find(','));
        list.remove_prefix(std::min(item.size() + 1, list.size()));
        dumps::Scanner scanner{dumps::Scanner{item}.word()};
        const auto number = [&scanner](std::uint64_t& value) {
            return scanner.number(value, scanner.rest.starts_with("0x") ? 16 : 10);
        };
        std::uint64_t id = 0;
        ResourcePart part;
        bool is_sound = number(id);
        if (scanner.literal("@")) {
            is_sound = is_sound && number(part.range.offset) && scanner.literal(":") && number(part.range.size) &&
                       part.range.size != 0;
        }
        if (scanner.literal("=")) {
            part.type = compare::element_type_named(scanner.word());
            is_sound = is_sound && part.type;
        }
        if (!is_sound || !scanner.rest.empty()) {
            fail(
                "{} {}: expected ID[@OFFSET:BYTES][=TYPE], such as 3, 3=f16 or 3@4096:512=e4m3; `info --launch N` "
                "gives ids",
                option, item);
        }
        part.resource = ResourceId{id};
        parts.push_back(part);
    }
    if (parts.empty()) {
        fail("{} needs a value", option);
    }
    return parts;
}

std::map<ResourceId, Role> roles_in(const ArchiveReader& archive, std::span<const LaunchEntry> selected) {
    std::map<ResourceId, Role> roles;
    std::map<ResourceId, Content> firsts;
    std::set<ResourceId> reached;
    const auto raise = [&roles](ResourceId resource, Role role) {
        Role& known = roles[resource];
        return std::exchange(known, std::max(known, role)) < role;
    };
    for (const LaunchEntry& entry : archive.launches()) {
        const bool is_selected = std::ranges::binary_search(selected, entry.index, {}, &LaunchEntry::index);
        for (const ResourceUse& use : archive.launch(entry).resources) {
            const auto [first, is_new] = firsts.try_emplace(use.resource, use.before);
            if (is_new) {
                const ResourceKind kind = archive.resource(use.resource).kind;
                raise(use.resource, kind == ResourceKind::module_global ? Role::fixed
                                    : kind == ResourceKind::array       ? Role::input
                                                                        : Role::weights);
            }
            raise(use.resource, use.before != use.after       ? Role::state
                                : use.before != first->second ? Role::input
                                                              : Role::weights);
            if (use.route == Route::memory) {
                raise(use.route_holder, Role::fixed);
            }
            if (is_selected) {
                reached.insert(use.resource);
            }
        }
    }
    // A copy may go by way of a buffer that no launch reaches, and may carry what an earlier one in the file brought.
    const auto transfers = archive.transfers();
    for (bool has_spread = true; std::exchange(has_spread, false);) {
        for (const auto& [offset, transfer] : transfers) {
            if (transfer.kind == TransferKind::copy && roles[transfer.source.resource] == Role::state) {
                has_spread = raise(transfer.destination.resource, Role::state) || has_spread;
            }
        }
    }
    std::erase_if(roles, [&reached](const auto& entry) { return !reached.contains(entry.first); });
    return roles;
}

}  // namespace d4r::replay

// A loose record is a type, a byte of flags, a 16-bit length and the payload. A chunk is its header and its plain
// bytes. When those change, so do its id and its size in all the records after it.
#include "tests/fuzz/loose_archive.h"

#include "formats/archive/codec.h"
#include "formats/archive/fields.h"
#include "tests/fuzz/mutation.h"

namespace d4r::fuzz {
namespace {

using archive::ChunkHeader;
using archive::RecordType;

constexpr std::uint8_t is_packed_flag = 0x80;  // a chunk whose payload is taken as it is

struct LooseRecord {
    RecordType type{};
    std::uint8_t flags = 0;
    std::string payload;
};

std::vector<LooseRecord> records_in(std::string_view loose) {
    std::vector<LooseRecord> records;
    while (loose.size() >= 4) {
        const ByteView head = bytes_of(loose);
        const std::string_view payload = loose.substr(4, read_at<std::uint16_t>(head, 2));
        records.push_back(
            {RecordType{read_at<std::uint8_t>(head, 0)}, read_at<std::uint8_t>(head, 1), std::string(payload)});
        loose.remove_prefix(4 + payload.size());
    }
    return records;
}

template <typename Value>
std::string string_of(const Value& value) {
    return std::string(characters_of(archive::view_of(value)));
}

std::string joined(const std::vector<LooseRecord>& records) {
    std::string loose;
    for (const LooseRecord& record : records) {
        const auto size = static_cast<std::uint16_t>(record.payload.size());
        loose += string_of(static_cast<std::uint8_t>(record.type)) + string_of(record.flags) + string_of(size);
        loose.append(record.payload, 0, size);
    }
    return loose;
}

archive::ChunkCodec& shared_codec() {
    static archive::ChunkCodec codec;
    return codec;
}

void replace_everywhere(std::span<LooseRecord> records, const std::string& from, const std::string& to) {
    for (LooseRecord& record : from == to ? std::span<LooseRecord>() : records) {
        for (std::size_t at = 0; (at = record.payload.find(from, at)) != std::string::npos; at += to.size()) {
            record.payload.replace(at, from.size(), to);
        }
    }
}

void pack_chunk(LooseRecord& chunk, std::span<LooseRecord> later) {
    const auto was = read_at<ChunkHeader>(bytes_of(chunk.payload), 0);
    const ByteView plain = bytes_of(chunk.payload).subspan(sizeof was);
    const ChunkId id = digest_of(plain);
    replace_everywhere(later, string_of(Content{.root = was.id, .size = was.size}),
                       string_of(Content{.root = id, .size = plain.size()}));
    replace_everywhere(later, string_of(was.id), string_of(id));
    chunk.payload = characters_of(shared_codec().pack(id, plain, was.planes));
}

struct TaggedField {
    std::uint64_t key = 0;
    std::uint64_t number = 0;
    std::string bytes;
};

std::optional<std::uint64_t> take_varint(std::string_view& rest) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest.empty(); shift += 7) {
        const auto byte = static_cast<std::uint8_t>(rest.front());
        rest.remove_prefix(1);
        value |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    return std::nullopt;
}

std::string varint_of(std::uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7) {
        bytes += static_cast<char>(value | 0x80);
    }
    return bytes + static_cast<char>(value);
}

// Empty if the payload is something else.
std::vector<TaggedField> fields_in(std::string_view payload) {
    std::vector<TaggedField> fields;
    while (!payload.empty()) {
        const auto key = take_varint(payload);
        const auto number = take_varint(payload);
        const std::uint64_t size = key && number && (*key & archive::field_holds_bytes) != 0 ? *number : 0;
        if (!key || !number || *key < 4 || size > payload.size()) {
            return {};
        }
        fields.push_back({*key, *number, std::string(payload.substr(0, size))});
        payload.remove_prefix(size);
    }
    return fields;
}

void mutate_fields(std::string& payload, Random& random) {
    std::vector<TaggedField> fields = fields_in(payload);
    if (fields.empty()) {
        return mutate_bytes(payload, random);
    }
    const auto field = fields.begin() + static_cast<std::ptrdiff_t>(random() % fields.size());
    switch (random() % 10) {
        case 0: fields.erase(field); break;
        case 1: fields.insert(field, TaggedField(*field)); break;
        case 2: fields.insert(field + 1, {(field->key / 4 + 1) * 4 + random() % 2, edge_number(random)}); break;
        default:
            if ((field->key & archive::field_holds_bytes) != 0) {
                mutate_fields(field->bytes, random);
            } else {
                field->number = random() % 3 == 0 ? random() % 256 : edge_number(random);
            }
    }
    payload.clear();
    for (const TaggedField& each : fields) {
        const bool holds_bytes = (each.key & archive::field_holds_bytes) != 0;
        payload += varint_of(each.key) + varint_of(holds_bytes ? each.bytes.size() : each.number) + each.bytes;
    }
}

}  // namespace

std::string loosened(const std::filesystem::path& archive, bool keeps_index) {
    const archive::RecordFile file(archive);
    std::vector<LooseRecord> records;
    std::uint64_t offset = archive::file_header_bytes;
    while (const auto header = file.header_at(offset)) {
        Bytes payload = file.read_record(offset, header->type);
        auto flags = static_cast<std::uint8_t>(header->flags);
        offset += header->record_bytes();
        if (header->type == RecordType::chunk) {
            const auto chunk = read_at<ChunkHeader>(payload, 0);
            // The stored index holds only while every record keeps its length.
            if (keeps_index || chunk.size > 8192) {
                flags |= is_packed_flag;
            } else {
                const Bytes packed = payload;
                payload.resize(sizeof chunk + chunk.size);
                shared_codec().unpack(packed, chunk.id, MutableByteView(payload).subspan(sizeof chunk));
            }
        }
        if (keeps_index || is_indexed(header->type)) {
            records.push_back({header->type, flags, std::string(characters_of(payload))});
        }
    }
    return joined(records);
}

Bytes sealed(std::string_view loose) {
    std::vector<LooseRecord> records = records_in(loose);
    std::string file(characters_of(archive::file_header()));
    archive::EndPayload end;
    for (std::size_t index = 0; index < records.size(); ++index) {
        LooseRecord& record = records[index];
        end.own_offset = file.size();
        if (record.type == RecordType::chunk && (record.flags & is_packed_flag) == 0 &&
            record.payload.size() > sizeof(ChunkHeader)) {
            pack_chunk(record, std::span(records).subspan(index + 1));
        } else if (record.type == RecordType::directory) {
            end.directory_offset = file.size();
        } else if (record.type == RecordType::end && record.flags == 0) {
            record.payload = string_of(end);
        }
        file += string_of(archive::header_for(record.type, bytes_of(record.payload), record.flags & ~is_packed_flag));
        file += record.payload;
    }
    return copy_of(bytes_of(file));
}

void mutate_loose_archive(std::string& loose, Random& random) {
    std::vector<LooseRecord> records = records_in(loose);
    if (records.empty() || random() % 16 == 0) {
        return mutate_bytes(loose, random);
    }
    const auto any_record = [&] { return records.begin() + static_cast<std::ptrdiff_t>(random() % records.size()); };
    switch (random() % 16) {
        case 0: records.erase(any_record()); break;
        case 1: records.insert(any_record(), LooseRecord(*any_record())); break;
        default: mutate_fields(any_record()->payload, random);
    }
    loose = joined(records);
}

}  // namespace d4r::fuzz

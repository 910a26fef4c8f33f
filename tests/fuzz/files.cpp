// The other files that the commands read: PNG, EXR, .npy, the JSON reports of shards, and stage dumps.
#include <zlib.h>

#include "compare/ci/merge.h"
#include "compare/ci/outline.h"
#include "formats/archive/reader.h"
#include "formats/files/npy.h"
#include "formats/stage_dump.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"

namespace d4r::fuzz {
namespace {

Bytes with_png_checksums(std::string_view input) {
    Bytes file = copy_of(bytes_of(input));
    for (std::uint64_t offset = 8; fits_within(offset, 12, file.size());) {
        const std::uint64_t checked = 4 + std::uint64_t{__builtin_bswap32(read_at<std::uint32_t>(file, offset))};
        if (fits_within(offset + 4, checked + 4, file.size())) {
            const auto sum = crc32(0, reinterpret_cast<const Bytef*>(&file[offset + 4]), checked);
            write_at(file, offset + 4 + checked, __builtin_bswap32(sum));
        }
        offset += checked + 8;
    }
    return file;
}

void check_picture(const Picture& picture) {
    require(picture.texels.size() == picture.shape.byte_size(), "a picture has the texels of its shape");
}

void read_reports(std::string_view input) {
    const std::filesystem::path folder = unpacked_folder(input);
    const compare::Merged merged = compare::merge_reports({folder / "1.json", folder / "2.json"});
    const compare::Outline outline = compare::outline_of(merged.json);
    junit_report(outline);
    markdown_report(outline);
}

void run_files(std::string_view input) {
    if (input.starts_with("\x89PNG")) {
        check_picture(decode_png(with_png_checksums(input)));
    } else if (input.starts_with("v/1\x01")) {
        check_picture(decode_exr(bytes_of(input)));
    } else if (input.starts_with("\x93NUMPY")) {
        check_picture(picture_of(decode_npy(bytes_of(input))));
    } else if (input.starts_with('\n')) {
        read_reports(input);
    } else {
        const StageDump dump = decode_stage_dump(bytes_of(input));
        require(decode_stage_dump(encode_stage_dump(dump)) == dump, "a stage dump is stored as it is");
        if (dump.matrix && !dump.samples.empty()) {
            matrix_of(dump, dump.samples[0]);
        }
    }
}

std::string shard_report(int index) {
    return packed_file(text("{}.json", index), text(R"({{"schema": 1, "verdict": "fail", "reason": "r", "archive": "a",
"reference": {{"name": "recorded"}}, "engine": "e", "devices": [{{"backend": "cpu", "device": "d"}}], "warnings": ["w"],
"shard": {{"index": {0}, "count": 2, "job": "j", "total_launches": 2}}, "counts": {{"different": 1}},
"fallbacks": [{{"kernel": "k", "reason": "r", "launches": 1}}], "first_divergence": {{"launch": 1, "line": 8}},
"launches": [{{"index": {0}, "frame": 1, "kernel": "_Z1kPf", "verdict": "different", "seconds": 0.5, "notes": ["n"],
"resources": [{{"psnr": 40.5, "values": [{{"psnr": 3}}]}}]}}]}})",
                                                    index));
}

Inputs files_seeds() {
    Inputs seeds{shard_report(1) + shard_report(2)};
    for (const char* name : {"rgba8", "r16", "rg16f", "rgba32f", "r32u"}) {
        const ImageShape shape{texel_format_named(name).value(), 5, 3};
        const Bytes texels(shape.byte_size(), std::byte{0x3c});
        for (const Bytes& file :
             {encode_png(shape, texels), encode_exr(shape, texels), encode_npy(array_of(shape, texels))}) {
            seeds.emplace_back(characters_of(file));
        }
    }
    for (const std::filesystem::path& path : seed_archives()) {
        for (const StageDump& dump : ArchiveReader(path).stage_dumps(1)) {
            seeds.emplace_back(characters_of(encode_stage_dump(dump)));
        }
    }
    return seeds;
}

void mutate_file(std::string& input, Random& random) {
    const bool is_text = input.starts_with('\n') || input.starts_with("\x93NUMPY");
    (is_text ? mutate_text : mutate_bytes)(input, random);
}

Inputs files_vocabulary() {
    return {R"(["archives", "merged", "pass", "error", null, [], {}, True, '>i8'])"};
}

}  // namespace

const Target files_target{"files", run_files, files_seeds, mutate_file, files_vocabulary};

}  // namespace d4r::fuzz

// Reads the checkout's files and the literals in its tests, and writes a few archives.
#include "tests/fuzz/seeds.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <set>

#include "formats/files.h"
#include "formats/image_window.h"
#include "formats/presented.h"
#include "formats/stage_dump.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::fuzz {
namespace {

constexpr std::string_view file_mark = "\n=== ";

std::set<std::filesystem::path> paths_under(const std::filesystem::path& folder) {
    std::set<std::filesystem::path> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) {
            paths.insert(entry.path());
        }
    }
    return paths;
}

// `place` is at the opening quote, and is left at the closing one.
std::string literal_at(std::string_view source, std::size_t& place) {
    if (place > 0 && source[place - 1] == 'R') {
        const std::size_t open = source.find('(', place);
        const std::string closing = text("){}\"", source.substr(place + 1, open - place - 1));
        const std::size_t end = std::min(source.find(closing, open), source.size());
        place = end + closing.size() - 1;
        return std::string(source.substr(std::min(open + 1, end), end - open - 1));
    }
    std::string literal;
    while (++place + 1 < source.size() && source[place] != '"' && source[place] != '\n') {
        const bool is_escaped = source[place] == '\\';
        place += is_escaped ? 1 : 0;
        literal += is_escaped && source[place] == 'n' ? '\n' : source[place];
    }
    return literal;
}

std::string without_doubled_braces(std::string literal) {
    if (literal.find("{{") != std::string::npos) {
        const auto is_doubled = [](char first, char second) {
            return first == second && (first == '{' || first == '}');
        };
        for (std::size_t place = 0; place + 1 < literal.size(); ++place) {
            literal.erase(place, is_doubled(literal[place], literal[place + 1]) ? 1 : 0);
        }
    }
    return literal;
}

void write_varied_archive(const std::filesystem::path& path, bool is_lean) {
    test::Recording recording(path, ".version 7.0 .target sm_80 .global .u32 g; .entry k(.param .u64 p) { ret; }");
    std::vector<std::uint16_t> ramp(96);
    std::iota(ramp.begin(), ramp.end(), 0);
    const Bytes numbers = test::bytes_from(ramp);
    const ImageShape shape{{ChannelFormat::float16, 4}, 6, 4};
    const ResourceId buffer = recording.buffer(numbers);
    const ResourceId tree = recording.buffer(Bytes(2 * chunk_bytes));
    const ResourceId image = recording.image(shape);
    const ResourceId global = recording.global("g", Bytes(4));
    Bytes two_chunks(2 * chunk_bytes);
    std::fill_n(two_chunks.begin(), chunk_bytes, std::byte{7});

    Launch launch = recording.next("_Z1kPf", {{buffer}, {tree, two_chunks}, {image, numbers}, {global}});
    ImageObject pitched{ObjectHandle{99}, buffer};
    pitched.description.kind = ObjectKind::texture;
    pitched.description.storage = ImageStorage::pitched;
    pitched.description.shape = {{ChannelFormat::unsigned8, 2}, 4, 4};
    pitched.description.row_pitch = 32;
    launch.objects.push_back(pitched);
    launch.objects.push_back({ObjectHandle{98}, image, 0, {.shape = shape, .view = as_resource_view({})}});
    launch.attributes.push_back({4, Bytes(4, std::byte{1})});
    launch.function_attributes.push_back({8, 65536});
    launch.lean = is_lean ? std::optional(Lean{1, 1, "first"}) : std::nullopt;
    recording.writer.write(launch);

    StageDump dump{.launch = 1, .name = "sums", .block_shape = {32, 1, 1}};
    dump.registers = {{"%r1", ValueType::f16x2}, {"%r2", ValueType::f16x2}};
    dump.samples.push_back({.block = {0, 0, 0}, .threads = {0, 5}, .words = {1, 2, 3, 4}});
    dump.matrix = is_lean ? std::nullopt : std::optional(MatrixForm{});
    recording.writer.write(dump);
    recording.writer.write(Transfer{TransferKind::copy, {buffer, 8, 16, 64}, {image, 0, 48, 96}, 8, 2, 2});
    launch = recording.next("k", {{buffer, Bytes(numbers.size())}});
    launch.flaws.push_back({FlawKind::raced, "another stream"});
    recording.writer.write(launch);
    recording.writer.write(PresentedImage{1, shape, recording.writer.store(numbers)});
    recording.writer.write_release(buffer);
    recording.writer.write_gap("a graph");
    recording.writer.finish();
}

}  // namespace

std::string contents_of(const std::filesystem::path& path) {
    return std::string(characters_of(read_file(path)));
}

Inputs files_under(const std::string& folder, std::string_view ending, std::size_t most_bytes) {
    Inputs files;
    for (const std::filesystem::path& path : paths_under(test::source_path(folder))) {
        if (path.string().ends_with(ending) && file_size(path) <= most_bytes) {
            files.push_back(contents_of(path));
        }
    }
    return files;
}

Inputs literals_under(const std::string& folder) {
    std::set<std::string> literals;
    for (const std::string& source : files_under(folder, ".cpp", SIZE_MAX)) {
        for (std::size_t place = 0; (place = source.find('"', place)) != std::string::npos; ++place) {
            literals.insert(without_doubled_braces(literal_at(source, place)));
        }
    }
    return {literals.begin(), literals.end()};
}

std::string packed_file(std::string_view name, std::string_view contents) {
    return text("{}{}\n{}", file_mark, name, contents);
}

std::string packed_folder(const std::filesystem::path& folder) {
    std::string input;
    for (const std::filesystem::path& path : paths_under(folder)) {
        input += file_size(path) > 4096 ? "" : packed_file(path.lexically_relative(folder).string(), contents_of(path));
    }
    return input;
}

std::filesystem::path unpacked_folder(std::string_view input) {
    constexpr std::size_t longest_name = 200;
    std::filesystem::path folder = fresh_folder();
    for (std::size_t mark = input.find(file_mark); mark != std::string_view::npos;) {
        const std::size_t start = mark + file_mark.size();
        mark = input.find(file_mark, start);
        const std::string_view part = input.substr(start, mark - start);
        const std::string_view name = part.substr(0, part.find('\n'));
        // Whatever the input says, its files stay in the folder.
        if (name.size() <= longest_name && name.find("..") == name.npos && name.find('\0') == name.npos) {
            const std::filesystem::path path = text("{}/{}", folder.string(), name);
            std::error_code ignored;
            create_directories(path.parent_path(), ignored);
            std::ofstream(path, std::ios::binary) << part.substr(std::min(name.size() + 1, part.size()));
        }
    }
    return folder;
}

std::vector<std::filesystem::path> seed_archives() {
    const std::filesystem::path folder = fresh_folder();
    write_varied_archive(folder / "full.d4r", false);
    write_varied_archive(folder / "lean.d4r", true);
    return {folder / "full.d4r", folder / "lean.d4r", test::source_path("tests/formats/archive/version1.d4r"),
            test::source_path("tests/hardware/recordings/runtime.d4r")};
}

}  // namespace d4r::fuzz

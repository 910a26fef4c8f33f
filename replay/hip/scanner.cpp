// Compiles changes.hip for the device, keeps the result in the cache, and launches it.
#include "replay/hip/scanner.h"

#include <cstdio>

#include "formats/files.h"
#include "replay/hip/compiler.h"

namespace d4r::replay::hip {

static_assert(chunk_bytes == 65536, "changes.hip gives each block one chunk");

Bytes Scanner::compiled() const {
    const CompileRequest request{.source = support_folder() / "hip/changes.hip", .target = device_.target()};
    if (cache_folder_.empty()) {
        return compile_hip(request).image;
    }
    const std::uint64_t key = checksum_of(bytes_of(hip_compiler_identity(request.target) + request.target),
                                          checksum_of(read_file(request.source), 0));
    const std::filesystem::path path = cache_folder_ / text("hip-changes-{:016x}", key);
    // The file ends in a checksum of the rest.
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) && std::filesystem::file_size(path, ignored) > sizeof key) {
        Bytes image = read_file(path);
        const auto checksum = read_at<std::uint64_t>(image, image.size() - sizeof key);
        image.resize(image.size() - sizeof key);
        if (checksum == checksum_of(image, key)) {
            return image;
        }
    }
    Bytes image = compile_hip(request).image;
    Bytes stored = image;
    stored.resize(image.size() + sizeof key);
    write_at(stored, image.size(), checksum_of(image, key));
    try {
        std::filesystem::create_directories(cache_folder_, ignored);
        write_file(path, stored);
    } catch (const Error&) {
        return image;  // A cache that cannot be written only costs time.
    }
    return image;
}

bool Scanner::is_available() {
    if (!std::exchange(has_tried_, true)) {
        try {
            module_.emplace(device_, compiled());
        } catch (const Error& error) {
            std::fprintf(stderr, "hip: whole buffers are read back after each launch, which is slower, because %s\n",
                         error.what());
        }
    }
    return module_.has_value();
}

std::vector<std::uint64_t> Scanner::changed_chunks(DeviceRange range, Handle copy) {
    Bytes flags(chunk_count(range.size));
    if (flags.size() > flag_capacity_) {
        flags_ = device_.allocate(round_up(flags.size(), chunk_bytes));
        flag_capacity_ = round_up(flags.size(), chunk_bytes);
    }
    const std::array<std::uint64_t, 4> arguments{range.start, copy, range.size, flags_.get()};
    const LaunchShape shape{.grid = {static_cast<std::uint32_t>(flags.size())}, .block = {256}};
    const Step step = module_.value().step_for({"d4r_find_changes", shape}, std::as_bytes(std::span(arguments)));
    check(device_.runtime().clear(flags_.get(), flags.size()));
    check(device_.runtime().launch(step.function, shape, step.arguments));
    device_.read(flags, flags_.get());
    std::vector<std::uint64_t> changed;
    for (std::uint64_t index = 0; index < flags.size(); ++index) {
        if (flags[index] != std::byte{0}) {
            changed.push_back(index);
        }
    }
    return changed;
}

}  // namespace d4r::replay::hip

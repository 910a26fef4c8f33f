// Parses d4r's manifests and file names, and joins them by sequence number and kernel.
#include "formats/dumps/launch_dumps.h"

#include <algorithm>
#include <set>

#include "formats/dumps/scanner.h"
#include "formats/files.h"
#include "formats/text_files.h"
#include "formats/words.h"

namespace d4r::dumps {
namespace {

namespace fs = std::filesystem;

fs::path if_file(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) ? path : fs::path();
}

bool is_folder(const fs::path& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

class ManifestReader {
public:
    explicit ManifestReader(DumpedLaunch& launch) : launch_(launch) {}

    void read(std::string_view manifest) {
        Scanner lines{manifest};
        for (std::size_t number = 1; !lines.rest.empty(); ++number) {
            const std::string_view whole = lines.rest.substr(0, lines.rest.find('\n'));
            lines.rest.remove_prefix(std::min(whole.size() + 1, lines.rest.size()));
            Scanner line{whole.substr(0, whole.find('#'))};
            const std::string keyword = words::lower_case(line.word());
            if (!read_line(keyword, line)) {
                fail("line {} of manifest.txt is not a sound {} line", number, keyword);
            }
        }
        if (launch_.kernel.empty() || !has_shape_) {
            fail("manifest.txt lacks its {} line", has_shape_ ? "kernel" : "launch");
        }
        launch_.arguments = argument_bytes_ == 0U ? Bytes() : read_file(launch_.folder / "args.bin");
        if (argument_bytes_ && *argument_bytes_ != launch_.arguments.size()) {
            fail("args.bin has {}, but manifest.txt says {}", counted(launch_.arguments.size(), "byte"),
                 *argument_bytes_);
        }
        if (words_end_ > launch_.arguments.size()) {
            fail("manifest.txt names argument byte {}, but there are only {}", words_end_ - 8,
                 launch_.arguments.size());
        }
    }

private:
    // d4r's own readers skip lines that they do not know, too.
    bool read_line(std::string_view keyword, Scanner& line) {
        if (keyword == "kernel") {
            launch_.kernel = line.word();
            return !launch_.kernel.empty();
        }
        if (keyword == "launch") {
            LaunchShape& shape = launch_.shape;
            has_shape_ = true;
            return read_dimensions(line, shape.grid) && read_dimensions(line, shape.block) &&
                   line.number_word(shape.dynamic_shared_bytes);
        }
        if (keyword == "args") {
            return line.number_word(argument_bytes_.emplace());
        }
        if (keyword == "texture" || keyword == "surface") {
            DumpedImage& image = launch_.images.emplace_back();
            image.kind = keyword == "texture" ? ObjectKind::texture : ObjectKind::surface;
            return read_argument(line, image.argument);
        }
        return keyword == "alloc" ? read_allocation(line) : keyword != "pointer" || read_pointer(line);
    }

    static bool read_dimensions(Scanner& line, Dimensions& size) {
        return line.number_word(size.x) && line.number_word(size.y) && line.number_word(size.z) &&
               std::min({size.x, size.y, size.z}) != 0;
    }

    bool read_argument(Scanner& line, std::uint32_t& offset) {
        const bool sound = line.number_word(offset);
        words_end_ = std::max(words_end_, std::uint64_t{offset} + 8);
        return sound;
    }

    bool read_allocation(Scanner& line) {
        std::uint32_t index = 0;
        std::uint64_t base = 0;
        DumpedAllocation allocation;
        if (!line.number_word(index) || !line.number_word(base, 16) || !line.number_word(allocation.size) ||
            !places_.emplace(index, launch_.allocations.size()).second) {
            return false;
        }
        const std::string name = text("alloc-{}.bin", index);
        allocation.address = DeviceAddress{base};
        allocation.before = if_file(launch_.folder / name);
        allocation.after = if_file(launch_.folder / "gpu-output" / name);
        launch_.allocations.push_back(std::move(allocation));
        return true;
    }

    bool read_pointer(Scanner& line) {
        std::uint32_t offset = 0;
        std::uint32_t index = 0;
        std::uint64_t delta = 0;
        if (!read_argument(line, offset) || !line.number_word(index) || !line.number_word(delta) ||
            !places_.contains(index)) {
            return false;
        }
        DumpedAllocation& allocation = launch_.allocations[places_[index]];
        if (!allocation.argument || offset < *allocation.argument) {
            allocation.argument = offset;
            allocation.delta = delta;
        }
        return delta <= allocation.size;
    }

    DumpedLaunch& launch_;
    std::map<std::uint32_t, std::size_t> places_;
    std::optional<std::uint64_t> argument_bytes_;
    std::uint64_t words_end_ = 0;
    bool has_shape_ = false;
};

class DumpFinder {
public:
    void search(const fs::path& folder) {
        if (!if_file(folder / "manifest.txt").empty()) {
            replay_folders_.push_back(folder);
            return;
        }
        for (const fs::path& path : entries_of(folder)) {
            const std::string name = path.filename().string();
            if (is_folder(path) && (name == "replay" || name == "dump" || name == "run")) {
                search_subfolder(path);
            } else {
                consider(path);
            }
        }
    }

    DumpedCapture result() {
        for (const fs::path& folder : replay_folders_) {
            noting_problems(folder, [&] { add_replay_folder(folder); });
        }
        for (const fs::path& file : dump_files_) {
            noting_problems(file, [&] { add_dump_file(file); });
        }
        for (auto& [key, launch] : launches_) {
            std::ranges::stable_sort(launch.images, {}, &DumpedImage::argument);
            capture_.counts_per_kernel |= !capture_.launches.empty() && capture_.launches.back().sequence == key.first;
            capture_.launches.push_back(std::move(launch));
        }
        return std::move(capture_);
    }

private:
    void search_subfolder(const fs::path& folder) {
        for (const fs::path& path : entries_of(folder)) {
            consider(path);
        }
    }

    void consider(const fs::path& path) {
        const std::string name = path.filename().string();
        std::error_code ignored;
        if (!seen_.insert(fs::absolute(path, ignored).lexically_normal()).second) {
            return;
        }
        if (name.starts_with("replay-") && is_folder(path)) {
            replay_folders_.push_back(path);
        } else if (name.starts_with("launch-") && name.ends_with(".bin")) {
            dump_files_.push_back(path);
        } else if (name == "run.log") {
            capture_.log = path;
        }
    }

    template <typename Work>
    void noting_problems(const fs::path& path, const Work& work) {
        try {
            work();
        } catch (const Error& error) {
            capture_.problems.push_back(text("{}: {}", path.string(), error.what()));
        }
    }

    void add_replay_folder(const fs::path& folder) {
        DumpedLaunch launch{.folder = folder};
        std::error_code ignored;
        const std::string name = fs::canonical(folder, ignored).filename().string();
        Scanner scanner{name};
        const bool has_own_name = scanner.literal("replay-") && scanner.number(launch.sequence) && scanner.literal("-");
        if (!has_own_name) {
            launch.sequence = launches_.size() + 1;
        }
        ManifestReader(launch).read(read_text_file(folder / "manifest.txt"));
        capture_.counts_per_kernel |= is_folder(folder / "gpu-output");
        // The dump files spell the kernel as the directory does, which may be shorter than the manifest's.
        const std::pair key(launch.sequence, has_own_name ? std::string(scanner.rest) : launch.kernel);
        if (!launches_.emplace(key, std::move(launch)).second) {
            fail("another directory also holds launch {} of {}", key.first, key.second);
        }
    }

    // launch-SEQ-KERNEL-argOFF-KIND-SHAPE-fmtN.bin
    void add_dump_file(const fs::path& file) {
        const std::string name = file.filename().string();
        const std::size_t kernel_end = std::min(name.rfind("-arg"), name.size());
        Scanner head{std::string_view(name).substr(0, kernel_end)};
        Scanner tail{std::string_view(name).substr(kernel_end)};
        std::uint64_t sequence = 0;
        std::uint32_t argument = 0;
        if (head.literal("launch-") && head.number(sequence) && head.literal("-") && !head.rest.empty() &&
            tail.literal("-arg") && tail.number(argument)) {
            const auto launch = [&]() -> DumpedLaunch& {
                const std::string kernel(head.rest);
                return launches_.try_emplace({sequence, kernel}, DumpedLaunch{sequence, kernel}).first->second;
            };
            if (DumpedAllocation allocation{.argument = argument, .after = file}; read_shape(tail, allocation)) {
                claim_argument(file, launch(), argument);
                return add_result(launch(), allocation);
            }
            if (DumpedImage image{.argument = argument, .after = file}; read_shape(tail, image)) {
                claim_argument(file, launch(), argument);
                return add_result(launch(), image);
            }
        }
        fail("its name is not launch-SEQ-KERNEL-argOFFSET-KIND-SHAPE-fmtN.bin");
    }

    static bool read_shape(Scanner name, DumpedAllocation& allocation) {
        std::uint64_t base = 0;
        const bool sound = name.literal("-buffer-base") && name.number(base, 16) && name.literal("+") &&
                           name.number(allocation.delta, 16) && name.literal("-fmt");
        allocation.address = DeviceAddress{base};
        return sound;
    }

    static bool read_shape(Scanner name, DumpedImage& image) {
        image.kind = name.literal("-surface-") ? ObjectKind::surface : ObjectKind::texture;
        ImageShape& shape = image.shape;
        std::uint32_t format = 0;
        const bool sound = (image.kind == ObjectKind::surface || name.literal("-texture-")) &&
                           name.number(shape.width) && name.literal("x") && name.number(shape.height) &&
                           name.literal("x") && name.number(shape.texel.channels) && name.literal("-fmt") &&
                           name.number(format);
        shape.texel.format = ChannelFormat{format};
        return sound && shape.width != 0;
    }

    // Dumps of two runs in one folder, or in two that are joined. Neither file may silently stand for the other.
    void claim_argument(const fs::path& file, const DumpedLaunch& launch, std::uint32_t argument) {
        const auto [first, is_new] = results_.try_emplace({&launch, argument}, file);
        if (!is_new) {
            fail("{} is also a dump of that launch and argument; keep each run's dumps in a folder of their own",
                 first->second.string());
        }
    }

    static void add_result(DumpedLaunch& launch, DumpedAllocation result) {
        const auto known = std::ranges::find(launch.allocations, result.address, &DumpedAllocation::address);
        if (known != launch.allocations.end()) {
            known->after = result.after;
            return;
        }
        std::error_code error;
        result.size = fs::file_size(result.after, error);
        if (error) {
            fail("{}", error.message());
        }
        launch.allocations.push_back(std::move(result));
    }

    static void add_result(DumpedLaunch& launch, DumpedImage result) {
        const auto known = std::ranges::find(launch.images, result.argument, &DumpedImage::argument);
        if (known == launch.images.end()) {
            launch.images.push_back(std::move(result));
        } else {
            *known = std::move(result);
        }
    }

    std::set<fs::path> seen_;
    std::vector<fs::path> replay_folders_;
    std::vector<fs::path> dump_files_;
    std::map<std::pair<std::uint64_t, std::string>, DumpedLaunch> launches_;
    std::map<std::pair<const DumpedLaunch*, std::uint32_t>, fs::path> results_;
    DumpedCapture capture_;
};

}  // namespace

DumpedCapture find_launch_dumps(const std::vector<fs::path>& folders) {
    DumpFinder finder;
    for (const fs::path& folder : folders) {
        finder.search(folder);
    }
    return finder.result();
}

std::string replay_folder_name(std::uint64_t sequence, std::string_view kernel) {
    return text("replay-{:06}-{}", sequence, kernel);
}

std::string dump_file_name(std::uint64_t sequence, std::string_view kernel, const DumpedAllocation& allocation) {
    return text("launch-{:03}-{}-arg{:03}-buffer-base{:#x}+{:#x}-fmt-1.bin", sequence, kernel,
                allocation.argument.value_or(0), raw(allocation.address), allocation.delta);
}

std::string dump_file_name(std::uint64_t sequence, std::string_view kernel, const DumpedImage& image) {
    const ImageShape& shape = image.shape;
    return text("launch-{:03}-{}-arg{:03}-{}-{}x{}x{}-fmt{}.bin", sequence, kernel, image.argument,
                image.kind == ObjectKind::texture ? "texture" : "surface", shape.width, shape.height,
                shape.texel.channels, raw(shape.texel.format));
}

}  // namespace d4r::dumps

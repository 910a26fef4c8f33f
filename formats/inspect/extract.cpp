// Streams contents to files a chunk at a time, leaving holes for zeros.
#include "formats/inspect/extract.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "formats/inspect/launch_detail.h"
#include "formats/module/image.h"
#include "formats/names.h"
#include "formats/parallel.h"

namespace d4r::inspect {
namespace {

namespace fs = std::filesystem;

// Disappears again unless it is kept, so that a failure leaves no file that looks whole.
class SparseFile {
public:
    explicit SparseFile(fs::path path)
        : path_(std::move(path)),
          descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666)) {
        check(descriptor_ >= 0);
    }
    ~SparseFile() {
        close(descriptor_);
        if (!kept_) {
            unlink(path_.c_str());
        }
    }
    SparseFile(const SparseFile&) = delete;
    SparseFile& operator=(const SparseFile&) = delete;

    void write(std::uint64_t offset, ByteView bytes) const {
        while (!bytes.empty()) {
            const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
            check(count > 0);
            bytes = bytes.subspan(count);
            offset += count;
        }
    }

    void keep(std::uint64_t size) {
        check(ftruncate(descriptor_, static_cast<off_t>(size)) == 0);
        kept_ = true;
    }

private:
    void check(bool succeeded) const {
        if (!succeeded) {
            fail("cannot write {}: {}", path_.string(), std::strerror(errno));
        }
    }

    fs::path path_;
    int descriptor_;
    bool kept_ = false;
};

fs::path made_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
        fail("cannot make the folder {}: {}", folder.string(), error.message());
    }
    return folder;
}

class Extractor {
public:
    Extractor(const ArchiveReader& archive, ExtractParts parts, const fs::path& folder)
        : archive_(archive), parts_(parts), folder_(made_folder(folder)) {}

    void add(const Launch& launch) {
        if (parts_.modules && launch.module != ModuleId{} && modules_.insert(launch.module).second) {
            const Module module = archive_.module(launch.module);
            add_code(text("module-{}", raw(module.id)), module.image);
            for (std::size_t index = 0; index < module.link_inputs.size(); ++index) {
                add_code(text("module-{}-input-{}", raw(module.id), index + 1), module.link_inputs[index].image);
            }
        }
        if (parts_.arguments || parts_.buffers || parts_.images) {
            add_launch(launch);
        }
    }

    Extracted totals() const { return totals_; }

private:
    void add_launch(const Launch& launch) {
        const fs::path folder =
            made_folder(folder_ / text("launch-{:06}-{}", launch.index, file_name_part(launch.kernel)));
        if (parts_.arguments) {
            add_file(folder / "arguments.bin", launch.arguments);
        }
        const Json json =
            launch_json(archive_, launch, [&](const Resource& resource, const ResourceUse& use, Json& item) {
                const bool image = resource.kind == ResourceKind::array;
                if (!(image ? parts_.images : parts_.buffers)) {
                    return;
                }
                const std::string suffix =
                    image && resource.shape.texel.is_known() ? resource.shape.texel.name() : "bin";
                const auto add_state = [&](const char* moment, const Content& content) {
                    std::string name =
                        text("{}-{}-{}.{}", image ? "image" : "buffer", raw(resource.id), moment, suffix);
                    add_content(folder / name, content);
                    return name;
                };
                const std::string before = add_state("before", use.before);
                item.set("before_file", before);
                item.set("after_file", use.after == use.before ? before : add_state("after", use.after));
            });
        add_file(folder / "launch.json", bytes_of(json.document()));
    }

    void add_code(const std::string& name, const Content& content) {
        const fs::path folder = made_folder(folder_ / "modules");
        const Bytes image = archive_.read(content);
        const ImageKind kind = image_kind(image);
        if (kind != ImageKind::ptx) {
            add_file(folder / (name + (kind == ImageKind::cubin ? ".cubin" : ".fatbin")), image);
        }
        if (const auto ptx = ptx_for(image, archive_.provenance().compute_capability)) {
            add_file(folder / (name + ".ptx"), bytes_of(*ptx));
        }
    }

    void add_file(const fs::path& path, ByteView bytes) {
        SparseFile file(path);
        file.write(0, bytes);
        keep(file, bytes.size());
    }

    void add_content(const fs::path& path, const Content& content) {
        const std::vector<ChunkId> chunks = archive_.chunks_of(content);
        SparseFile file(path);
        workers_.for_each(chunks.size(), [&](std::uint64_t index) {
            if (chunks[index] != zero_chunk_id) {
                std::array<std::byte, chunk_bytes> buffer;
                const MutableByteView chunk = std::span(buffer).first(chunk_size(content.size, index));
                archive_.read_chunk(chunks[index], chunk);
                file.write(index * chunk_bytes, chunk);
            }
        });
        keep(file, content.size);
    }

    void keep(SparseFile& file, std::uint64_t size) {
        file.keep(size);
        ++totals_.files;
        totals_.bytes += size;
    }

    const ArchiveReader& archive_;
    ExtractParts parts_;
    fs::path folder_;
    WorkerPool workers_;
    std::set<ModuleId> modules_;
    Extracted totals_;
};

}  // namespace

Extracted extract(const ArchiveReader& archive, std::span<const LaunchEntry> launches, ExtractParts parts,
                  const fs::path& folder, const std::function<void(std::uint64_t, std::uint64_t)>& progress) {
    Extractor extractor(archive, parts, folder);
    for (std::size_t done = 0; done < launches.size(); ++done) {
        progress(done, launches.size());
        try {
            extractor.add(archive.launch(launches[done]));
        } catch (const Error& error) {
            fail("launch {}: {}", launches[done].index, error.what());
        }
    }
    return extractor.totals();
}

}  // namespace d4r::inspect

// A manifest as plain, checked data, with its defaults and presets applied.
#pragma once

#include <map>

#include "compare/rules.h"
#include "formats/selection.h"
#include "replay/engine/expression.h"
#include "replay/native.h"

namespace d4r::replay::engine {

enum class FileType { ptx, cubin, cuda, spirv, glsl, hsaco, hip };
enum class Convention { ptx2glsl, rr };

// By the extension, in any letter case.
std::optional<FileType> file_type_of(const std::filesystem::path& file);
// In order of preference.
std::vector<std::string> backends_for(FileType type);

// One item of a repacked block: a value, or else recorded bytes.
struct PackedItem {
    std::optional<Expression> value;
    std::optional<compare::ElementType> type;  // of a value that is a number
    std::uint32_t recorded_offset = 0;
    std::optional<std::uint32_t> recorded_size;  // empty: the whole block
    std::optional<std::uint32_t> offset;
    std::string path;
};

struct BindingSpec {
    std::optional<Expression> at;  // empty: the argument block
    std::optional<Expression> size;
    std::optional<std::uint32_t> index;
};

struct WeightsSpec {
    std::uint32_t argument = 0;
    std::string file;
};

using Offsets = std::vector<std::uint32_t>;

// Each list that is present takes the place of what the PTX shows.
struct SiteLists {
    std::optional<Offsets> addresses;
    std::optional<Offsets> textures;
    std::optional<Offsets> surfaces;
};

// File names are as the manifest has them; Entry::locate finds them.
struct DispatchSpec {
    Node source;  // with all that it inherits
    FileType type = FileType::ptx;
    std::string file;
    std::string entry;
    std::vector<std::string> includes;
    std::vector<Define> defines;
    std::vector<std::string> options;
    std::string target;
    // If so, the code is the recorded kernel's with the recipe in `source` applied, and `file` is what that calls.
    bool is_spliced = false;
    std::vector<std::string> build;  // the command that makes a code object of the two

    std::size_t launch = 1;
    std::optional<Expression> when;
    std::vector<Expression> grid;
    std::vector<Expression> block;
    std::optional<Expression> shared_bytes;
    std::optional<std::vector<PackedItem>> arguments;
    std::vector<WeightsSpec> weights;
    std::optional<std::uint32_t> weights_argument;
    SiteLists sites;
    bool share_globals = true;

    Convention convention = Convention::ptx2glsl;
    std::optional<std::vector<BindingSpec>> bindings;
    std::optional<std::vector<BindingSpec>> extra_bindings;
    std::vector<PackedItem> push_constants;
    std::vector<std::pair<std::uint32_t, Expression>> constants;
    std::uint32_t subgroup_size = 0;
    bool optimize = true;

    bool is_shader() const { return type == FileType::spirv || type == FileType::glsl; }
};

struct BufferSpec {
    std::optional<Expression> size;
    std::string file;
    bool lasting = false;
};

// An output, a typed range or an ignored one.
struct RangeSpec {
    Expression at;
    std::optional<Expression> size;
    compare::ElementType type = compare::ElementType::u8;
    std::uint32_t channels = 1;
    std::uint32_t ignored_channels = 0;
};

struct Entry {
    Node source;                     // with all that it inherits
    std::string name;                // `kernels[2] ("encode")`
    std::vector<KernelPattern> run;  // one for each launch that it replaces
    std::optional<Expression> when;
    std::vector<std::uint64_t> ptx_hashes;
    bool optional = false;
    std::optional<std::string> fallback;
    std::string stand_in;  // if not empty: why the entry, though it runs, does not count as native
    std::string stages;    // the stage file of its kernels' probes, if it has one
    // A model's template tells how many argument bytes its stage was built for.
    std::optional<std::size_t> argument_bytes;

    std::vector<std::string> backends;
    std::vector<DispatchSpec> dispatches;
    std::map<std::string, BufferSpec> buffers;

    std::vector<RangeSpec> outputs;
    std::vector<RangeSpec> types;
    std::vector<RangeSpec> ignored;
    std::optional<compare::Tolerance> tolerance;
    compare::FigureCaps caps;

    std::filesystem::path manifest;  // the one that it stands in
    bool inherited = false;          // through "extends"

    // A file or folder that the entry names.
    std::filesystem::path locate(const std::string& given, const std::string& kernel = {}) const;
};

struct Manifest {
    std::filesystem::path path;
    std::vector<Entry> entries;
    std::vector<std::filesystem::path> other_files;  // sidecars, templates and manifests that were read for it
};

// With the kernel's name in place of each "{kernel}".
std::string with_kernel(std::string pattern, const std::string& kernel);

// `path` is the file that `root` stands for, and `depth` counts the manifests that extend it. Throws Error, naming the
// key.
Manifest manifest_from(const Node& root, const std::filesystem::path& path, int depth = 0);
// The same, naming the file too.
Manifest read_manifest(const std::filesystem::path& path, int depth = 0);

}  // namespace d4r::replay::engine

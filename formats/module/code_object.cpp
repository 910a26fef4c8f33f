// Reads a code object's symbols and its MessagePack note, as LLVM's AMDGPU user guide describes them.
#include "formats/module/code_object.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/module/elf.h"

namespace d4r {
namespace {

constexpr std::uint32_t metadata_note = 32;  // NT_AMDGPU_METADATA
// In a kernel descriptor: COMPUTE_PGM_RSRC1, and its WGP_MODE bit.
constexpr std::uint64_t first_resource_word_offset = 48;
constexpr std::uint32_t wgp_mode_bit = 1U << 29;

// Takes what it needs as the values stream by, so that neither the nesting nor the size of the note costs memory.
class MetadataReader final : public nlohmann::json_sax<nlohmann::json> {
public:
    explicit MetadataReader(CodeObject& object) : object_(object) {}

    bool number_unsigned(std::uint64_t value) override {
        static constexpr std::pair<std::string_view, std::uint64_t AmdKernel::*> fields[] = {
            {".vgpr_count", &AmdKernel::vgprs},
            {".sgpr_count", &AmdKernel::sgprs},
            {".group_segment_fixed_size", &AmdKernel::lds_bytes},
            {".private_segment_fixed_size", &AmdKernel::scratch_bytes},
            {".vgpr_spill_count", &AmdKernel::spilled_vgprs},
            {".sgpr_spill_count", &AmdKernel::spilled_sgprs},
            {".wavefront_size", &AmdKernel::wave_size},
            {".max_flat_workgroup_size", &AmdKernel::largest_workgroup}};
        for (const auto& [name, field] : fields) {
            if (in_kernel() && keys_.back() == name) {
                object_.kernels.back().*field = value;
            }
        }
        if (in_argument() && (keys_.back() == ".offset" || keys_.back() == ".size")) {
            argument_end_ += value;
        }
        return value <= UINT32_MAX || !(in_kernel() || in_argument());
    }

    bool string(std::string& value) override {
        if (keys_.size() == 1 && keys_.back() == "amdhsa.target") {
            object_.target = value.substr(std::min(value.find("gfx"), value.size()));
            object_.target.resize(std::min(object_.target.find(':'), object_.target.size()));
        } else if (in_kernel() && keys_.back() == ".name") {
            object_.kernels.back().name = value;
        } else if (in_argument() && keys_.back() == ".value_kind") {
            argument_is_hidden_ = value.starts_with("hidden_");
        }
        return true;
    }

    bool start_object(std::size_t /*size*/) override {
        keys_.emplace_back();
        if (keys_.size() == kernel_depth && keys_[0] == "amdhsa.kernels") {
            object_.kernels.emplace_back();
            kernel_is_open_ = true;
        } else if (in_argument()) {
            argument_end_ = 0;
            argument_is_hidden_ = false;
        }
        return keys_.size() <= deepest && object_.kernels.size() <= most_kernels;
    }

    bool end_object() override {
        if (in_argument() && !argument_is_hidden_) {
            object_.kernels.back().argument_bytes = std::max(object_.kernels.back().argument_bytes, argument_end_);
        }
        kernel_is_open_ = kernel_is_open_ && keys_.size() > kernel_depth;
        return end_array();
    }

    bool start_array(std::size_t /*size*/) override {
        keys_.emplace_back();
        return keys_.size() <= deepest;
    }

    bool end_array() override {
        keys_.pop_back();
        return true;
    }

    bool key(std::string& name) override {
        keys_.back() = name;
        return true;
    }

    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(std::int64_t value) override { return value < 0 || number_unsigned(value); }
    bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                     const nlohmann::json::exception& /*error*/) override {
        return false;
    }

private:
    static constexpr std::size_t kernel_depth = 3;  // the root, its list of kernels, and a kernel
    static constexpr std::size_t deepest = 16;
    static constexpr std::size_t most_kernels = 1 << 16;

    bool in_kernel() const { return kernel_is_open_ && keys_.size() == kernel_depth; }
    bool in_argument() const {
        return kernel_is_open_ && keys_.size() == kernel_depth + 2 && keys_[kernel_depth - 1] == ".args";
    }

    CodeObject& object_;
    std::vector<std::string> keys_;  // the current key of each open map; empty for a list
    bool kernel_is_open_ = false;
    std::uint64_t argument_end_ = 0;
    bool argument_is_hidden_ = false;
};

void read_notes(ByteView notes, CodeObject& object) {
    for (std::uint64_t offset = 0; offset < notes.size();) {
        const auto header = read_at<Elf64_Nhdr>(notes, offset);
        const std::uint64_t body_offset = offset + sizeof header + round_up(header.n_namesz, 4);
        const std::string_view body = characters_of(slice(notes, body_offset, header.n_descsz));
        MetadataReader reader(object);
        if (header.n_type == metadata_note &&
            !nlohmann::json::sax_parse(body.begin(), body.end(), &reader, nlohmann::json::input_format_t::msgpack)) {
            fail("its metadata note is damaged");
        }
        offset = body_offset + round_up(header.n_descsz, 4);
    }
}

std::uint32_t word_at(const ElfReader& elf, const Elf64_Sym& symbol, std::uint64_t offset) {
    const Elf64_Shdr& section = elf.section(symbol.st_shndx);
    return section.sh_type == SHT_NOBITS
               ? 0
               : read_at<std::uint32_t>(elf.contents(section), symbol.st_value - section.sh_addr + offset);
}

void read_symbols(const ElfReader& elf, const Elf64_Shdr& table, CodeObject& object) {
    const ByteView symbols = elf.contents(table);
    const ByteView names = elf.contents(elf.section(table.sh_link));
    std::map<std::string_view, bool> modes;
    std::uint64_t name_bytes = 0;
    for (std::uint64_t offset = 0; offset < symbols.size(); offset += sizeof(Elf64_Sym)) {
        const auto symbol = read_at<Elf64_Sym>(symbols, offset);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx >= SHN_LORESERVE) {
            continue;
        }
        const std::string_view name = ElfReader::string_at(names, symbol.st_name);
        // Linkers let a name share the end of another, but never to this extent.
        if (name_bytes += name.size(); name_bytes > 16 * names.size()) {
            fail("its symbols' names overlap");
        }
        if (name.ends_with(".kd")) {
            modes[name.substr(0, name.size() - 3)] =
                (word_at(elf, symbol, first_resource_word_offset) & wgp_mode_bit) != 0;
            continue;
        }
        object.variables.emplace(name, symbol.st_size);
        if (symbol.st_size == sizeof(std::uint32_t)) {
            object.words.emplace(name, word_at(elf, symbol, 0));
        }
    }
    for (AmdKernel& kernel : object.kernels) {
        kernel.spans_two_compute_units = modes[kernel.name];
    }
}

const Elf64_Shdr& first_section(const ElfReader& elf, std::uint32_t type, std::string_view what) {
    for (const Elf64_Shdr& section : elf.sections()) {
        if (section.sh_type == type) {
            return section;
        }
    }
    fail("it has no {}", what);
}

}  // namespace

const AmdKernel* CodeObject::find_kernel(std::string_view name) const {
    const auto found =
        std::find_if(kernels.begin(), kernels.end(), [name](const AmdKernel& kernel) { return kernel.name == name; });
    return found == kernels.end() ? nullptr : &*found;
}

CodeObject read_code_object(ByteView image) {
    try {
        if (!characters_of(image).starts_with(ELFMAG) || !is_amd_code(image)) {
            fail("it is not an ELF file for an AMD GPU");
        }
        const ElfReader elf(image);
        CodeObject object;
        read_notes(elf.contents(first_section(elf, SHT_NOTE, "metadata note")), object);
        if (object.target.empty()) {
            fail("its metadata names no target; build it as code object version 4 or later");
        }
        for (const AmdKernel& kernel : object.kernels) {
            if (kernel.wave_size != 32 && kernel.wave_size != 64) {
                fail("kernel {} has waves of {} threads", kernel.name, kernel.wave_size);
            }
        }
        read_symbols(elf, first_section(elf, SHT_DYNSYM, "dynamic symbols; link it with ld.lld -shared"), object);
        return object;
    } catch (const Error& error) {
        fail("not a usable AMD code object: {}", error.what());
    }
}

std::optional<std::uint64_t> waves_per_simd(const AmdKernel& kernel, std::string_view target,
                                            std::uint64_t workgroup_threads, std::uint64_t dynamic_lds_bytes) {
    if (!target.starts_with("gfx103") && !target.starts_with("gfx11") && !target.starts_with("gfx120")) {
        return std::nullopt;
    }
    constexpr std::uint64_t wave_slots = 16;
    constexpr std::uint64_t simds_per_unit = 2;
    constexpr std::uint64_t lds_per_unit = 64 << 10;
    constexpr std::uint64_t barriers_per_unit = 16;

    const bool has_large_file =
        target == "gfx1100" || target == "gfx1101" || target == "gfx1151" || target.starts_with("gfx120");
    const std::uint64_t halves = kernel.wave_size / 32;
    const std::uint64_t file_vgprs = (has_large_file ? 1536 : 1024) / halves;
    const std::uint64_t vgpr_granule = (has_large_file ? 24 : 16) / halves;
    const std::uint64_t by_registers = file_vgprs / round_up(std::max<std::uint64_t>(kernel.vgprs, 1), vgpr_granule);

    const std::uint64_t units = kernel.spans_two_compute_units ? 2 : 1;
    const std::uint64_t simds = units * simds_per_unit;
    const std::uint64_t group_waves = (std::max<std::uint64_t>(workgroup_threads, 1) - 1) / kernel.wave_size + 1;
    std::uint64_t groups = wave_slots * simds / group_waves;
    if (group_waves > 1) {
        groups = std::min(groups, units * barriers_per_unit);
    }
    if (const std::uint64_t lds_bytes = kernel.lds_bytes + dynamic_lds_bytes; lds_bytes != 0) {
        groups = std::min(groups, units * lds_per_unit / lds_bytes);
    }
    return std::min({wave_slots, by_registers, round_up(groups * group_waves, simds) / simds});
}

}  // namespace d4r

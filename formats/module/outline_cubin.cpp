// Reads a cubin's kernels, parameters and variables from its ELF tables.
#include <algorithm>

#include "formats/module/elf.h"
#include "formats/module/outline.h"
#include "formats/module/work_budget.h"

namespace d4r {
namespace {

WorkBudget budget_for_tables(ByteView cubin) {
    return {cubin.size(), 1 << 20, "its tables overlap"};
}

// An .nv.info section is a list of attributes: a form, a tag, and two bytes that are the value or its length.
std::vector<Parameter> parameters_in(ByteView info) {
    constexpr std::uint8_t form_with_length = 4;
    constexpr std::uint8_t packed_parameter = 0x17;  // its size is in the top 14 bits of the last word
    constexpr std::uint8_t large_parameter = 0x45;   // in kernels with more than 4 KiB of parameters

    std::vector<Parameter> parameters;
    for (std::uint64_t offset = 0; offset + 4 <= info.size(); offset += 4) {
        if (read_at<std::uint8_t>(info, offset) != form_with_length) {
            continue;
        }
        const auto tag = read_at<std::uint8_t>(info, offset + 1);
        const ByteView value = slice(info, offset + 4, read_at<std::uint16_t>(info, offset + 2));
        offset += value.size();
        if (tag == packed_parameter || tag == large_parameter) {
            const std::size_t ordinal = read_at<std::uint16_t>(value, 4);
            const auto last_word = read_at<std::uint32_t>(value, 8);
            parameters.resize(std::max(parameters.size(), ordinal + 1));
            parameters[ordinal] = {read_at<std::uint16_t>(value, 6),
                                   tag == packed_parameter ? last_word >> 18 : last_word & 0xffff};
        }
    }
    return parameters;
}

// The places that the loader patches, as sorted pairs of section and offset.
std::vector<std::pair<std::uint32_t, std::uint64_t>> relocated_places(const ElfReader& reader, WorkBudget& budget) {
    std::vector<std::pair<std::uint32_t, std::uint64_t>> places;
    for (const Elf64_Shdr& section : reader.sections()) {
        if (section.sh_type != SHT_REL && section.sh_type != SHT_RELA) {
            continue;
        }
        const ByteView table = reader.contents(section);
        budget.spend(table.size());
        const std::uint64_t step = section.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        for (std::uint64_t offset = 0; offset + step <= table.size(); offset += step) {
            places.emplace_back(section.sh_info, read_at<Elf64_Rel>(table, offset).r_offset);
        }
    }
    std::sort(places.begin(), places.end());
    return places;
}

bool holds_user_variables(std::string_view section) {
    return section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3";
}

void add_symbols(const ElfReader& reader, const Elf64_Shdr& symbol_table, WorkBudget& budget, ModuleOutline& outline) {
    constexpr std::uint8_t kernel_flag = 0x10;
    const ByteView table = reader.contents(symbol_table);
    const ByteView names = reader.contents(reader.section(symbol_table.sh_link));
    const auto places = relocated_places(reader, budget);
    for (std::uint64_t offset = 0; offset + sizeof(Elf64_Sym) <= table.size(); offset += sizeof(Elf64_Sym)) {
        const auto symbol = read_at<Elf64_Sym>(table, offset);
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= reader.sections().size() || symbol.st_size == 0) {
            continue;
        }
        const std::string name(ElfReader::string_at(names, symbol.st_name));
        const std::string_view section = reader.name_of(reader.section(symbol.st_shndx));
        budget.spend(name.size() + section.size());
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kernel_flag) != 0) {
            outline.kernels.try_emplace(name);
        } else if (holds_user_variables(section)) {
            GlobalOutline& global = outline.globals.emplace_back(GlobalOutline{.name = name, .size = symbol.st_size});
            const std::pair<std::uint32_t, std::uint64_t> start(symbol.st_shndx, symbol.st_value);
            for (auto place = std::lower_bound(places.begin(), places.end(), start);
                 place != places.end() && place->first == start.first &&
                 fits_within(place->second - start.second, sizeof(std::uint64_t), symbol.st_size);
                 ++place) {
                budget.spend(sizeof(std::uint64_t));
                global.address_offsets.push_back(place->second - start.second);
            }
        }
    }
}

}  // namespace

ByteView initial_value_in(ByteView cubin, std::string_view variable) {
    const ElfReader reader(cubin);
    WorkBudget budget = budget_for_tables(cubin);
    for (const Elf64_Shdr& symbol_table : reader.sections()) {
        if (symbol_table.sh_type != SHT_SYMTAB) {
            continue;
        }
        const ByteView table = reader.contents(symbol_table);
        const ByteView names = reader.contents(reader.section(symbol_table.sh_link));
        for (std::uint64_t offset = 0; offset + sizeof(Elf64_Sym) <= table.size(); offset += sizeof(Elf64_Sym)) {
            const auto symbol = read_at<Elf64_Sym>(table, offset);
            const std::string_view name = ElfReader::string_at(names, symbol.st_name);
            budget.spend(sizeof symbol + name.size());
            if (name == variable && symbol.st_shndx < reader.sections().size() &&
                reader.section(symbol.st_shndx).sh_type == SHT_PROGBITS) {
                return slice(reader.contents(reader.section(symbol.st_shndx)), symbol.st_value, symbol.st_size);
            }
        }
    }
    return {};
}

ModuleOutline outline_cubin(ByteView cubin) {
    try {
        const ElfReader reader(cubin);
        WorkBudget budget = budget_for_tables(cubin);
        ModuleOutline outline;
        const auto& sections = reader.sections();
        const auto symbols = std::find_if(sections.begin(), sections.end(),
                                          [](const Elf64_Shdr& section) { return section.sh_type == SHT_SYMTAB; });
        if (symbols != sections.end()) {
            add_symbols(reader, *symbols, budget, outline);
        }
        constexpr std::string_view info_prefix = ".nv.info.";
        for (const Elf64_Shdr& section : sections) {
            const std::string_view name = reader.name_of(section);
            const auto kernel = name.starts_with(info_prefix) ? outline.kernels.find(name.substr(info_prefix.size()))
                                                              : outline.kernels.end();
            if (kernel != outline.kernels.end()) {
                kernel->second = parameters_in(reader.contents(section));
                budget.spend(section.sh_size + kernel->second.size() * sizeof(Parameter));
            }
        }
        return outline;
    } catch (const Error& error) {
        fail("the cubin is damaged: {}", error.what());
    }
}

}  // namespace d4r

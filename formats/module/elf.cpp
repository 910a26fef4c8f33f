// Reads an ELF file's section table.
#include "formats/module/elf.h"
#include "formats/module/work_budget.h"

namespace d4r {

ElfReader::ElfReader(ByteView file) : file_(file) {
    const auto header = read_at<Elf64_Ehdr>(file, 0);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shentsize != sizeof(Elf64_Shdr)) {
        fail("it is not a 64-bit ELF file");
    }
    const ByteView table = slice(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    for (std::uint64_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Shdr)) {
        sections_.push_back(read_at<Elf64_Shdr>(table, offset));
    }
    section_names_ = contents(section(header.e_shstrndx));
    WorkBudget budget(section_names_.size(), 1 << 20, "its sections' names overlap");
    for (const Elf64_Shdr& each : sections_) {
        budget.spend(name_of(each).size());
    }
}

const Elf64_Shdr& ElfReader::section(std::uint64_t index) const {
    if (index >= sections_.size()) {
        fail("it refers to section {} of {}", index, sections_.size());
    }
    return sections_[index];
}

std::optional<ByteView> ElfReader::contents_of(std::string_view section_name) const {
    for (const Elf64_Shdr& section : sections_) {
        if (name_of(section) == section_name) {
            return contents(section);
        }
    }
    return std::nullopt;
}

std::string_view ElfReader::string_at(ByteView strings, std::uint64_t offset) {
    const std::string_view rest = characters_of(slice(strings, offset, strings.size() - offset));
    return rest.substr(0, rest.find('\0'));
}

}  // namespace d4r

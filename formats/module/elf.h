// Bounds-checked access to the sections of a 64-bit ELF file, such as a cubin.
#pragma once

#include <elf.h>

#include <optional>

#include "formats/bytes.h"

namespace d4r {

// Keeps a view of the file. Everything throws Error where the file is cut or inconsistent.
class ElfReader {
public:
    explicit ElfReader(ByteView file);

    const std::vector<Elf64_Shdr>& sections() const { return sections_; }
    const Elf64_Shdr& section(std::uint64_t index) const;
    ByteView contents(const Elf64_Shdr& section) const { return slice(file_, section.sh_offset, section.sh_size); }
    std::optional<ByteView> contents_of(std::string_view section_name) const;
    std::string_view name_of(const Elf64_Shdr& section) const { return string_at(section_names_, section.sh_name); }

    static std::string_view string_at(ByteView strings, std::uint64_t offset);

private:
    ByteView file_;
    ByteView section_names_;
    std::vector<Elf64_Shdr> sections_;
};

}  // namespace d4r

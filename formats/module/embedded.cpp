// Finds the PTX inside any file: an executable, a shared library, a Windows DLL, an object, a fatbin or a cubin.
#include "formats/module/embedded.h"

#include <elf.h>

#include <algorithm>

#include "formats/module/image.h"
#include "formats/module/ptx_lexer.h"
#include "formats/module/work_budget.h"

namespace d4r {
namespace {

// The magic number, version 1 and a header of 16 bytes: together too long to occur by chance.
constexpr std::string_view fatbin_start("\x50\xED\x55\xBA\x01\x00\x10\x00", 8);
constexpr std::size_t fatbin_header_bytes = 16;
constexpr std::uint16_t cuda_machine = 190;
constexpr std::size_t most_damaged_parts = 1000;

class CodeFinder {
public:
    explicit CodeFinder(ByteView file)
        : file_(file),
          characters_(characters_of(file)),
          budget_(file.size(), std::uint64_t{1} << 28,
                  "its code is over the limit, 256 MiB and 64 times the file's size") {}

    EmbeddedCode find() {
        find_each(fatbin_start, &CodeFinder::take_fatbin);
        find_each(ELFMAG, &CodeFinder::take_cubin);
        find_each(".version", &CodeFinder::take_text);
        std::stable_sort(found_.modules.begin(), found_.modules.end(),
                         [](const EmbeddedPtx& left, const EmbeddedPtx& right) { return left.offset < right.offset; });
        return std::move(found_);
    }

private:
    // Either leaves damage behind, so that the rest is not silently missing.
    bool has_given_up() const { return budget_.is_spent() || found_.damage.size() >= most_damaged_parts; }

    // `take` returns where to look next.
    void find_each(std::string_view marker, std::size_t (CodeFinder::*take)(std::size_t)) {
        for (std::size_t offset = characters_.find(marker); offset != std::string_view::npos && !has_given_up();) {
            const auto fatbin = std::upper_bound(fatbins_.begin(), fatbins_.end(), std::pair(offset, SIZE_MAX));
            const bool is_taken = fatbin != fatbins_.begin() && offset < std::prev(fatbin)->second;
            offset = characters_.find(marker, is_taken ? std::prev(fatbin)->second : (this->*take)(offset));
        }
    }

    std::size_t take_fatbin(std::size_t offset) {
        try {
            const ByteView image = file_.subspan(offset);
            const std::vector<FatbinEntry> entries = fatbin_entries(image);
            fatbins_.emplace_back(offset, offset + fatbin_header_bytes + read_at<std::uint64_t>(image, 8));
            take_entries(offset, entries);
        } catch (const Error& error) {
            found_.damage.push_back(text("at byte {}: {}", offset, error.what()));
        }
        return offset + 1;
    }

    void take_entries(std::size_t offset, const std::vector<FatbinEntry>& entries) {
        const std::size_t before = found_.modules.size();
        // Machine code's copy of its PTX has lost its comments, so it is only a last resort.
        for (const FatbinEntry::Kind kind : {FatbinEntry::Kind::ptx, FatbinEntry::Kind::cubin}) {
            if (found_.modules.size() > before) {
                break;
            }
            for (const FatbinEntry& entry : entries) {
                if (entry.kind == kind) {
                    const Bytes image = expand(entry);
                    budget_.spend(image.size());
                    take_image(offset, image);
                }
            }
        }
        found_.without_ptx += found_.modules.size() == before && !entries.empty() ? 1 : 0;
    }

    bool take_image(std::size_t offset, ByteView image) {
        // Mercury and other newer forms of machine code are neither ELF nor text.
        std::optional<std::string> ptx = image_kind(image) == ImageKind::fatbin ? std::nullopt : ptx_for(image, 0);
        budget_.spend(ptx && image_kind(image) == ImageKind::cubin ? ptx->size() : 0);
        const bool is_ptx = ptx && !target_of_ptx(*ptx).empty();
        if (is_ptx) {
            found_.modules.push_back({offset, std::move(*ptx)});
        }
        return is_ptx;
    }

    std::size_t take_cubin(std::size_t offset) {
        const ByteView image = file_.subspan(offset);
        if (image.size() >= sizeof(Elf64_Ehdr) && read_at<Elf64_Ehdr>(image, 0).e_machine == cuda_machine) {
            try {
                budget_.spend(read_at<Elf64_Ehdr>(image, 0).e_shnum * sizeof(Elf64_Shdr));
                found_.without_ptx += take_image(offset, image) ? 0 : 1;
            } catch (const Error& error) {
                found_.damage.push_back(text("at byte {}: {}", offset, error.what()));
            }
        }
        return offset + 1;
    }

    // A string that a program hands to the driver as it is.
    std::size_t take_text(std::size_t offset) {
        const std::size_t end = std::min(characters_.find('\0', offset), characters_.size());
        const std::string_view rest = characters_.substr(offset, end - offset);
        if (target_of_ptx(rest).empty() || rest.find('{') == std::string_view::npos) {
            return end;
        }
        // The comments before .version count, since line numbers must be the driver's.
        std::size_t begin = offset;
        const auto is_text = [](char character) { return static_cast<unsigned char>(character) >= '\t'; };
        while (begin > 0 && is_text(characters_[begin - 1])) {
            --begin;
        }
        if (target_of_ptx(characters_.substr(begin, end - begin)).empty()) {
            begin = std::min(characters_.substr(0, offset).find("//", begin), offset);
            begin = target_of_ptx(characters_.substr(begin, end - begin)).empty() ? offset : begin;
        }
        found_.modules.push_back({begin, std::string(characters_.substr(begin, end - begin))});
        return end;
    }

    ByteView file_;
    std::string_view characters_;
    std::vector<std::pair<std::size_t, std::size_t>> fatbins_;  // begin and end, ascending
    WorkBudget budget_;
    EmbeddedCode found_;
};

}  // namespace

std::string target_of_ptx(std::string_view ptx) {
    try {
        ptx::Lexer lexer(ptx);
        if (lexer.accept(".version") && lexer.next().kind == ptx::TokenKind::number && lexer.accept(".target") &&
            lexer.peek().kind == ptx::TokenKind::word) {
            return std::string(lexer.peek().text);
        }
    } catch (const ptx::SyntaxError&) {
        return {};
    }
    return {};
}

EmbeddedCode find_embedded_code(ByteView file) {
    const std::string_view characters = characters_of(file);
    const std::string_view unpadded = characters.substr(0, characters.find_last_not_of('\0') + 1);
    if (unpadded.find('\0') == std::string_view::npos && !target_of_ptx(unpadded).empty()) {
        return {.modules = {{0, std::string(unpadded)}}};
    }
    return CodeFinder(file).find();
}

}  // namespace d4r

// Reads the kernels' parameters and the globals from PTX text, skipping the code.
#include "formats/module/outline.h"
#include "formats/module/ptx_declaration.h"

namespace d4r {
namespace {

void outline_ptx_global(const ptx::Declaration& declaration, ModuleOutline& outline) {
    const bool is_memory = declaration.space == "global" || declaration.space == "const";
    if (!is_memory || declaration.type.ends_with("ref")) {
        return;
    }
    GlobalOutline global{std::string(declaration.name), declaration.size, {}};
    for (const ptx::NamedAddress& address : declaration.addresses) {
        // In a packed structure an address is spelt byte by byte.
        const std::uint64_t word = address.offset - std::min<std::uint64_t>(address.offset, address.shift / 8);
        const bool is_new = global.address_offsets.empty() || global.address_offsets.back() != word;
        if (is_new && fits_within(word, 8, global.size)) {
            global.address_offsets.push_back(word);
        }
    }
    outline.globals.push_back(std::move(global));
}

}  // namespace

ModuleOutline outline_ptx(std::string_view ptx) {
    ptx::Lexer lexer(ptx);
    if (!lexer.accept(".version")) {
        lexer.reject_token("PTX, which starts with .version");
    }
    ModuleOutline outline;
    bool is_external = false;
    while (lexer.peek().kind != ptx::TokenKind::end) {
        const ptx::Token token = lexer.peek();
        if (token.text == ".entry" || token.text == ".func") {
            const ptx::FunctionHeader header = ptx::parse_function_header(lexer);
            // Directives from a later PTX version may stand before a kernel's body.
            while (header.is_kernel && !is_external && lexer.peek().kind != ptx::TokenKind::end &&
                   !lexer.peek().is('{') && !lexer.peek().is(';')) {
                lexer.next();
            }
            if (header.is_kernel && lexer.peek().is('{')) {
                outline.kernels.emplace(header.name, ptx::lay_out_parameters(header));
            }
        } else if (ptx::starts_declaration(token)) {
            for (const ptx::Declaration& declaration : ptx::parse_declarations(lexer)) {
                if (!is_external) {
                    outline_ptx_global(declaration, outline);
                }
            }
        } else if (token.is('{')) {
            lexer.skip_brackets();
        } else {
            lexer.next();
        }
        is_external = token.text == ".extern";
    }
    return outline;
}

}  // namespace d4r

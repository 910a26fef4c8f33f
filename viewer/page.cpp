// Fills in page.html. The scripts stay modules with no bundler: an import map gives each one as a data URL.
#include "viewer/page.h"

#include <zlib.h>

#include <map>

#include "formats/names.h"
#include "formats/output/json.h"
#include "viewer/page_files.h"

namespace d4r::viewer {
namespace {

std::string base64(ByteView bytes) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string output(round_up(bytes.size(), 3) / 3 * 4, '=');
    for (std::size_t start = 0; start < bytes.size(); start += 3) {
        const std::size_t count = std::min<std::size_t>(3, bytes.size() - start);
        std::uint32_t group = 0;
        for (std::size_t at = 0; at < count; ++at) {
            group |= std::to_integer<std::uint32_t>(bytes[start + at]) << (16 - 8 * at);
        }
        for (std::size_t at = 0; at <= count; ++at) {
            output[start / 3 * 4 + at] = digits[group >> (18 - 6 * at) & 63];
        }
    }
    return output;
}

std::string html_text(std::string_view characters) {
    std::string output;
    for (const char character : printable(characters)) {
        const bool is_markup = std::string_view("<>&\"'").find(character) != std::string_view::npos;
        output += is_markup ? text("&#{};", int{character}) : std::string(1, character);
    }
    return output;
}

std::string filled_page(std::string_view source, std::string_view connections, std::string_view title,
                        std::string_view items) {
    std::string_view rest;
    std::string style;
    Json modules = Json::object();
    for (const PageFile& file : page_files()) {
        const std::string_view name = file.name;
        if (name.ends_with(".js")) {
            const std::string script = text("{}//# sourceURL=d4r/{}\n", file.contents, name);
            modules.set(text("d4r/{}", name), text("data:text/javascript;base64,{}", base64(bytes_of(script))));
        } else if (name.ends_with(".css")) {
            style += file.contents;
        } else {
            rest = file.contents;
        }
    }
    const std::string policy = text(
        "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:; "
        "connect-src {}; base-uri 'none'; form-action 'none'",
        connections);
    const std::string import_map = Json::object({{"imports", modules}}).document();
    const std::string shown_title = html_text(title);
    const std::map<std::string_view, std::string_view> fields = {{"source", source},      {"policy", policy},
                                                                 {"title", shown_title},  {"style", style},
                                                                 {"modules", import_map}, {"items", items}};
    // In one pass, so that a field's value is never searched for fields.
    std::string page;
    for (std::size_t start = rest.find("{{"); start != std::string_view::npos; start = rest.find("{{")) {
        const std::size_t end = rest.find("}}", start);
        page.append(rest.substr(0, start)).append(fields.at(rest.substr(start + 2, end - start - 2)));
        rest.remove_prefix(end + 2);
    }
    return page.append(rest);
}

}  // namespace

Bytes deflated(ByteView bytes) {
    // Higher levels take several times as long over texels, for a few percent.
    constexpr int level = 2;
    uLongf size = compressBound(bytes.size());
    Bytes output(size);
    if (compress2(reinterpret_cast<Bytef*>(output.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                  bytes.size(), level) != Z_OK) {
        fail("out of memory while compressing {} for the HTML report", byte_count_text(bytes.size()));
    }
    output.resize(size);
    return output;
}

std::string item_element(std::string_view name, ByteView deflated_bytes) {
    return text("<script type=\"text/plain\" id=\"item:{}\">{}</script>\n", name, base64(deflated_bytes));
}

std::uint64_t item_element_bytes(std::uint64_t deflated_size) {
    constexpr std::uint64_t tags_and_name = 96;
    return round_up(deflated_size, 3) / 3 * 4 + tags_and_name;
}

std::string report_page(std::string_view title, std::string_view items) {
    return filled_page("file", "'none'", title, items);
}

std::string served_page(std::string_view title) {
    return filled_page("server", "'self'", title, "");
}

}  // namespace d4r::viewer

// Names from programs and archives, made fit to show to people and to use in file names.
#pragma once

#include <string>
#include <string_view>

namespace d4r {

// "void net::blur<3>(float*)" for a mangled C++ name; any other name as it is.
std::string demangled(const std::string& symbol);

// "net::blur": demangled, without return type, template arguments and parameters.
std::string qualified_name(const std::string& symbol);

// At most `width` printable characters for a table: the demangled name with as much detail as fits.
std::string short_name(const std::string& symbol, std::size_t width);

// With control characters replaced, so that text from an archive cannot drive a terminal.
std::string printable(std::string_view characters);

// One path component of letters, digits, '_' and '-' only, of bounded length and never empty.
std::string file_name_part(const std::string& symbol);

}  // namespace d4r

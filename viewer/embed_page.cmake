# Run with cmake -DOUTPUT=FILE -P. Writes the files of page/ as C++, for page_files.h.

file(GLOB names RELATIVE "${CMAKE_CURRENT_LIST_DIR}/page" "${CMAKE_CURRENT_LIST_DIR}/page/*")
list(FILTER names INCLUDE REGEX "^[a-z_]+\\.(js|css|html)$")
set(entries "")
foreach(name IN LISTS names)
    file(READ "${CMAKE_CURRENT_LIST_DIR}/page/${name}" contents)
    string(APPEND entries "    {\"${name}\", R\"d4r_page(${contents})d4r_page\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"viewer/page_files.h\"
namespace d4r::viewer {
static const PageFile files[] = {
${entries}};
std::span<const PageFile> page_files() { return files; }
}
")

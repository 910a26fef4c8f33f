// The one HTML page of both the report and d4r-view, and the items of data that a report carries inside it.
#pragma once

#include <string>

#include "formats/bytes.h"

namespace d4r::viewer {

// In zlib's format, which browsers expand by themselves.
Bytes deflated(ByteView bytes);

// `name` is the product's own, never an archive's. page/source.js finds the item by it.
std::string item_element(std::string_view name, ByteView deflated_bytes);
// An upper bound on the size of that element.
std::uint64_t item_element_bytes(std::uint64_t deflated_size);

// A page that needs nothing but these elements, and may fetch nothing.
std::string report_page(std::string_view title, std::string_view items);
// A page that asks its own server for the items, under data/.
std::string served_page(std::string_view title);

}  // namespace d4r::viewer

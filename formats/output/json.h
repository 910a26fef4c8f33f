// Builds JSON for reports. Only json.cpp compiles nlohmann's library, which takes seconds for each file that does.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace d4r {

// Objects keep their keys in order. Bytes that are not UTF-8 are replaced, and numbers that are not finite are null.
class Json {
public:
    using Member = std::pair<std::string_view, Json>;

    Json();
    Json(bool value);
    Json(double value);
    Json(std::int64_t value);
    Json(std::uint64_t value);
    Json(std::int32_t value) : Json(std::int64_t{value}) {}
    Json(std::uint32_t value) : Json(std::uint64_t{value}) {}
    Json(std::string_view value);
    Json(const std::string& value) : Json(std::string_view(value)) {}
    Json(const char* value) : Json(std::string_view(value)) {}
    template <typename Inner>
    Json(const std::optional<Inner>& value) : Json(value ? Json(*value) : Json()) {}
    Json(const Json& other);
    Json(Json&& other) noexcept;
    Json& operator=(Json other) noexcept;
    ~Json();

    static Json object(std::initializer_list<Member> members = {});
    static Json array(std::initializer_list<Json> items = {});
    template <typename Items, typename Convert>
    static Json array_of(const Items& items, Convert convert) {
        Json list = array();
        for (const auto& item : items) {
            list.add(convert(item));
        }
        return list;
    }
    static Json array_of(const std::vector<std::string>& items);

    void set(std::string_view key, Json value);
    void add(Json item);

    // Indented, and with a newline at its end.
    std::string document() const;
    // The same with one more member: a list that may be too long to hold as values. Its items get a line each.
    std::string document_with_list(std::string_view key, std::size_t count,
                                   const std::function<Json(std::size_t)>& item_at) const;

private:
    struct Value;
    std::unique_ptr<Value> value_;
};

}  // namespace d4r

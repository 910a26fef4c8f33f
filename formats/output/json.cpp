// The thin layer over nlohmann's JSON.
#include "formats/output/json.h"
#include "formats/text.h"

#include <nlohmann/json.hpp>

namespace d4r {

struct Json::Value {
    std::string dump(int indent) const {
        std::string written = json.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
        // JSON allows U+0080 to U+009F as they are, but a terminal obeys them.
        std::string escaped;
        std::size_t done = 0;
        for (std::size_t place = 0; (place = written.find('\xc2', place)) != std::string::npos; place += 2) {
            if (const auto code = static_cast<unsigned char>(written[place + 1]); code < 0xa0) {
                escaped.append(written, done, place - done).append(text("\\u{:04x}", code));
                done = place + 2;
            }
        }
        if (done != 0) {
            return escaped.append(written, done);
        }
        return written;
    }

    nlohmann::ordered_json json = nlohmann::ordered_json::value_t::null;
};

Json::Json() : value_(std::make_unique<Value>()) {}

Json::Json(bool value) : Json() {
    value_->json = value;
}

Json::Json(double value) : Json() {
    value_->json = value;
}

Json::Json(std::int64_t value) : Json() {
    value_->json = value;
}

Json::Json(std::uint64_t value) : Json() {
    value_->json = value;
}

Json::Json(std::string_view value) : Json() {
    value_->json = std::string(value);
}

Json::Json(const Json& other) : value_(std::make_unique<Value>(*other.value_)) {}

Json::Json(Json&& other) noexcept = default;

Json& Json::operator=(Json other) noexcept {
    value_.swap(other.value_);
    return *this;
}

Json::~Json() = default;

Json Json::object(std::initializer_list<Member> members) {
    Json result;
    result.value_->json = nlohmann::ordered_json::object();
    for (const auto& [key, value] : members) {
        result.set(key, value);
    }
    return result;
}

Json Json::array(std::initializer_list<Json> items) {
    Json result;
    result.value_->json = nlohmann::ordered_json::array();
    for (const Json& item : items) {
        result.add(item);
    }
    return result;
}

Json Json::array_of(const std::vector<std::string>& items) {
    return array_of(items, [](const std::string& item) { return item; });
}

void Json::set(std::string_view key, Json value) {
    value_->json[std::string(key)] = std::move(value.value_->json);
}

void Json::add(Json item) {
    value_->json.push_back(std::move(item.value_->json));
}

std::string Json::document() const {
    return value_->dump(2) + '\n';
}

std::string Json::document_with_list(std::string_view key, std::size_t count,
                                     const std::function<Json(std::size_t)>& item_at) const {
    Json whole = *this;
    whole.set(key, array());
    std::string output = whole.document();
    output.erase(output.rfind(']'));
    for (std::size_t index = 0; index < count; ++index) {
        output.append(index == 0 ? "\n    " : ",\n    ").append(item_at(index).value_->dump(-1));
    }
    return output + "\n  ]\n}\n";
}

}  // namespace d4r

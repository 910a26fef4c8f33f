// The manifest's expressions: C's operators over numbers, addresses and handles of a recorded launch.
#pragma once

#include <memory>

#include "formats/ids.h"
#include "replay/engine/document.h"

namespace d4r::replay::engine {

struct Value {
    enum class Kind { integer, real, address, texture, surface };

    Kind kind = Kind::integer;
    std::int64_t bits = 0;  // an integer, or a recorded or engine-made address or handle
    double real = 0;
    ResourceId resource{};  // of an address or handle that is not null

    static Value of(std::uint64_t number) { return {Kind::integer, static_cast<std::int64_t>(number)}; }
    static Value of_real(double number) { return {Kind::real, 0, number}; }

    bool is_number() const { return kind == Kind::integer || kind == Kind::real; }
    // These throw Error for an address or a handle, and the first for a fraction too.
    std::int64_t as_integer() const;
    double as_real() const;
};

// A name or function whose value depends on the launch.
struct Query {
    std::string name;        // "grid.x", "u32", "global"
    std::size_t launch = 0;  // of the run, from 1; 0 where the expression does not say
    std::int64_t operand = 0;
    std::string symbol;  // in place of the operand, for global and buffer
};

class Scope {
public:
    virtual ~Scope() = default;
    virtual Value answer(const Query& query) = 0;
};

// Every Error names the key and quotes the expression.
class Expression {
public:
    struct Term;

    // From a string, a number or a boolean. Checks its syntax and its names.
    explicit Expression(const Node& node);

    Value evaluate(Scope& scope) const;
    double number(Scope& scope) const;
    std::int64_t integer(Scope& scope) const;
    std::uint64_t count(Scope& scope, std::uint64_t least, std::uint64_t most) const;
    // An address or a handle.
    Value place(Scope& scope) const;

    // The names in its buffer() calls.
    const std::vector<std::string>& buffers() const { return buffers_; }
    [[noreturn]] void reject(const std::string& reason) const;

private:
    std::string path_;
    std::string spelling_;
    std::vector<std::string> buffers_;
    std::shared_ptr<const Term> root_;
};

}  // namespace d4r::replay::engine

// A function that a spliced kernel calls: its signature, in PTX and in C, and the statements that call it.
#pragma once

#include "formats/error.h"
#include "ptx/printer.h"

namespace d4r::ptx::splice {

// A parameter or a result. It has 32 or 64 bits, which every compiler passes alike; narrower values are zero-extended.
struct Field {
    enum class Kind { bits, real, pointer, constant_pointer };

    Kind kind = Kind::bits;
    unsigned bits = 32;
    std::string name;
    std::string note;  // for the header: what it is in the kernel
};

// The field for a value that an instruction takes or gives as this type.
Field field_for(Type type, std::string name, std::string note);

struct Callee {
    std::string name;
    std::string purpose;          // a sentence for the header
    bool is_instruction = false;  // it stands for every instruction of one form, not for one piece of code
    std::vector<Field> parameters;
    std::vector<Field> results;
    // If not 0, the results are not returned. The last parameter points to 32-bit words, this many for each result
    // word.
    std::uint32_t shared_threads = 0;
    // A body that does what the replaced code did, or else why no function can.
    std::string original_body;
    std::string why_no_original;

    bool returns_value() const { return !results.empty() && shared_threads == 0; }
    bool has_signature_of(const Callee& other) const;
    // Where each result lies in the returned structure, and then the structure's size.
    std::vector<std::uint32_t> result_offsets() const;

    // From .func to the end of the parameter list.
    std::string ptx_header() const;
    std::string c_declaration() const;
    // Throws Error, with both signatures, unless the function can be called as this.
    void check_definition(const Module& module, const Function& definition) const;
};

std::string parameter_name(std::size_t index);
inline constexpr std::string_view result_name = "d4r_result";

// A register or a constant as it is printed.
struct Spelt {
    std::string text;
    unsigned bits = 32;
    bool is_constant = false;
};

// Gathers statements, and the temporary registers that they need.
class Statements {
public:
    explicit Statements(LocalNames& names) : names_(names) {}

    template <typename... Arguments>
    void add(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
        code_ += "\t" + text(pattern, arguments...) + ";\n";
    }
    void add_text(std::string_view lines) { code_ += lines; }

    std::string temporary(std::string_view type);
    std::string fresh_name(std::string_view wanted) { return names_.fresh(wanted); }
    // A register of `bits` bits, 32 or 64, that holds the value.
    std::string widened(const Spelt& value, unsigned bits);
    void assign(const Spelt& destination, const std::string& source, unsigned source_bits);
    // The index in the block of this thread, x fastest.
    std::string thread_index();

    // Returns the registers that hold the results, if it returns any.
    std::vector<std::string> call(const Callee& callee, const std::vector<std::string>& arguments);

    const std::string& declarations() const { return declarations_; }
    const std::string& code() const { return code_; }
    std::string scope() const { return "\t{\n" + declarations_ + code_ + "\t}\n"; }

private:
    LocalNames& names_;
    std::string declarations_;
    std::string code_;
};

// A header for CUDA and HIP that declares them all.
std::string c_header(const std::vector<Callee>& callees);

}  // namespace d4r::ptx::splice

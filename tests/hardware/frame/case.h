// A test kernel with its inputs, declared once for the GPU and the executor, and the families that generate them.
//
// To add a family, put one file in tests/hardware/families/, with its names in a namespace of its own:
//
//     void generate(Cases& cases) {
//         Random random = cases.random("operands");
//         const std::uint32_t count = 1024 * cases.scale();
//         Case& added = cases.add("brev.b32", count);
//         added.arguments = {input("a", random.bytes(4 * count)), output("d", 4 * count)};
//         added.body = item_prologue(added) + ".reg .b32 %r; ld.b32 %r, [%a]; brev.b32 %r, %r; st.b32 [%d], %r;";
//     }
//     const Family family("reversal", generate);
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/launch.h"
#include "tests/hardware/frame/random.h"

namespace d4r::hardware {

// Immutable bytes with their digest. Copies share them, so many cases can use one set of inputs cheaply.
class Data {
public:
    Data() : Data(Bytes()) {}
    Data(Bytes bytes);
    template <typename Value>
    Data(const std::vector<Value>& values) : Data(copy_of(std::as_bytes(std::span(values)))) {}

    ByteView bytes() const { return *bytes_; }
    std::uint64_t digest() const { return digest_; }

private:
    std::shared_ptr<const Bytes> bytes_;
    std::uint64_t digest_;
};

// One kernel parameter. A buffer is passed as its 64-bit address and an image as its 64-bit handle. Both differ from
// machine to machine, so no output may depend on them.
struct Argument {
    enum class Kind { buffer, image, value };

    Kind kind = Kind::buffer;
    std::string name;
    Data initial;                    // an image's texels are laid out as ImageShape says
    std::uint64_t filled_bytes = 0;  // that follow `initial`, each holding 0xcd
    bool is_output = false;          // its final bytes are part of the answer
    std::uint32_t word_bytes = 4;    // the unit in which it is printed, and in which differences are counted
    ImageDescription image;

    std::uint64_t size() const { return initial.bytes().size() + filled_bytes; }
    Bytes contents() const;
};

// Buffers are aligned to 512 bytes.
Argument input(std::string name, Data data, std::uint32_t word_bytes = 4);
Argument output(std::string name, std::uint64_t size, std::uint32_t word_bytes = 4);
Argument input_output(std::string name, Data data, std::uint32_t word_bytes = 4);
// A texture, or a surface, whose final texels are an output.
Argument image(std::string name, const ImageDescription& description, Data texels);
// Aligned in the argument block to the largest power of two, up to 8, that divides its size.
Argument value(std::string name, Data bytes);

struct Case {
    std::string name;  // unique within its family, and free of tabs and line breaks
    LaunchShape shape;
    std::vector<Argument> arguments;

    // Give either `body` or `ptx`. A body is the declarations and statements of a kernel whose parameters bear the
    // arguments' names. Bodies are packed many to a module, which compiles much faster than a module each.
    std::string body;
    std::string ptx;  // a whole module
    std::string kernel = "test";
    bool optimize = true;  // false: JIT level 0, at which no multiply-adds are fused

    // How many independent results the case has. Each buffer whose size this divides is taken for that many equal
    // parts, and a difference is shown with its item's part of every input.
    std::uint64_t items = 1;
    // Optional: more to say about a difference at a byte offset of the output with this index in `arguments`.
    std::function<std::string(std::size_t argument, std::uint64_t offset)> explain;

    // Covers all that can change the answer.
    std::uint64_t fingerprint() const;
};

// Statements that set %item (.u32) to the thread's index in a one-dimensional grid, and %NAME (.u64) to the generic
// address of that item's part of each buffer (or its start, if it does not divide), or to the handle of each image.
std::string item_prologue(const Case& test_case);

// One module for one case, or for several that have bodies. In the second kind, kernel_name() tells them apart.
std::string module_text(const std::vector<const Case*>& cases);
std::string kernel_name(const Case& test_case, std::size_t position_in_module);

// `words` holds, for each buffer and image among the arguments, its address or handle.
Bytes argument_block(const Case& test_case, const std::vector<std::uint64_t>& words);

// The stored answers are for the default settings. A live comparison varies them.
struct Settings {
    std::uint64_t seed = 0;
    std::uint32_t scale = 1;

    friend bool operator==(const Settings&, const Settings&) = default;
};

// What a family fills.
class Cases {
public:
    explicit Cases(const Settings& settings) : settings_(settings) {}

    // A stream that depends on the seed and the label alone. With a label for each case, or each set of inputs,
    // adding a case leaves the others' answers valid.
    Random random(std::string_view label) const;
    // The factor by which to multiply the number of inputs, or of programs.
    std::uint32_t scale() const { return settings_.scale; }

    // Adds a case with one thread an item, in the largest blocks, up to 128, that divide them. The reference stays
    // valid, and any field may be changed.
    Case& add(std::string name, std::uint32_t items = 1);

    std::deque<Case>& all() { return cases_; }

private:
    Settings settings_;
    std::deque<Case> cases_;
};

// Define one at namespace scope to register it. Its answers are in tests/hardware/answers/NAME.tsv.
class Family {
public:
    using Generator = void (*)(Cases&);

    // The name has lower-case letters, digits and underscores.
    Family(std::string_view name, Generator generator);

    const std::string& name() const { return name_; }
    // Throws Error for a case that is ill-formed or whose name is taken.
    std::deque<Case> generate(const Settings& settings) const;

    // Sorted by name.
    static std::vector<const Family*> all();

private:
    std::string name_;
    Generator generator_;
};

// What running a case gave.
struct Outcome {
    std::string failure;  // empty if it ran to the end
    Bytes outputs;        // every output argument's final bytes, in order
};

std::uint64_t digest_of(ByteView bytes);

}  // namespace d4r::hardware

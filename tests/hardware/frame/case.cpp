// Builds cases' modules and argument blocks, and keeps the register of families.
#include "tests/hardware/frame/case.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <set>

namespace d4r::hardware {
namespace {

std::vector<const Family*>& registered_families() {
    static std::vector<const Family*> families;
    return families;
}

std::uint64_t parameter_size(const Argument& argument) {
    return argument.kind == Argument::Kind::value ? argument.size() : 8;
}

std::uint64_t parameter_alignment(const Argument& argument) {
    return std::uint64_t{1} << std::countr_zero(parameter_size(argument) | 8);
}

std::string entry_text(const Case& test_case, std::size_t position) {
    std::string parameters;
    for (const Argument& argument : test_case.arguments) {
        parameters += parameters.empty() ? "" : ", ";
        parameters +=
            argument.kind == Argument::Kind::value
                ? text(".param .align {} .b8 {}[{}]", parameter_alignment(argument), argument.name, argument.size())
                : text(".param .u64 {}", argument.name);
    }
    return text(".visible .entry {}({})\n{{\n{}\nret;\n}}\n", kernel_name(test_case, position), parameters,
                test_case.body);
}

std::string image_fingerprint(const ImageDescription& description) {
    const ImageShape& shape = description.shape;
    const Sampler& sampler = description.sampler;
    std::string result = text("{} {} {} {} {} {} {} {} {} {}", raw(description.kind), raw(description.storage),
                              raw(shape.texel.format), shape.texel.channels, shape.width, shape.height, shape.depth,
                              shape.mip_levels, shape.flags, description.row_pitch);
    // Both hold only 32-bit fields, so they have no padding.
    result += characters_of(std::as_bytes(std::span(&sampler, 1)));
    if (description.view) {
        result += characters_of(std::as_bytes(std::span(&*description.view, 1)));
    }
    return result;
}

void validate(const Case& test_case) {
    if (test_case.name.empty() || test_case.name.find_first_of("\t\n") != std::string::npos) {
        fail("case '{}': a name must be one line with no tab", test_case.name);
    }
    if (test_case.body.empty() == test_case.ptx.empty()) {
        fail("case {}: give either a body or a whole module", test_case.name);
    }
    bool has_output = false;
    for (const Argument& argument : test_case.arguments) {
        has_output = has_output || argument.is_output;
        if (argument.size() == 0 || argument.word_bytes == 0 || argument.word_bytes > 8) {
            fail("case {}: {} needs some bytes, in words of 1 to 8", test_case.name, argument.name);
        }
        if (argument.kind == Argument::Kind::image && argument.size() < argument.image.byte_size()) {
            fail("case {}: {} has {} bytes of texels but needs {}", test_case.name, argument.name, argument.size(),
                 argument.image.byte_size());
        }
    }
    if (!has_output || test_case.items == 0) {
        fail("case {}: it has no output, so it would always match", test_case.name);
    }
}

}  // namespace

std::uint64_t digest_of(ByteView bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

Data::Data(Bytes bytes) : bytes_(std::make_shared<const Bytes>(std::move(bytes))), digest_(digest_of(*bytes_)) {}

Bytes Argument::contents() const {
    Bytes result = copy_of(initial.bytes());
    result.resize(size(), std::byte{0xcd});
    return result;
}

Argument input(std::string name, Data data, std::uint32_t word_bytes) {
    return {.name = std::move(name), .initial = std::move(data), .word_bytes = word_bytes};
}

Argument output(std::string name, std::uint64_t size, std::uint32_t word_bytes) {
    return {.name = std::move(name), .filled_bytes = size, .is_output = true, .word_bytes = word_bytes};
}

Argument input_output(std::string name, Data data, std::uint32_t word_bytes) {
    return {.name = std::move(name), .initial = std::move(data), .is_output = true, .word_bytes = word_bytes};
}

Argument image(std::string name, const ImageDescription& description, Data texels) {
    return {.kind = Argument::Kind::image,
            .name = std::move(name),
            .initial = std::move(texels),
            .is_output = description.kind == ObjectKind::surface,
            .word_bytes = std::min(description.shape.texel.texel_bytes(), 4U),
            .image = description};
}

Argument value(std::string name, Data bytes) {
    return {.kind = Argument::Kind::value, .name = std::move(name), .initial = std::move(bytes)};
}

std::uint64_t Case::fingerprint() const {
    std::string all =
        text("{}\n{} {} {} {} {} {} {} {} {} {}", module_text({this}), kernel, shape.grid.x, shape.grid.y, shape.grid.z,
             shape.block.x, shape.block.y, shape.block.z, shape.dynamic_shared_bytes, shape.cooperative, optimize);
    for (const Argument& argument : arguments) {
        all += text("\n{} {} {} {}", raw(argument.kind), argument.initial.digest(), argument.filled_bytes,
                    argument.is_output);
        if (argument.kind == Argument::Kind::image) {
            all += image_fingerprint(argument.image);
        }
    }
    return digest_of(bytes_of(all));
}

std::string item_prologue(const Case& test_case) {
    std::string result =
        ".reg .u32 %item, %item_block, %item_threads;\n"
        "mov.u32 %item, %tid.x;\nmov.u32 %item_block, %ctaid.x;\nmov.u32 %item_threads, %ntid.x;\n"
        "mad.lo.u32 %item, %item_block, %item_threads, %item;\n";
    for (const Argument& argument : test_case.arguments) {
        if (argument.kind != Argument::Kind::value) {
            result += text(".reg .u64 %{0};\nld.param.u64 %{0}, [{0}];\n", argument.name);
        }
        if (argument.kind == Argument::Kind::buffer && argument.size() % test_case.items == 0) {
            result += text("mad.wide.u32 %{0}, %item, {1}, %{0};\n", argument.name, argument.size() / test_case.items);
        }
    }
    return result;
}

std::string module_text(const std::vector<const Case*>& cases) {
    if (cases.front()->body.empty()) {
        return cases.front()->ptx;
    }
    std::string result = ".version 8.7\n.target sm_90\n.address_size 64\n";
    for (std::size_t position = 0; position < cases.size(); ++position) {
        result += entry_text(*cases[position], position);
    }
    return result;
}

std::string kernel_name(const Case& test_case, std::size_t position_in_module) {
    return test_case.body.empty() ? test_case.kernel : text("case{}", position_in_module);
}

Bytes argument_block(const Case& test_case, const std::vector<std::uint64_t>& words) {
    Bytes block;
    for (std::size_t index = 0; index < test_case.arguments.size(); ++index) {
        const Argument& argument = test_case.arguments[index];
        const ByteView bytes = argument.kind == Argument::Kind::value ? argument.initial.bytes()
                                                                      : std::as_bytes(std::span(&words[index], 1));
        block.resize(round_up(block.size(), parameter_alignment(argument)));
        block.insert(block.end(), bytes.begin(), bytes.end());
    }
    return block;
}

Random Cases::random(std::string_view label) const {
    return Random(digest_of(bytes_of(text("{} {}", settings_.seed, label))));
}

Case& Cases::add(std::string name, std::uint32_t items) {
    Case& added = cases_.emplace_back();
    added.name = std::move(name);
    added.items = items;
    added.shape.block.x = std::clamp(items, 1U, 128U);
    while (items % added.shape.block.x != 0) {
        --added.shape.block.x;
    }
    added.shape.grid.x = items / added.shape.block.x;
    return added;
}

Family::Family(std::string_view name, Generator generator) : name_(name), generator_(generator) {
    registered_families().push_back(this);
}

std::deque<Case> Family::generate(const Settings& settings) const {
    Cases cases(settings);
    generator_(cases);
    std::set<std::string_view> names;
    for (const Case& test_case : cases.all()) {
        validate(test_case);
        if (!names.insert(test_case.name).second) {
            fail("family {} has two cases named {}", name_, test_case.name);
        }
    }
    return std::move(cases.all());
}

std::vector<const Family*> Family::all() {
    std::vector<const Family*> families = registered_families();
    std::sort(families.begin(), families.end(),
              [](const Family* left, const Family* right) { return left->name() < right->name(); });
    return families;
}

}  // namespace d4r::hardware

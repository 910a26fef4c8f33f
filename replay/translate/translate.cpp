// Chooses a shader's library and bindings, and puts its text together.
#include "replay/translate/translate.h"

#include <algorithm>
#include <set>

#include "ptx/analysis/provenance.h"
#include "replay/cpu/special/interpolator.h"
#include "replay/cpu/windows.h"
#include "replay/translate/convergence.h"
#include "replay/translate/inlining.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

// A fault's kind is its place here, from 1.
constexpr std::pair<std::string_view, std::string_view> fault_kinds[] = {
    {"LOOP_CUT",
     "the driver cut a loop short, as lavapipe does after 65,535 turns; choose another --device, or --backend cpu"},
    {"HALVES_FLUSHED",
     "the driver flushes f16 subnormals as it unpacks them; choose another --device, or --relax arithmetic"},
    {"OUTSIDE_GLOBAL", "an access outside the allocations that its pointer can reach"},
    {"OUTSIDE_SHARED", "an access outside the block's shared memory"},
    {"OUTSIDE_LOCAL", "an access outside the thread's local memory"},
    {"OUTSIDE_ARGUMENTS", "a read outside the arguments"},
    {"OUTSIDE_SURFACE", "an access outside a surface, and the instruction says .trap"},
    {"OUTSIDE_TABLE", "a brx.idx index past its table"},
    {"MISALIGNED", "an access that is not aligned to its size"},
    {"WRONG_IMAGE", "a handle that is not of an image that the instruction can address"},
    {"TRAP", "a trap, or a failed assertion"},
    {"DEADLOCK", "a barrier or a warp instruction that can never complete"},
};

constexpr std::string_view extensions = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
)";

// The rows of the special-function tables, and the definitions that say where each table starts.
struct PackedTables {
    std::vector<std::uint64_t> rows;
    std::vector<std::pair<std::string, std::string>> definitions;

    PackedTables() {
        using namespace cpu::special;
        const auto add = [this](std::string_view name, const auto& table, int zeros = 0) {
            definitions.emplace_back(text("{}_TABLE", name), text("ivec3({}, {}, {})", rows.size(), table.bias, zeros));
            for (const Row& row : table.rows) {
                const auto field = [](std::int32_t value, unsigned bits) {
                    return static_cast<std::uint64_t>(value) & ((1U << bits) - 1);
                };
                rows.push_back(field(row.base, 27) | field(row.slope >> zeros, 20) << 27 |
                               field(row.curve >> 2 * zeros, 17) << 47);
            }
        };
        add("RCP", rcp_table);
        add("RSQRT", rsqrt_table);
        add("SQRT", sqrt_table);
        add("EX2", ex2_table);
        add("LG2", lg2_table);
        add("SIN", sin_table);
        add("TANH", tanh_table, 1);
        definitions.emplace_back("TANH_BINADES", text("{}", rows.size()));
        for (const TanhBinade& binade : tanh_binades) {
            rows.push_back(binade.first_row | std::uint64_t{binade.row_bits} << 32);
        }
    }
};

class Assembler {
public:
    Assembler(const ptx::Module& module, const ptx::Function& kernel, const Request& request)
        : request_(request),
          writer_(module, kernel, request, !fits_device_synchronisation(kernel, request)),
          library_(writer_.library) {
        result_.block = request.block;
        result_.is_scheduled = writer_.is_scheduled;
        result_.argument_bytes = round_up(std::max(kernel.argument_bytes, 1U), 16);
        const bool has_warps = std::any_of(kernel.instructions.begin(), kernel.instructions.end(), is_warp_instruction);
        result_.subgroup_size = has_warps && !writer_.is_scheduled ? 32 : 0;
    }

    Translation run() {
        add_arithmetic();
        const StructuredCode code =
            structure(writer_.write_kernel(), writer_.is_scheduled ? 2 : 1, request_.target.may_be_lavapipe);
        result_.windows = writer_.windows;
        add_synchronisation();
        add_memory();
        add_constants();
        const std::string main = main_function(code.body);
        library_.add(arguments_block());
        const std::string functions = library_.take_for(main);
        add_new_extension("matrix_product", "GL_KHR_cooperative_matrix",
                          "#extension GL_NV_cooperative_matrix : require\n");
        add_new_extension("e4m3x2_from_floats", "GL_EXT_float_e4m3", "");
        add_new_extension("floats_from_e4m3x2", "GL_EXT_float_e4m3", "");
        result_.glsl = text(
            "// {}, translated from PTX by d4r: {}, for blocks of {}x{}x{}. Comments give the PTX lines.\n{}{}\n"
            "layout(local_size_x = {}) in;\n\n{}\n{}\n{}\n{}",
            request_.kernel, replay::mode_name(request_.relaxed), request_.block.x, request_.block.y, request_.block.z,
            extensions, further_extensions_, result_.block.volume(), number_bindings(), functions, code.labels, main);
        return std::move(result_);
    }

private:
    void define(std::string_view name, std::uint64_t value) { library_.define(name, text("{}u", value)); }

    // For one that the built-in glslang may be too old for; see compile.cpp.
    void add_new_extension(const std::string& user, std::string_view extension, std::string_view otherwise) {
        if (library_.has_taken(user) && further_extensions_.find(extension) == std::string::npos) {
            further_extensions_ += text(
                "#ifdef {0}\n#extension {0} : require\n#elif defined(D4R_RENUMBERS)\n{1}#else\n"
                "#error this glslang lacks {0}; take the SPIR-V that came with this file\n#endif\n",
                extension, otherwise);
        }
    }

    void add_arithmetic() {
        for (const char* file : {"platform", "integer", "floating", "halves", "doubles", "conversion", "special",
                                 "memory", "warp", "tensor", "filter"}) {
            library_.add_file(file);
        }
        for (const char* space : {"argument", "local", "shared"}) {
            library_.add_file("words", "SPACE", space);
        }
        const replay::Relaxations& relaxed = request_.relaxed;
        const std::pair<bool, const char*> relaxations[] = {
            {relaxed.arithmetic, "fast_arithmetic"},
            {relaxed.approximations, "fast_approximations"},
            {relaxed.float8, "fast_float8"},
            {relaxed.float8 && request_.target.has_float8, "device_float8"},
            {relaxed.matrices, "fast_matrices"},
            {relaxed.matrices && request_.target.matrices == Matrices::staged, "staged_matrices"},
            {relaxed.checks || !request_.has_recorded_addresses, "unchecked"},
        };
        for (const auto& [is_wanted, file] : relaxations) {
            if (is_wanted) {
                library_.add_file(file);
            }
        }
        library_.add_file(request_.has_recorded_addresses ? "faults" : "device_addresses");
        if (relaxed.checks && !writer_.is_scheduled) {
            library_.define("shuffle(value, source)", "subgroupShuffle(value, (source) & 31u)");
        }
    }

    void add_synchronisation() {
        if (result_.subgroup_size != 0) {
            library_.add_file("subgroup");
        }
        if (result_.subgroup_size != 0 && request_.target.reconverges) {
            further_extensions_ +=
                "#extension GL_EXT_spirv_intrinsics : require\n"
                "spirv_execution_mode(extensions = [\"SPV_KHR_maximal_reconvergence\"], 6023);\n";
        }
        if (!writer_.is_scheduled) {
            return;
        }
        const Services& services = writer_.services;
        constexpr std::size_t fixed_kinds = 4;
        const unsigned mail_words = services.mail_words + (services.has_convergence ? 1 : 0);
        std::string statements;
        for (std::size_t index = 0; index < services.kinds.size(); ++index) {
            const auto& [name, statement] = services.kinds[index];
            define(name, fixed_kinds + index);
            statements += text("    if (awaited == {}) {{\n        {}\n    }}\n", name, statement);
        }
        library_.add_file("scheduler");
        library_.add(text("void serve() {{\n{}}}", statements));
        define("KINDS", fixed_kinds + services.kinds.size());
        define("SENT_WORDS", services.sent_words);
        define("MAIL_WORDS", mail_words);
        library_.define("HAS_VOTES", services.has_votes ? "1" : "0");
        library_.define("HAS_BARRIERS", services.has_barriers ? "1" : "0");
        library_.define("HAS_CONVERGENCE", services.has_convergence ? "1" : "0");
        const std::uint64_t warps = round_up(result_.block.volume(), 32) / 32;
        own_shared_bytes_ = 4 * (warps * (32 * mail_words + fixed_kinds + services.kinds.size() + 2) + 40);
    }

    void add_memory() {
        constexpr std::uint64_t staging_bytes_in_warp = 2048;
        const bool stages = writer_.has_device_matrices && request_.target.matrices == Matrices::staged;
        const std::uint64_t staging_start =
            round_up(std::max<std::uint64_t>(writer_.shared_bytes, 1), stages ? 128 : 16);
        const std::uint64_t room = staging_start + (stages ? result_.block.volume() / 32 * staging_bytes_in_warp : 0);
        const bool is_in_buffer =
            writer_.has_wide_shared_atomics || room + own_shared_bytes_ > request_.target.shared_bytes;
        if (is_in_buffer && (stages || !request_.has_recorded_addresses)) {
            fail("its shared memory ({} bytes{}) fits only in a buffer, which needs a replay{}",
                 room + own_shared_bytes_, writer_.has_wide_shared_atomics ? ", with 64-bit atomics" : "",
                 stages ? " with --relax -matrices" : "");
        }
        if (is_in_buffer) {
            library_.add_file("shared_in_buffer");
            result_.shared_buffer_bytes = room;
        } else if (request_.target.has_shared_views && !writer_.is_scheduled && !stages) {
            library_.add_file("shared_views");
            further_extensions_ += "#extension GL_EXT_shared_memory_block : require\n";
        }
        // Memory that threads do not pass values through may stay in the nearest cache.
        const bool is_coherent = is_in_buffer || passes_values_through_global_memory(writer_.kernel);
        if (writer_.has_device_matrices) {
            library_.add_file("memory_model");
            further_extensions_ += "#pragma use_vulkan_memory_model\n";
        }
        library_.define("COHERENCE", !is_coherent ? "" : writer_.has_device_matrices ? "nonprivate" : "coherent");
        library_.define("SYNCED_STORAGE", is_coherent ? "ALL_STORAGE" : "gl_StorageSemanticsShared");
        define("SHARED_BYTES", writer_.shared_bytes);
        define("STAGING_START", staging_start);
        define("SHARED_ROOM", room);
        define("LOCAL_BYTES", writer_.local_bytes);
    }

    void add_constants() {
        static const PackedTables tables;
        for (const auto& [name, value] : tables.definitions) {
            library_.define(name, value);
        }
        for (std::size_t index = 0; index < std::size(fault_kinds); ++index) {
            define(fault_kinds[index].first, index + 1);
        }
        define("THREADS", result_.block.volume());
        define("ARGUMENT_BYTES", writer_.kernel.argument_bytes);
        define("ARGUMENTS_START", cpu::arguments_start);
        library_.define("RANGE_BITS", text("{}", std::countr_zero(request_.range_count)));
        library_.define("CHECKS_LOOPS", request_.target.may_be_lavapipe ? "1" : "0");
        library_.define("CHECKS_EDGES", request_.relaxed.checks ? "false" : "true");
        library_.define("CHECKS_HALVES", request_.relaxed.arithmetic ? "0" : "1");
    }

    std::string arguments_block() const {
        const std::size_t windows = std::max<std::size_t>(result_.windows.size(), 1);
        const std::string words = text("    uvec4 words[{}];\n", result_.argument_bytes / 16);
        if (!request_.has_recorded_addresses) {
            return text(
                "layout(binding = 0) readonly buffer Arguments {{\n{}}} arguments;\n\n"
                "layout(push_constant) uniform Variables {{\n    uint64_t addresses[{}];\n}} variables;",
                words, windows);
        }
        return text(
            "layout(binding = 0, std140) uniform Arguments {{\n{}    uint64_t spare;\n    uint64_t shared_buffer;\n"
            "    Range windows[{}];\n    Range ranges[{}];\n    uint64_t handles[{}];\n}} arguments;",
            words, windows, request_.range_count, std::max<std::size_t>(request_.images.size(), 1));
    }

    std::string main_function(const std::string& body) const {
        const std::string turns = text(
            "    bool ran = true;\n    open_meeting();\n    do {{\n{}    }} while (take_turn(next, ran));\n", body);
        return text("void main() {{\n{}    uvec4 words;\n    uint next = START;\n{}    report_faults();\n}}\n",
                    writer_.declarations(), writer_.is_scheduled ? turns : body);
    }

    std::string number_bindings() {
        std::string definitions;
        std::uint32_t next = 1;
        const auto take = [&](const std::string& name) {
            definitions += text("#define {}_BINDING {}\n", name, next);
            return next++;
        };
        for (const ObjectKind kind : {ObjectKind::texture, ObjectKind::surface}) {
            for (const std::uint32_t image : writer_.images) {
                if (request_.images[image].description.kind == kind) {
                    result_.images.push_back({take(image_name(request_, image)), image});
                }
            }
        }
        result_.tables_binding = library_.has_taken("tables") ? std::optional(take("TABLES")) : std::nullopt;
        result_.status_binding = library_.has_taken("status") ? std::optional(take("STATUS")) : std::nullopt;
        return definitions;
    }

    const Request& request_;
    Writer writer_;
    Library& library_;
    Translation result_;
    std::string further_extensions_;
    std::uint64_t own_shared_bytes_ = 0;
};

}  // namespace

Translation translate(const ptx::Module& module, const Request& request) {
    const ptx::Function* const kernel = module.find_kernel(request.kernel);
    if (kernel == nullptr) {
        fail("the module has no kernel named {}", request.kernel);
    }
    if (const auto problem = ptx::first_problem(module, *kernel)) {
        fail("line {}: {}", problem->line, problem->message);
    }
    const Dimensions& block = request.block;
    if (block.volume() == 0 || std::max({block.x, block.y, block.z}) > 1024 || block.volume() > 1024) {
        fail("a block of {}x{}x{} is not one of 1 to 1024 threads", block.x, block.y, block.z);
    }
    if (const Dimensions required = kernel->required_block.value_or(block); required != block) {
        fail("it needs blocks of {}x{}x{} (.reqntid), not {}x{}x{}", required.x, required.y, required.z, block.x,
             block.y, block.z);
    }
    if (module.address_bits != 64 || request.numerics == cpu::Numerics::ieee) {
        fail("{} not supported on vulkan", module.address_bits != 64 ? "32-bit addresses are" : "--numerics ieee is");
    }
    const ptx::Function inlined = inline_calls(module, *kernel, request.fuses_multiply_adds);
    return Assembler(module, inlined, request).run();
}

std::vector<std::uint32_t> narrow_handles_of(const ptx::Module& module, const std::string& kernel) {
    const ptx::Function* const function = module.find_kernel(kernel);
    if (function == nullptr || ptx::first_problem(module, *function)) {
        return {};
    }
    std::set<std::uint32_t> offsets;
    for (const ptx::HandleUse& use : ptx::trace_arguments(module, *function).handles) {
        if (use.size == sizeof(std::uint32_t)) {
            offsets.insert(use.offset);
        }
    }
    return {offsets.begin(), offsets.end()};
}

Request request_for(const std::string& kernel, const LaunchShape& shape, ByteView arguments,
                    std::span<const Resource> resources, std::span<const ImageObject> objects,
                    std::vector<std::uint32_t> narrow_handles, std::vector<ObjectHandle>& handles) {
    Request request{.kernel = kernel, .block = shape.block, .dynamic_shared_bytes = shape.dynamic_shared_bytes};
    handles.clear();
    const auto is_narrow = [&](std::uint32_t offset) { return std::ranges::binary_search(narrow_handles, offset); };
    const auto add_image = [&](std::uint32_t offset, const ImageObject& object) {
        request.images.push_back({offset, object.description});
        handles.push_back(object.handle);
    };
    for (std::uint32_t offset = 0; fits_within(offset, sizeof(DeviceAddress), arguments.size());
         offset += sizeof(DeviceAddress)) {
        const auto word = read_at<std::uint64_t>(arguments, offset);
        const auto holds_word = [word](const Resource& each) {
            return each.kind != ResourceKind::array && word - raw(each.address) < each.size;
        };
        if (std::any_of(resources.begin(), resources.end(), holds_word)) {
            request.pointers.push_back(offset);
        }
        for (const ImageObject& object : objects) {
            if (raw(object.handle) == word && !is_narrow(offset)) {
                add_image(offset, object);
            }
        }
    }
    for (const std::uint32_t offset : narrow_handles) {
        for (const ImageObject& object : objects) {
            if (fits_within(offset, sizeof(std::uint32_t), arguments.size()) &&
                raw(object.handle) == read_at<std::uint32_t>(arguments, offset)) {
                add_image(offset, object);
            }
        }
    }
    request.narrow_handles = std::move(narrow_handles);
    for (const ImageObject& object : objects) {
        if (std::find(handles.begin(), handles.end(), object.handle) == handles.end()) {
            add_image(ptx::no_index, object);
        }
    }
    return request;
}

Bytes special_function_tables() {
    const PackedTables tables;
    return copy_of(std::as_bytes(std::span(tables.rows)));
}

bool is_stray_access(const Status& status) {
    const std::size_t kind = (status.fault & 15) - 1;
    return kind < std::size(fault_kinds) && fault_kinds[kind].first == "OUTSIDE_GLOBAL";
}

std::string fault_text(const Status& status, const LaunchShape& shape) {
    const auto place = [](std::uint32_t number, const Dimensions& size) {
        return text("({}, {}, {})", number % size.x, number / size.x % size.y, number / size.x / size.y);
    };
    const std::size_t kind = (status.fault & 15) - 1;
    const std::string_view what =
        kind < std::size(fault_kinds) ? fault_kinds[kind].second : "a write over the shader's status";
    if (status.fault >> 4 == 0) {
        return std::string(what);
    }
    return text("line {}: block {}, thread {}: {}", status.fault >> 4, place(status.block, shape.grid),
                place(status.thread, shape.block), what);
}

}  // namespace d4r::translate

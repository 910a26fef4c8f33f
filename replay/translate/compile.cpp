// Compiles a translation, and adds what an older glslang cannot write: cooperative matrices and float8.
#include <spirv/unified1/spirv.hpp>

#include <cstring>
#include <map>
#include <set>

#include "replay/translate/translate.h"
#include "replay/vulkan/glsl.h"

namespace d4r::translate {
namespace {

using SpirvWords = std::vector<std::uint32_t>;

// Numbers that older headers lack.
constexpr std::uint32_t matrix_capability = 6022;
constexpr std::uint32_t matrix_type_opcode = 4456;
constexpr std::uint32_t matrix_load_opcode = 4457;
constexpr std::uint32_t matrix_store_opcode = 4458;
constexpr std::uint32_t matrix_product_opcode = 4459;
constexpr std::uint32_t float8_capability = 4212;
constexpr std::uint32_t e4m3_encoding = 4214;

// library/fast_matrices.glsl and library/device_float8.glsl say what stands for what.
class Renumberer {
public:
    explicit Renumberer(ByteView image) : words_(image.size() / sizeof(std::uint32_t)) {
        std::memcpy(words_.data(), image.data(), image.size());
    }

    Bytes run() {
        result_.assign(words_.begin(), words_.begin() + header_words);
        for_each_instruction([this](std::uint32_t opcode, const SpirvWords& operands) { note(opcode, operands); });
        for_each_instruction([this](std::uint32_t opcode, const SpirvWords& operands) { rewrite(opcode, operands); });
        return copy_of(std::as_bytes(std::span(result_)));
    }

private:
    static constexpr std::size_t header_words = 5;

    template <typename Visit>
    void for_each_instruction(Visit visit) const {
        for (auto word = words_.begin() + header_words; word < words_.end(); word += *word >> spv::WordCountShift) {
            visit(*word & spv::OpCodeMask, SpirvWords(word + 1, word + (*word >> spv::WordCountShift)));
        }
    }

    std::uint32_t new_id() { return result_[3]++; }

    void add(std::uint32_t opcode, const SpirvWords& operands) {
        result_.push_back((operands.size() + 1) << spv::WordCountShift | opcode);
        result_.insert(result_.end(), operands.begin(), operands.end());
    }

    void add_extension(std::string_view name) {
        SpirvWords characters(name.size() / 4 + 1);
        std::memcpy(characters.data(), name.data(), name.size());
        add(spv::OpExtension, characters);
    }

    bool converts_float8(std::uint32_t opcode, const SpirvWords& operands) const {
        return (opcode == spv::OpConvertFToU && operands[0] == byte_pair_) ||
               (opcode == spv::OpConvertUToF && byte_pairs_.contains(operands[2]));
    }

    void note(std::uint32_t opcode, const SpirvWords& operands) {
        if (opcode == spv::OpTypeInt && operands[1] == 8 && operands[2] == 0) {
            byte_ = operands[0];
        } else if (opcode == spv::OpTypeVector && operands[1] == byte_ && operands[2] == 2) {
            byte_pair_ = operands[0];
        } else if (opcode == spv::OpBitcast && operands[0] == byte_pair_) {
            byte_pairs_.insert(operands[1]);
        } else if (opcode == spv::OpConstant || opcode == spv::OpConstantTrue) {
            constants_[operands[1]] = opcode == spv::OpConstant ? operands[2] : 1;
        }
        has_float8_ = has_float8_ || converts_float8(opcode, operands);
    }

    void rewrite(std::uint32_t opcode, SpirvWords operands) {
        const auto put_layout_first = [&](std::size_t stride) {
            operands[stride] = small_constants_[constants_[std::exchange(operands[stride + 1], operands[stride])]];
        };
        if (opcode == spv::OpCapability && operands[0] == spv::CapabilityCooperativeMatrixNV) {
            add(opcode, {matrix_capability});
        } else if (opcode == spv::OpCapability && operands[0] == spv::CapabilityShader && has_float8_) {
            add(opcode, operands);
            add(opcode, {float8_capability});
        } else if (opcode == spv::OpExtension &&
                   reinterpret_cast<const char*>(operands.data()) == std::string_view("SPV_NV_cooperative_matrix")) {
            add_extension("SPV_KHR_cooperative_matrix");
        } else if (opcode == spv::OpExtInstImport && has_float8_) {
            add_extension("SPV_EXT_float8");
            add(opcode, operands);
        } else if (opcode == spv::OpTypeCooperativeMatrixNV) {
            const std::uint32_t use = small_constants_.at(constants_[operands[2]] - 1);
            add(matrix_type_opcode,
                {operands[0], operands[1], small_constants_[spv::ScopeSubgroup], operands[3], operands[4], use});
        } else if (opcode == spv::OpCooperativeMatrixLoadNV) {
            put_layout_first(3);
            add(matrix_load_opcode, operands);
        } else if (opcode == spv::OpCooperativeMatrixStoreNV) {
            put_layout_first(2);
            add(matrix_store_opcode, operands);
        } else if (converts_float8(opcode, operands)) {
            const std::uint32_t pair = new_id();
            add(opcode == spv::OpConvertFToU ? spv::OpFConvert : spv::OpBitcast, {float8_pair_, pair, operands[2]});
            add(opcode == spv::OpConvertFToU ? spv::OpBitcast : spv::OpFConvert, {operands[0], operands[1], pair});
        } else {
            add(opcode == spv::OpCooperativeMatrixMulAddNV ? matrix_product_opcode : opcode, operands);
            add_declarations_after(opcode, operands);
        }
    }

    void add_declarations_after(std::uint32_t opcode, const SpirvWords& operands) {
        if (opcode == spv::OpTypeInt && operands[1] == 32 && operands[2] == 0) {
            for (std::uint32_t value = 0; value < small_constants_.size(); ++value) {
                small_constants_[value] = new_id();
                add(spv::OpConstant, {operands[0], small_constants_[value], value});
            }
        } else if (opcode == spv::OpTypeVector && operands[0] == byte_pair_ && has_float8_) {
            const std::uint32_t float8 = new_id();
            float8_pair_ = new_id();
            add(spv::OpTypeFloat, {float8, 8, e4m3_encoding});
            add(spv::OpTypeVector, {float8_pair_, float8, 2});
        }
    }

    SpirvWords words_;
    SpirvWords result_;
    std::map<std::uint32_t, std::uint32_t> constants_;
    std::array<std::uint32_t, 4> small_constants_{};
    std::uint32_t byte_ = 0;
    std::uint32_t byte_pair_ = 0;
    std::set<std::uint32_t> byte_pairs_;  // values of that type
    std::uint32_t float8_pair_ = 0;
    bool has_float8_ = false;
};

}  // namespace

Bytes compile(const Translation& translation) {
    const Bytes image = replay::compile_glsl_text("the translated shader", translation.glsl, {{"D4R_RENUMBERS", "1"}});
    return translation.glsl.find("D4R_RENUMBERS") == std::string::npos ? image : Renumberer(image).run();
}

}  // namespace d4r::translate

// The front end on real producers' PTX, whole and damaged. The hardware tests run the same kernels.
#include <algorithm>
#include <random>

#include "formats/files.h"
#include "formats/module/outline.h"
#include "ptx/analysis/fusion.h"
#include "ptx/analysis/provenance.h"
#include "tests/ptx/modules.h"
#include "tests/support/paths.h"

namespace d4r::ptx {
namespace {

std::map<std::string, std::string> corpus_files() {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(test::source_path("tests/ptx/corpus"))) {
        if (entry.path().extension() == ".ptx") {
            files[entry.path().stem()] = characters_of(read_file(entry.path()));
        }
    }
    return files;
}

TEST(Corpus, EveryKernelParsesAndHasItsPointersProven) {
    std::size_t kernels = 0;
    for (const auto& [name, source] : corpus_files()) {
        const Module module = parse_module(source);
        for (const auto& [kernel_name, parameters] : outline_ptx(source).kernels) {
            SCOPED_TRACE(text("{} {}", name, kernel_name));
            const Function* const kernel = module.find_kernel(kernel_name);
            ASSERT_NE(kernel, nullptr);
            EXPECT_EQ(kernel->argument_bytes, parameters.back().offset + parameters.back().size);
            const std::string problem = first_problem(module, *kernel).value_or(Problem{}).message;
            if (name.starts_with("refused_")) {
                EXPECT_THAT(problem, testing::HasSubstr("run only on an NVIDIA GPU"));
                continue;
            }
            ASSERT_EQ(problem, "");
            const ArgumentProvenance provenance = trace_arguments(module, *kernel);
            EXPECT_EQ(provenance.untracked_line, 0U);
            for (const ArgumentUse& use : provenance.uses) {
                EXPECT_EQ(use.address, use.offset < 16) << use.offset;
            }
            EXPECT_GE(provenance.uses.size(), 2U);
            ++kernels;
        }
    }
    EXPECT_EQ(kernels, 27U);
}

// Cuts the text short, drops a stretch of it, or puts one of its words in the place of another.
std::string damaged(std::string source, std::mt19937& random) {
    const auto word_at = [&](std::size_t position) {
        const std::size_t begin = std::min(source.find_first_of(" \t,[{", position), source.size() - 1) + 1;
        return std::pair(begin, std::min(source.find_first_of(" \t,;]}\n", begin), source.size()) - begin);
    };
    const std::size_t position = random() % source.size();
    switch (random() % 8) {
        case 0: return source.substr(0, position);
        case 1: return source.erase(position, random() % 40);
        default:
            const auto [from, length] = word_at(random() % source.size());
            const auto [to, replaced] = word_at(position);
            return source.replace(to, replaced, source.substr(from, length));
    }
}

TEST(Corpus, DamagedTextGivesAnErrorOrAnAnalysableModule) {
    std::mt19937 random(1);
    std::size_t analysed = 0;
    std::size_t spoilt = 0;
    std::size_t rejected = 0;
    for (const auto& [name, source] : corpus_files()) {
        for (int trial = 0; trial < 150; ++trial) {
            try {
                const std::string changed = damaged(source, random);
                outline_ptx(changed);
                const Module module = parse_module(changed);
                for (const Function& function : module.functions) {
                    if (first_problem(module, function)) {
                        ++spoilt;
                    } else if (function.is_defined) {
                        trace_arguments(module, function);
                        ASSERT_GE(fuse_multiply_adds(module, function).instructions.size(),
                                  function.instructions.size());
                        ++analysed;
                    }
                }
            } catch (const Error& error) {
                ASSERT_THAT(error.what(), testing::StartsWith("line "));
                ++rejected;
            }
        }
    }
    EXPECT_GT(std::min({analysed, spoilt, rejected}), 100U);
}

}  // namespace
}  // namespace d4r::ptx

// Every kernel of the PTX corpus. Each takes its source floats, its result buffer and a count.
#include <algorithm>

#include "formats/files.h"
#include "formats/module/outline.h"
#include "tests/hardware/frame/case.h"
#include "tests/support/paths.h"

namespace d4r::hardware::corpus_family {
namespace {

constexpr std::uint32_t floats = 16384;

void generate(Cases& cases) {
    Random random = cases.random("source");
    std::vector<float> numbers(floats);
    for (float& number : numbers) {
        number = random.uniform(-2, 2);
    }
    const Data source = numbers;

    std::vector<std::filesystem::path> paths;
    for (const auto& entry : std::filesystem::directory_iterator(test::source_path("tests/ptx/corpus"))) {
        if (entry.path().extension() == ".ptx" && !entry.path().filename().string().starts_with("refused_")) {
            paths.push_back(entry.path());
        }
    }
    std::sort(paths.begin(), paths.end());
    for (const std::filesystem::path& path : paths) {
        const std::string ptx(characters_of(read_file(path)));
        for (const auto& [kernel, parameters] : outline_ptx(ptx).kernels) {
            Case& added = cases.add(text("{} {}", path.stem().string(), kernel.substr(0, 40)));
            added.ptx = ptx;
            added.kernel = kernel;
            added.shape = {.grid = {4}, .block = {128}, .dynamic_shared_bytes = 16384};
            added.arguments = {input("source", source), output("result", 2 * floats),
                               value("count", std::vector<std::uint32_t>{500})};
            // Triton adds pointers to scratch memory, which these kernels do not use.
            while (added.arguments.size() < parameters.size()) {
                added.arguments.push_back(value(text("unused{}", added.arguments.size()), Bytes(8)));
            }
        }
    }
}

const Family family("corpus", generate);

}  // namespace
}  // namespace d4r::hardware::corpus_family

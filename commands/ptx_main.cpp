// d4r-ptx: finds, measures, cuts and translates PTX.
#include <algorithm>

#include "commands/ptx_input.h"

namespace d4r {
namespace {

constexpr const char* ptx_footer = R"(Examples:
  d4r-ptx extract nvngx_dlssd.dll -o ptx
  d4r-ptx stats run.d4r --kernel encode
  d4r-ptx splice run.d4r --kernel encoder0 --recipe recipe.json --header callees.h
  d4r-ptx translate run.d4r --kernel encode -o shaders)";

int ptx_main(int argument_count, char** words) {
    CommandLine line("d4r-ptx", "Finds, measures, cuts and translates PTX.", ptx_footer);
    const std::vector<PtxSubcommand> subcommands{
        declare_ptx_extract(line.command()),
        declare_ptx_stats(line.command()),
        declare_ptx_splice(line.command()),
        declare_ptx_translate(line.command()),
    };
    return line.run(argument_count, words, [&] {
        const auto is_chosen = [](const PtxSubcommand& each) { return each.command.was_chosen(); };
        return std::find_if(subcommands.begin(), subcommands.end(), is_chosen)->run();
    });
}

}  // namespace
}  // namespace d4r

// NOLINTNEXTLINE(bugprone-exception-escape): CommandLine::run catches what its work throws
int main(int argument_count, char** arguments) {
    return d4r::ptx_main(argument_count, arguments);
}

// d4r-ptx extract: writes each PTX module of a file as a file of its own.
#include <algorithm>
#include <set>

#include "commands/ptx_input.h"
#include "formats/files.h"
#include "formats/module/outline.h"
#include "formats/names.h"
#include "formats/output/terminal.h"
#include "formats/overwriting.h"

namespace d4r {
namespace {

constexpr const char* extract_footer =
    R"(Each module is named after its first kernel and its target, and keeps its line numbers.
Exit status: 0, or 2 if there is no PTX or some of it is damaged; what could be read is written all the same.

Examples:
  d4r-ptx extract nvngx_dlssd.dll -o ptx
  d4r-ptx extract run.d4r --kernel encode -o ptx)";

struct ExtractArguments {
    std::string path;
    std::string folder = "ptx";
    KernelPattern kernel;
};

// None if the module's top level does not parse, which should not keep its text from the user.
std::vector<std::string> kernels_in(const std::string& ptx) {
    std::vector<std::string> names;
    try {
        for (const auto& kernel : outline_ptx(ptx).kernels) {
            names.push_back(kernel.first);
        }
    } catch (const Error&) {
        names.clear();
    }
    return names;
}

int run_ptx_extract(const ExtractArguments& arguments) {
    protect_input(arguments.path, "the input");
    const inspect::PtxSources sources = inspect::ptx_sources_of(arguments.path, true);
    require_ptx(arguments.path, sources);
    Table table({{"file"}, {"from"}, {"lines", Table::Align::right}, {"kernels", Table::Align::right}});
    std::set<std::string_view> written;
    std::set<std::string> file_names;
    Progress progress;
    for (const inspect::PtxSource& source : sources.modules) {
        progress.show("modules", written.size(), sources.modules.size());
        const std::vector<std::string> kernels = kernels_in(source.text);
        const auto first = std::find_if(kernels.begin(), kernels.end(),
                                        [&](const std::string& name) { return arguments.kernel.matches(name); });
        if ((first == kernels.end() && !arguments.kernel.is_every_kernel()) || !written.insert(source.text).second) {
            continue;
        }
        const std::string stem = first == kernels.end() ? "module" : file_name_part(qualified_name(*first));
        std::string name = text("{}.{}.ptx", stem, file_name_part(source.target));
        for (unsigned number = 2; !file_names.insert(name).second; ++number) {
            name = text("{}-{}.{}.ptx", stem, number, file_name_part(source.target));
        }
        const std::filesystem::path path = std::filesystem::path(arguments.folder) / name;
        if (std::error_code error; std::filesystem::create_directories(arguments.folder, error), error) {
            fail("cannot create {}: {}", arguments.folder, error.message());
        }
        write_file(path, bytes_of(source.text));
        table.add_row({printable(path.string()), source.origin,
                       text("{}", std::count(source.text.begin(), source.text.end(), '\n')),
                       text("{}", kernels.size())});
    }
    progress.clear();
    if (written.empty()) {
        fail("{}: --kernel matches no kernel of its {}", arguments.path, counted(sources.modules.size(), "module"));
    }
    print(stdout, table.render());
    if (sources.without_ptx != 0) {
        print(stderr, text("d4r-ptx: left out {} with only machine code\n", counted(sources.without_ptx, "module")));
    }
    return sources.damage.empty() ? exit_pass : exit_error;
}

}  // namespace

PtxSubcommand declare_ptx_extract(Command parent) {
    const auto arguments = std::make_shared<ExtractArguments>();
    Command command = parent.subcommand("extract", "Writes the PTX in a file as files of its own", extract_footer);
    command.positional("FILE", arguments->path, "An archive, a fatbin, a cubin, a program, a shared library or a DLL");
    command.option("-o,--output", "FOLDER", arguments->folder, "Where to write");
    command.option(
        "--kernel", "REGEX",
        [arguments](const std::string& pattern) {
            arguments->kernel = {pattern, "--kernel"};
        },
        "Only modules with a kernel whose name contains a match");
    return {command, [arguments] { return run_ptx_extract(*arguments); }};
}

}  // namespace d4r

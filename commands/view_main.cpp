// d4r-view: shows an archive, or the comparison of two, in a browser.
#include "commands/gate_options.h"
#include "commands/lean_compare.h"
#include "compare/sources/comparison.h"
#include "formats/output/terminal.h"
#include "viewer/server/server.h"

namespace d4r {
namespace {

constexpr const char* view_footer =
    R"(It prints an address on this machine, and serves it until Ctrl-C. Exit status 2: it could not start.

Examples:
  d4r-view run.d4r
  d4r-view lean.d4r --frames 200-202 --regenerate
  d4r-replay run.d4r --engine engine.json -o replayed.d4r; d4r-view run.d4r replayed.d4r
  d4r-view run.d4r replayed.d4r --frames 3-5 --min-psnr 50 --port 8000)";

struct ViewArguments {
    std::vector<std::string> archives;
    compare::ComparisonOptions options;
    unsigned port = 0;
    mutable LeanCompare lean{"d4r-view"};  // keeps what it regenerates
    bool regenerates = false;
};

compare::Report report_of(const ViewArguments& arguments, std::vector<std::unique_ptr<compare::Source>>& sources) {
    Progress progress;
    const auto show_import = [&progress](std::uint64_t done, std::uint64_t total) {
        progress.show("imported", done, total);
    };
    // A list of launches is there at once, whereas their results can take hours.
    const bool regenerates = arguments.regenerates || arguments.archives.size() == 2;
    for (const std::string& path : arguments.archives) {
        auto lean = regenerates ? arguments.lean.open(path, arguments.options, sources.empty()) : nullptr;
        sources.push_back(lean ? std::move(lean) : compare::open_source(path, {}, show_import));
        if (sources.back()->archive() == nullptr) {
            fail("{}: not an archive; d4r-compare --html shows frames and single files", path);
        }
    }
    if (sources.size() == 1) {
        return viewer::listing_of(arguments.archives.front(), *sources.front()->archive(), arguments.options.selection);
    }
    compare::ComparisonOptions options = arguments.options;
    options.progress = [&progress](std::uint64_t done, std::uint64_t total) { progress.show("compared", done, total); };
    return compare::compare_sources(*sources.front(), *sources.back(), options);
}

int run_view(const ViewArguments& arguments) {
    constexpr unsigned last_port = 65535;
    if (arguments.port > last_port) {
        fail("--port {}: expected at most {}", arguments.port, last_port);
    }
    if (arguments.archives.size() > 2) {
        fail("expected one archive or two, but got {}; see --help", arguments.archives.size());
    }
    std::vector<std::unique_ptr<compare::Source>> sources;
    const compare::Report report = report_of(arguments, sources);
    if (!report.failure.empty()) {
        throw Error(report.failure);
    }
    const viewer::Browser browser(report, *sources.front()->archive(),
                                  sources.size() == 2 ? sources.back()->archive() : nullptr);
    viewer::serve(browser, arguments.port, [](unsigned port) {
        print(stdout, text("http://127.0.0.1:{}/\n", port));
        std::fflush(stdout);
        print(stderr, "d4r-view: open that address in a browser; Ctrl-C ends it\n");
    });
    return exit_error;
}

}  // namespace
}  // namespace d4r

int main(int argument_count, char** arguments) {
    d4r::CommandLine line("d4r-view", "Shows an archive, or the differences between two, in a browser.",
                          d4r::view_footer);
    d4r::ViewArguments parsed;
    d4r::Command command = line.command();
    command.positional("ARCHIVE", parsed.archives,
                       "A recording or a folder of d4r's dumps, and optionally a second to compare with it");
    command.option("--port", "N", parsed.port, "The port on 127.0.0.1 (default: any free one)");
    command.selection(parsed.options.selection);
    d4r::declare_gate_options(command, parsed.options.gates);
    command.flag("--allow-unpaired", parsed.options.gates.allow_unpaired,
                 "Pass although only one side has some launches or outputs");
    command.section("Lean archives");
    command.flag("--regenerate", parsed.regenerates,
                 "First compute the results of a lean archive's selected launches, as a comparison always does");
    parsed.lean.declare(command);
    return line.run(argument_count, arguments, [&parsed] { return d4r::run_view(parsed); });
}

// d4r-archive: looks into an archive, checks it, takes it apart, and makes others from it.
#include "commands/archive_command.h"
#include "formats/overwriting.h"

namespace d4r {
namespace {

constexpr const char* archive_footer = R"(Examples:
  d4r-archive info run.d4r
  d4r-archive verify run.d4r
  d4r-archive extract run.d4r --launch 12 -o dump
  d4r-archive slice run.d4r --launch 12 -o bug.d4r
  d4r-archive import capture --ptx kernels -o run.d4r
  d4r-archive export-model run.d4r -o model)";

int run_subcommand(ArchiveCommand& command) {
    try {
        protect_input(command.path, "the archive");
        return command.run();
    } catch (const Error& error) {
        command.regeneration.clear_progress();
        fail("{}{}{}", command.path, command.path.empty() ? "" : ": ", error.what());
    }
}

int archive_main(int argument_count, char** words) {
    CommandLine line("d4r-archive", "Looks into a recording, checks it, takes it apart, and makes others from it.",
                     archive_footer);
    std::vector<std::pair<Command, std::unique_ptr<ArchiveCommand>>> subcommands;
    const std::function<void()> restart = replay::restarter(words);
    for (const auto make :
         {make_info_command, make_verify_command, make_extract_command, make_slice_command, make_expand_command,
          make_rewrite_command, make_import_command, make_export_command, make_export_model_command}) {
        std::unique_ptr<ArchiveCommand> subcommand = make();
        subcommand->regeneration.settings.restart = restart;
        const Command declared = subcommand->declare(line.command());
        subcommands.emplace_back(declared, std::move(subcommand));
    }
    return line.run(argument_count, words, [&] {
        for (const auto& [declared, subcommand] : subcommands) {
            if (declared.was_chosen()) {
                return run_subcommand(*subcommand);
            }
        }
        return exit_error;
    });
}

}  // namespace
}  // namespace d4r

// NOLINTNEXTLINE(bugprone-exception-escape): CommandLine::run catches what its work throws
int main(int argument_count, char** arguments) {
    return d4r::archive_main(argument_count, arguments);
}

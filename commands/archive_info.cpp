// d4r-archive info and verify: what an archive holds, and whether it is sound.
#include "commands/archive_command.h"
#include "formats/archive/lean_archive.h"
#include "formats/archive/verify.h"
#include "formats/inspect/summary.h"
#include "formats/names.h"

namespace d4r {
namespace {

constexpr const char* info_footer = R"(A selection lists its launches, and one launch is shown in detail.

Examples:
  d4r-archive info run.d4r --json
  d4r-archive info run.d4r --frames 3
  d4r-archive info run.d4r --launch 12)";

constexpr const char* verify_footer =
    R"(Exit status: 0 if the archive is sound and complete, 1 if it is damaged or incomplete,
2 if the file cannot be opened as an archive.

Examples:
  d4r-archive verify run.d4r
  d4r-archive verify lean.d4r --regenerate)";

class InfoCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command =
            subcommand(parent, "info", "Says what an archive holds, and whether it is complete", info_footer);
        command.flag("--json", json_, "Print JSON");
        command.flag("--list", list_, "List every launch");
        command.selection(selection_);
        return command;
    }

    int run() override {
        const ArchiveReader archive(path);
        std::optional<std::vector<LaunchEntry>> listed;
        if (!selection_.is_everything()) {
            listed = selected_launches(archive, selection_);
        } else if (list_) {
            listed = archive.launches();
        }
        print(stdout, (json_ ? inspect::info_json : inspect::info_text)(path, archive, listed));
        return exit_pass;
    }

private:
    Selection selection_;
    bool json_ = false;
    bool list_ = false;
};

class VerifyCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command = subcommand(parent, "verify", "Checks every checksum, digest and reference", verify_footer);
        command.flag("--allow-incomplete", allow_incomplete_, "Pass if what the archive does hold is sound");
        command.flag("--regenerate", regenerates_, "Also run a lean archive's launches, and check their digests");
        regeneration.declare(command);
        return command;
    }

    int run() override {
        Progress progress;
        const Verification result = verify_archive(path, shown_on(progress, "chunks"));
        progress.clear();
        const std::string name = printable(path);
        if (!result.damage.empty()) {
            constexpr std::size_t most_listed = 50;
            for (const std::string& damage :
                 std::span(result.damage).first(std::min(result.damage.size(), most_listed))) {
                print(stdout, text("{}\n", printable(damage)));
            }
            print(stdout, text("FAIL: {} is damaged ({})\n", name, counted(result.damage.size(), "fault")));
            return exit_fail;
        }
        const std::string sound =
            text("{} and {} ({} expanded) are sound", counted(result.launches, "launch", "launches"),
                 counted(result.chunks, "chunk"), byte_count_text(result.expanded_bytes));
        const ArchiveReader archive(path);
        const std::vector<std::string> shortcomings = inspect::Summary(archive).shortcomings();
        for (const std::string& reason : shortcomings) {
            print(stdout, text("The archive is incomplete: {}.\n", printable(reason)));
        }
        if (!shortcomings.empty() && !allow_incomplete_) {
            print(stdout, text("FAIL: {} is incomplete, but its {}; --allow-incomplete accepts that\n", name, sound));
            return exit_fail;
        }
        if (is_lean(archive) && !regenerates()) {
            print(stdout, text("FAIL: {} does not regenerate, but its {}\n", name, sound));
            return exit_fail;
        }
        print(stdout, text("PASS: {}: {}\n", name, sound));
        return exit_pass;
    }

private:
    // True if that was not asked for.
    bool regenerates() {
        if (!regenerates_ && regeneration.backend.empty() && regeneration.driver.empty()) {
            print(stdout,
                  "The archive is lean, and only what it stores was checked; --regenerate checks its digests.\n");
            return true;
        }
        const bool succeeded = SelectedLaunches(*this, {}).status() == exit_pass;
        print(stdout,
              succeeded ? "The archive is lean, and all that it does not store regenerates with its digest.\n" : "");
        return succeeded;
    }

    bool allow_incomplete_ = false;
    bool regenerates_ = false;
};

}  // namespace

std::unique_ptr<ArchiveCommand> make_info_command() {
    return std::make_unique<InfoCommand>();
}

std::unique_ptr<ArchiveCommand> make_verify_command() {
    return std::make_unique<VerifyCommand>();
}

}  // namespace d4r

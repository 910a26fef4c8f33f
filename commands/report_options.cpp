// The table of report formats, and the writing of their files.
#include "commands/report_options.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "formats/files.h"
#include "formats/output/terminal.h"

namespace d4r {
namespace {

bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
    std::error_code problem;
    return !one.empty() && !other.empty() &&
           (std::filesystem::equivalent(one, other, problem) ||
            std::filesystem::absolute(one).lexically_normal() == std::filesystem::absolute(other).lexically_normal());
}

}  // namespace

ReportOptions::ReportOptions(std::string program) : program_(std::move(program)) {
    formats_.push_back({"--json", "Write the report as JSON too; with -, in place of the table", compare::json_report});
}

void ReportOptions::declare(Command command) {
    for (ReportFormat& format : formats_) {
        command.option(format.option, "FILE", format.path, format.help);
    }
    command.flag("--all", all_, "List every launch, even if there are more than 100");
}

bool ReportOptions::uses_standard_output() const {
    return std::any_of(formats_.begin(), formats_.end(), [](const ReportFormat& format) { return format.path == "-"; });
}

compare::Witness ReportOptions::witness() const {
    for (const ReportFormat& format : formats_) {
        if (!format.path.empty() && format.make_witness) {
            return format.make_witness();
        }
    }
    return {};
}

void ReportOptions::refuse_overwriting(std::vector<NamedInput> inputs, const std::string& archive_output) const {
    const auto check = [&inputs](const std::string& option, const std::string& path) {
        for (const NamedInput& input : inputs) {
            if (is_same_file(path, input.path)) {
                fail("{} {} would overwrite {}; name another file", option, path, input.noun);
            }
        }
        inputs.push_back({path, text("the report of {}", option)});
    };
    for (const ReportFormat& format : formats_) {
        check(format.option, format.path);
    }
    check("-o", archive_output);
}

int ReportOptions::deliver(std::span<const compare::Report> reports, const std::string& tables) const {
    const bool shows_tables = !tables.empty() && !uses_standard_output();
    print(stdout, shows_tables ? tables : "");
    std::fflush(stdout);
    // An engine's files are known only once its kernels have been compiled.
    std::vector<NamedInput> engine_files;
    for (const compare::Report& report : reports) {
        for (const std::string& file : report.engine_files) {
            engine_files.push_back({file, "a file of the engine"});
        }
    }
    refuse_overwriting(engine_files);
    // Written whatever the verdict, so that an earlier run's pass is never left standing.
    for (const ReportFormat& format : formats_) {
        if (format.path == "-") {
            print(stdout, format.render(reports));
        } else if (!format.path.empty()) {
            write_file(format.path, bytes_of(format.render(reports)));
        }
    }
    const compare::Judgement judgement = compare::judge(reports);
    if (judgement.verdict != compare::RunVerdict::error) {
        return judgement.verdict == compare::RunVerdict::pass ? exit_pass : exit_fail;
    }
    // A terminal already shows the reason as the table's last line.
    if (!shows_tables || isatty(STDOUT_FILENO) == 0) {
        print(stderr, text("{}: {}\n", program_, judgement.reason));
    }
    return exit_error;
}

}  // namespace d4r

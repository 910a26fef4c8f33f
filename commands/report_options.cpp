// The table of report formats, and the writing of their files.
#include "commands/report_options.h"

#include <unistd.h>

#include <algorithm>

#include "commands/html_options.h"
#include "compare/ci/outline.h"
#include "formats/archive/recognition.h"
#include "formats/files.h"
#include "formats/files/content_file.h"
#include "formats/output/terminal.h"

namespace d4r {

ReportOptions::ReportOptions(std::string program) : program_(std::move(program)) {
    const auto add = [this](const char* option, const char* help, std::string (*convert)(const std::string&)) {
        formats_.push_back({.option = option, .help = help, .convert = convert});
    };
    add("--json",
        "Write the report as JSON too. This and the next two take - for standard output, in place of the table",
        [](const std::string& json) { return json; });
    add("--junit", "Write it as JUnit XML, with a test case for each launch",
        [](const std::string& json) { return compare::junit_report(compare::outline_of(json)); });
    add("--markdown", "Write a short summary in Markdown, for a CI job's page",
        [](const std::string& json) { return compare::markdown_report(compare::outline_of(json)); });
    formats_.push_back(html_format());
}

void ReportOptions::declare(Command command) {
    command.section("Reports");
    for (ReportFormat& format : formats_) {
        command.option(format.option, "FILE", format.path, format.help);
        if (format.declare_more) {
            format.declare_more(command);
        }
    }
    command.flag("--all", all_, "List every launch, even if there are more than 100");
}

bool ReportOptions::uses_standard_output() const {
    return std::any_of(formats_.begin(), formats_.end(), [](const ReportFormat& format) { return format.path == "-"; });
}

std::string ReportOptions::path_of(std::string_view option) const {
    const auto format = std::ranges::find(formats_, option, &ReportFormat::option);
    return format == formats_.end() ? "" : format->path;
}

compare::Witness ReportOptions::witness() const {
    for (const ReportFormat& format : formats_) {
        if (!format.path.empty() && format.make_witness) {
            return format.make_witness();
        }
    }
    return {};
}

void ReportOptions::refuse_overwriting(const std::string& archive_output) const {
    std::vector<NamedInput> reports;
    const auto check = [&reports](const std::string& option, const std::string& path) {
        refuse_to_overwrite(option, path);
        refuse_to_overwrite(reports, option, path);
        reports.push_back({path, text("the report of {}", option)});
    };
    for (const ReportFormat& format : formats_) {
        check(format.option, format.path);
    }
    check("-o", archive_output);
}

void ReportOptions::prepare_files(const std::string& archive_output) const {
    refuse_overwriting(archive_output);
    const auto make_folder_of = [](const std::filesystem::path& file) {
        if (file.has_parent_path()) {
            made_folder(file.parent_path());
        }
    };
    for (const ReportFormat& format : formats_) {
        // As after `--json day.d4r night.d4r`, where the option was taken for a flag.
        if (format.path != "-" && is_archive(format.path)) {
            fail("{0} {1} would overwrite a recording; {0} takes the name of the report", format.option, format.path);
        }
        make_folder_of(format.path);
    }
    make_folder_of(archive_output);
}

int ReportOptions::deliver(std::span<const compare::Report> reports, const std::string& tables) const {
    // An engine's files are known only once its kernels have been compiled.
    for (const compare::Report& report : reports) {
        for (const std::string& file : report.engine_files) {
            protect_input(file, "a file of the engine");
        }
    }
    refuse_overwriting();
    std::string json;
    const auto contents_of = [&](const ReportFormat& format) {
        if (format.convert && json.empty()) {
            json = compare::json_report(reports);
        }
        return format.convert ? format.convert(json) : format.render(reports);
    };
    return write_all(contents_of, compare::judge(reports), tables);
}

int ReportOptions::deliver_json(const std::string& json, const compare::Judgement& judgement,
                                const std::string& tables) const {
    for (const ReportFormat& format : formats_) {
        if (!format.path.empty() && !format.convert) {
            fail("{} needs what was compared, which a JSON report does not hold; give it to each shard", format.option);
        }
    }
    return write_all([&json](const ReportFormat& format) { return format.convert(json); }, judgement, tables);
}

int ReportOptions::write_all(const std::function<std::string(const ReportFormat&)>& contents_of,
                             const compare::Judgement& judgement, const std::string& tables) const {
    const bool shows_tables = !tables.empty() && !uses_standard_output();
    print(stdout, shows_tables ? tables : "");
    std::fflush(stdout);
    // Each is written whatever the verdict, and whatever became of the others, so that no earlier pass is left
    // standing.
    std::string problem;
    for (const ReportFormat& format : formats_) {
        try {
            if (format.path == "-") {
                print(stdout, contents_of(format));
            } else if (!format.path.empty()) {
                write_file(format.path, bytes_of(contents_of(format)));
            }
        } catch (const Error& error) {
            problem = problem.empty() ? error.what() : problem;
        }
    }
    if (!problem.empty()) {
        throw Error(problem);
    }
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

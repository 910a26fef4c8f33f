// The reports that d4r-replay and d4r-compare write, and the exit status that goes with a verdict.
#pragma once

#include "commands/command_line.h"
#include "compare/report.h"
#include "compare/states.h"
#include "formats/overwriting.h"

namespace d4r {

// One kind of report file.
struct ReportFormat {
    std::string option;  // "--json"
    std::string help;
    std::function<std::string(std::span<const compare::Report>)> render;
    // If set, it is called once before the comparisons, and only if this report was asked for.
    std::function<compare::Witness()> make_witness;
    std::string path;  // as given; "-" is standard output
    // In place of `render`, for one that is made from the JSON report. Only those can follow --merge.
    std::function<std::string(const std::string& json)> convert;
    std::function<void(Command)> declare_more;  // if set: its further options
};

class ReportOptions {
public:
    // `program` starts each message.
    explicit ReportOptions(std::string program);

    void declare(Command command);

    bool lists_all() const { return all_; }
    // Whether a report takes the place of the tables.
    bool uses_standard_output() const;
    // As given with a report's option; empty if it was not.
    std::string path_of(std::string_view option) const;
    // Empty unless a report that was asked for needs one.
    compare::Witness witness() const;

    // Makes the folders of the reports and of `archive_output`, so that a long run does not end with nowhere to write.
    // Throws Error if one would overwrite a protected input or another of them, or a report a recording.
    void prepare_files(const std::string& archive_output = {}) const;

    // Prints the tables and writes the files, and gives the exit status.
    int deliver(std::span<const compare::Report> reports, const std::string& tables) const;
    // The same for a report that exists only as JSON.
    int deliver_json(const std::string& json, const compare::Judgement& judgement, const std::string& tables) const;

private:
    void refuse_overwriting(const std::string& archive_output = {}) const;
    int write_all(const std::function<std::string(const ReportFormat&)>& contents_of,
                  const compare::Judgement& judgement, const std::string& tables) const;

    std::string program_;
    std::vector<ReportFormat> formats_;
    bool all_ = false;
};

}  // namespace d4r

// The format's functions share the options, and the report that is under way.
#include "commands/html_options.h"

#include "viewer/html_report.h"

namespace d4r {
namespace {

class HtmlSettings {
public:
    void declare(Command command) {
        command.option("--html-limit", "MB", megabytes_,
                       text("Reduce or leave out images to keep the HTML within this size (default: {})",
                            viewer::HtmlOptions::default_megabytes));
        command.flag("--html-contents", with_contents_,
                     "Put differing buffers and dumped registers in the HTML, although they can hold weights (default: "
                     "only their first differing values)");
    }

    viewer::HtmlReport& report() {
        constexpr double most_megabytes = 500;  // browsers take no longer file
        const double megabytes = megabytes_.value_or(viewer::HtmlOptions::default_megabytes);
        if (megabytes < 1 || megabytes > most_megabytes) {
            fail("--html-limit {}: expected 1 to {} MB", megabytes, most_megabytes);
        }
        if (!report_) {
            report_.emplace(viewer::HtmlOptions{static_cast<std::uint64_t>(megabytes * 1e6), with_contents_});
        }
        return *report_;
    }

private:
    std::optional<double> megabytes_;
    bool with_contents_ = false;
    std::optional<viewer::HtmlReport> report_;
};

}  // namespace

ReportFormat html_format() {
    const auto settings = std::make_shared<HtmlSettings>();
    ReportFormat format{"--html", "Write the report as one HTML file, with images, that needs no server"};
    format.render = [settings](std::span<const compare::Report> reports) { return settings->report().render(reports); };
    format.make_witness = [settings] { return settings->report().witness(); };
    format.declare_more = [settings](Command command) { settings->declare(command); };
    return format;
}

}  // namespace d4r

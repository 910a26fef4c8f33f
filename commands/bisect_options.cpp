// --bisect adds to a replay, and --explain takes its place.
#include "commands/bisect_options.h"

#include "commands/probe_options.h"
#include "formats/files.h"
#include "formats/output/terminal.h"
#include "replay/bisect/bisect.h"
#include "replay/explain/explain.h"

namespace d4r {
namespace {

class BisectOptions : public ReplayFeature {
public:
    void declare(Command command) override {
        command.flag("--bisect", bisect_,
                     "Follow the first difference back to its block, and to the PTX instruction that causes it; for a "
                     "hand-written kernel, to the stage");
        command.option("--explain", "RESOURCE:OFFSET|RESOURCE:X,Y[,CHANNEL]", place_,
                       "Replay nothing else, but show the store that wrote this byte or pixel, up to the last selected "
                       "launch, and the instructions that made its value");
        command.option("--explain-depth", "N", depth_,
                       text("How many instructions --explain goes back (default: {})", depth_));
    }

    void prepare(replay::ReplayOptions& options) override {
        if (bisect_) {
            options.bisect = replay::bisect_stage;
            request_stage_probes(options);
        }
    }

    std::optional<int> take_over(const ReplayArguments& arguments, const replay::ReplayOptions& given) override {
        if (place_.empty()) {
            return std::nullopt;
        }
        if (bisect_ || !given.engine.empty() || !given.output.empty() || !given.reference.empty() || given.chained ||
            given.make_inspector || arguments.archives.size() > 1) {
            fail(
                "--explain traces the recorded kernels of one archive; leave out --bisect, --engine, --reference, "
                "--chained, probes and -o");
        }
        for (const char* const report : {"--junit", "--markdown", "--html"}) {
            if (!arguments.reports.path_of(report).empty()) {
                fail("--explain writes only text or --json; leave out {}", report);
            }
        }
        replay::ReplayOptions options = given;
        options.archive = arguments.archives.front();
        compare::Explanation explanation;
        try {
            explanation = replay::explain(options, place_, depth_);
        } catch (const Error& error) {
            fail("{}: --explain {}: {}", options.archive, place_, error.what());
        }
        const std::string json = arguments.reports.path_of("--json");
        print(stdout, json == "-" ? compare::explanation_json(explanation) : compare::explanation_text(explanation));
        if (!json.empty() && json != "-") {
            write_file(json, bytes_of(compare::explanation_json(explanation)));
        }
        return exit_pass;
    }

private:
    bool bisect_ = false;
    std::string place_;
    unsigned depth_ = 6;
};

}  // namespace

std::unique_ptr<ReplayFeature> make_bisect_options() {
    return std::make_unique<BisectOptions>();
}

}  // namespace d4r

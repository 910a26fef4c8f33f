// d4r-archive import and export: to and from the folders that d4r's own dumping writes.
#include "commands/archive_command.h"
#include "formats/dumps/export.h"
#include "formats/dumps/import.h"
#include "formats/names.h"

namespace d4r {
namespace {

constexpr const char* import_footer =
    R"(It lists what the source lacks. A launch that lacks something is marked, and does not pass
a replay by default. Exit status 1 if a file of the source could not be used.

Examples:
  d4r-archive import capture --ptx kernels -o run.d4r
  d4r-archive import replay dump --log bridge.log --frame-start exposure -o run.d4r
  d4r-archive import out/a.raw --size 2560x1440 -o frames.d4r)";

constexpr const char* export_footer =
    R"(Writes replay/, dump/, run/run.log and ptx/. What those cannot hold goes into
supplement.d4r beside them, so that `import` gives the same launches back.

Examples:
  d4r-archive export run.d4r --frames 3 -o capture
  d4r-archive export run.d4r --kernel encoder1 --dialect windows -o dumps
  d4r-archive export run.d4r --harness sharpen -o frames)";

std::string contents_text(std::uint64_t launches, std::uint64_t frame_images) {
    const std::string images = counted(frame_images, "frame image");
    const std::string others = counted(launches, "launch", "launches");
    return frame_images == 0 ? others : launches == 0 ? images : text("{} and {}", images, others);
}

class ImportCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command =
            parent.subcommand("import", "Makes an archive out of d4r's dumps or saved frames", import_footer);
        command.positional(
            "SOURCE", sources_,
            "A capture folder; folders of replay directories, launch dumps or frames; or the harness's OUT");
        command.option("-o,--output", "FILE", output_, "The archive to write");
        command.option("--ptx", "FOLDER", code_,
                       "Where the kernels' .ptx, .cubin or .fatbin files are (default: SOURCE/ptx)");
        command.option("--log", "FILE", log_, "The bridge's verbose log, for samplers (default: SOURCE/run/run.log)");
        command.option(
            "--frame-start", "KERNEL",
            [this](const std::string& pattern) {
                request_.frame_start.emplace(pattern, "--frame-start", KernelPattern::Extent::whole_name);
            },
            "The kernel that starts a frame (default: the first one)");
        command.option(
            "--size", "WxH", [this](const std::string& size) { request_.layout.set_size(size, "--size"); },
            "The size of raw frames");
        command.option(
            "--format", "FORMAT", [this](const std::string& format) { request_.layout.set_format(format, "--format"); },
            "Their format, where the name does not tell (default: rgba16f, or rgba8 by the file's size)");
        return command;
    }

    int run() override {
        check_output(output_);
        check_replaceable();
        request_.sources = {sources_.begin(), sources_.end()};
        request_.output = output_;
        request_.code = code_;
        request_.log = log_;
        Progress progress;
        request_.progress = shown_on(progress, "launches");
        const dumps::Imported imported = dumps::import_dumps(request_);
        progress.clear();
        print(stdout, imported.lacks.empty() ? "" : "The source lacks:\n");
        for (const auto& [lack, launches] : imported.lacks) {
            print(stdout,
                  text("  - {}{}\n", launches == 0 ? "" : text("for {}, ", counted(launches, "launch", "launches")),
                       printable(lack)));
        }
        for (const std::string& problem : imported.unusable) {
            print(stdout, text("Not imported: {}\n", printable(problem)));
        }
        const std::string flawed =
            imported.launches == 0 ? "" : text(" ({} marked as flawed)", imported.flawed_launches);
        say(text("wrote {}{} to {}, {}", contents_text(imported.launches, imported.frame_images), flawed, output_,
                 byte_count_text(std::filesystem::file_size(output_))));
        return imported.unusable.empty() ? exit_pass : exit_fail;
    }

private:
    // Any file of the sources could be named by mistake, so only an archive is ever replaced.
    void check_replaceable() const {
        std::error_code ignored;
        if (!std::filesystem::is_regular_file(output_, ignored) || std::filesystem::is_empty(output_, ignored)) {
            return;
        }
        std::vector<std::string> gaps;
        try {
            gaps = ArchiveReader(output_).gaps();
        } catch (const Error&) {
            fail("-o {} would overwrite a file that is not an archive; name another", output_);
        }
        if (!gaps.empty() && gaps.front().starts_with(dumps::supplement_gap)) {
            fail("-o {} would overwrite an export's supplement; name another file", output_);
        }
    }

    std::vector<std::string> sources_;
    std::string output_;
    std::string code_;
    std::string log_;
    dumps::ImportRequest request_;
};

class ExportCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command =
            subcommand(parent, "export", "Writes launches as d4r's dumps, for its existing scripts", export_footer);
        command.option("-o,--output", "FOLDER", folder_, "Where to write; it must be empty or new");
        command.selection(selection_);
        command.choice("--dialect", {"bridge", "windows"}, dialect_,
                       "The Wine bridge's layout, or that of ZLUDA on Windows, with results in gpu-output/");
        command.option(
            "--harness", "KERNEL",
            [this](const std::string& pattern) {
                request_.harness_kernel.emplace(pattern, "--harness", KernelPattern::Extent::whole_name);
            },
            "Write only the image that this kernel writes in each frame, as output.raw.frameN");
        regeneration.declare(command);
        return command;
    }

    int run() override {
        check_output(folder_);
        dumps::check_export_folder(folder_);
        request_.folder = folder_;
        request_.dialect = dialect_ == "windows" ? dumps::Dialect::windows : dumps::Dialect::bridge;
        const SelectedLaunches selected(*this, selection_);
        Progress progress;
        const dumps::Exported exported =
            dumps::export_dumps(selected.archive, selected.launches, request_, shown_on(progress, "launches"));
        progress.clear();
        for (const auto& [what, launches] : exported.left_out) {
            say(text("for {}, only {} holds {}", counted(launches, "launch", "launches"), dumps::supplement_name,
                     what));
        }
        for (const std::string& gap : selected.archive.gaps()) {
            say(text("the archive is incomplete: {}", gap));
        }
        say(text("wrote {} as {} ({}) to {}", contents_text(exported.launches, exported.frame_images),
                 counted(exported.totals.files, "file"), byte_count_text(exported.totals.bytes), folder_));
        return selected.status();
    }

private:
    Selection selection_;
    std::string folder_;
    std::string dialect_ = "bridge";
    dumps::ExportRequest request_;
};

}  // namespace

std::unique_ptr<ArchiveCommand> make_import_command() {
    return std::make_unique<ImportCommand>();
}

std::unique_ptr<ArchiveCommand> make_export_command() {
    return std::make_unique<ExportCommand>();
}

}  // namespace d4r

// d4r-archive extract: writes launches out as plain files.
#include <algorithm>

#include "commands/archive_command.h"
#include "formats/inspect/extract.h"

namespace d4r {
namespace {

constexpr const char* extract_footer =
    R"(Without --arguments, --buffers, --images, --modules, --stages or --presented it writes them all.
Each launch gets a folder, whose launch.json describes its resources and names their files.

Examples:
  d4r-archive extract run.d4r --frames 3 --kernel encode -o dump
  d4r-archive extract run.d4r --kernel sharpen --images --image-format exr -o pictures
  d4r-archive extract run.d4r --launch 18 --buffers --buffer-type e4m3 -o tensors
  d4r-archive extract run.d4r --modules -o code)";

class ExtractCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command = subcommand(parent, "extract", "Writes argument blocks, buffers, images and modules as files",
                                     extract_footer);
        command.option("-o,--output", "FOLDER", folder_, "Where to write");
        command.selection(selection_);
        command.flag("--arguments", parts_.arguments, "Write argument blocks");
        command.flag("--buffers", parts_.buffers, "Write buffers and module globals, before and after");
        command.flag("--images", parts_.images, "Write images, before and after");
        command.flag("--modules", parts_.modules, "Write modules and their PTX");
        command.flag("--stages", parts_.stages, "Write a replayed archive's stage dumps as .npy arrays");
        command.flag("--presented", parts_.presented, "Write the presented image of each frame that has one");
        command.choice("--image-format", inspect::picture_file_names(), image_format_,
                       "The kind of file for images. A PNG clips floats to [0, 1]; the others keep every value");
        command.choice("--buffer-type", inspect::buffer_type_names(), parts_.formats.buffer_type,
                       "Write buffers as .npy arrays of this type; e4m3, e5m2 and bf16 become f32");
        regeneration.declare(command);
        return command;
    }

    int run() override {
        const bool wants_presented = parts_.presented;
        if (!parts_.arguments && !parts_.buffers && !parts_.images && !parts_.modules && !parts_.stages &&
            !wants_presented) {
            parts_.arguments = parts_.buffers = parts_.images = parts_.modules = parts_.stages = parts_.presented =
                true;
        }
        const std::vector<std::string>& names = inspect::picture_file_names();
        parts_.formats.images = static_cast<PictureFile>(std::ranges::find(names, image_format_) - names.begin());
        const SelectedLaunches selected(*this, selection_, parts_.buffers || parts_.images);
        if (wants_presented && selected.archive.presented_frames().empty()) {
            fail("it has no presented images; d4r-capture --keep-presented keeps them");
        }
        Progress progress;
        const FileTotals totals =
            inspect::extract(selected.archive, selected.launches, parts_, folder_, shown_on(progress, "launches"));
        progress.clear();
        for (const std::string& gap : selected.archive.gaps()) {
            say(text("the archive is incomplete: {}", gap));
        }
        say(text("wrote {} ({}) from {} to {}", counted(totals.files, "file"), byte_count_text(totals.bytes),
                 counted(selected.launches.size(), "launch", "launches"), folder_));
        return selected.status();
    }

private:
    Selection selection_;
    std::string folder_ = "extracted";
    std::string image_format_ = "raw";
    inspect::ExtractParts parts_;
};

}  // namespace

std::unique_ptr<ArchiveCommand> make_extract_command() {
    return std::make_unique<ExtractCommand>();
}

}  // namespace d4r

// A folder of d4r's dumps, through import: manifests, file names, run.log, code, frames and the supplement.
#include "formats/archive/verify.h"
#include "formats/dumps/export.h"
#include "formats/dumps/import.h"
#include "formats/process.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"

namespace d4r::fuzz {
namespace {

void run_dumps(std::string_view input) {
    const std::filesystem::path folder = unpacked_folder(input);
    const dumps::ImportRequest request{.sources = {folder}, .output = folder / "imported.d4r", .layout = {2, 1}};
    const dumps::Imported imported = import_dumps(request);
    // A supplement is an archive, and brings its own damage along.
    if (!exists(folder / dumps::supplement_name)) {
        const Verification verification = verify_archive(request.output);
        require(verification.damage.empty(),
                text("an imported archive is sound: {}", verification.damage.empty() ? "" : verification.damage[0]));
        require(verification.launches == imported.launches + imported.frame_images, "import counts its launches");
    }
}

Inputs dumps_seeds() {
    const std::string texels = "0123456789abcdef";
    Inputs seeds{packed_file("out.raw.frame1", texels) + packed_file("out.raw.alpha1", "01234567"),
                 packed_file("frames/frame-000000-color.rgba16f", texels) +
                     packed_file("frames/frame-000000-params.txt", "jitter 0.5")};
    for (const std::filesystem::path& path : seed_archives()) {
        const ArchiveReader archive(path);
        for (const dumps::Dialect dialect : {dumps::Dialect::bridge, dumps::Dialect::windows}) {
            const ScratchFolder scratch;
            attempt([&] {
                dumps::export_dumps(archive, archive.launches(), {scratch.path(), dialect}, [](auto, auto) {});
                seeds.push_back(packed_folder(scratch.path()));
                remove(scratch.path() / dumps::supplement_name);
                seeds.push_back(packed_folder(scratch.path()));
            });
        }
    }
    return seeds;
}

Inputs dumps_vocabulary() {
    return literals_under("formats/dumps");
}

}  // namespace

const Target dumps_target{"dumps", run_dumps, dumps_seeds, mutate_text, dumps_vocabulary};

}  // namespace d4r::fuzz

// Module images, and the programs and libraries that hold them: fatbins, cubins and PTX among other bytes.
#include "formats/archive/reader.h"
#include "formats/module/embedded.h"
#include "formats/module/image.h"
#include "formats/module/outline.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"
#include "tests/support/fatbin.h"
#include "tests/support/paths.h"

namespace d4r::fuzz {
namespace {

void read_module_image(ByteView image) {
    for (const EmbeddedPtx& found : find_embedded_code(image).modules) {
        require(found.offset < image.size(), "embedded code lies in its file");
    }
    constexpr std::uint32_t device = 90;
    attempt([&] { ptx_for(image, device); });
    attempt([&] { was_compiled_unfused(image, device); });
    const ModuleOutline outline = outline_module(image, device);
    if (const std::optional<Bytes> cubin = cubin_for(image, device)) {
        for (const GlobalOutline& global : outline.globals) {
            initial_value_in(*cubin, global.name);
        }
    }
}

// The last byte says whether the rest is the file, or what one of its entries expands to.
void run_module(std::string_view input) {
    const char wrapping = input.empty() ? '\0' : input.back();
    if (wrapping != 'z' && wrapping != 'l') {
        return read_module_image(bytes_of(input));
    }
    const std::uint16_t kind = image_kind(bytes_of(input)) == ImageKind::cubin ? 2 : 1;
    read_module_image(test::fatbin_of({{90, std::string(input.substr(0, input.size() - 1)),
                                        wrapping == 'z' ? test::Encoding::zstd : test::Encoding::lz4, kind}}));
}

Inputs module_seeds() {
    Inputs images = files_under("tests/capture", ".ptx", 1024);
    for (const char* name : {"runtime", "triton", "simulations"}) {
        const ArchiveReader archive(test::source_path(text("tests/hardware/recordings/{}.d4r", name)));
        for (const ModuleId id : archive.modules()) {
            const std::optional<Bytes> cubin = cubin_for(archive.read(archive.module(id).image), 90);
            if (cubin && cubin->size() <= 24000) {
                images.emplace_back(characters_of(*cubin));
            }
        }
    }
    for (const std::string& cubin : files_under("tests", ".cubin")) {
        images.push_back(cubin);
    }
    Inputs seeds;
    for (const std::string& image : images) {
        const std::uint16_t kind = image_kind(bytes_of(image)) == ImageKind::cubin ? 2 : 1;
        const std::string fatbin(characters_of(test::fatbin_of({{80, image, test::Encoding::lz4, kind},
                                                                {89, images.front(), test::Encoding::plain},
                                                                {90, image, test::Encoding::zstd, kind}})));
        seeds.insert(seeds.end(), {image, image + 'z', fatbin, text("MZ{0}{1}{0}{2}{0}", '\0', fatbin, image)});
    }
    return seeds;
}

}  // namespace

const Target module_target{"module", run_module, module_seeds, mutate_bytes};

}  // namespace d4r::fuzz

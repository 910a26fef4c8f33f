// Finds lavapipe and the test layer.
#include "tests/support/vulkan/environment.h"

#include <cstdlib>

#include "formats/error.h"
#include "tests/support/paths.h"

namespace d4r::test::vulkan {
namespace {

std::string lavapipe_manifest() {
    const std::filesystem::path folder = "/usr/share/vulkan/icd.d";
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
        if (entry.path().filename().string().starts_with("lvp_icd")) {
            return entry.path();
        }
    }
    fail("lavapipe is not in {}: install mesa-vulkan-drivers", folder.string());
}

}  // namespace

std::vector<std::string> nvx_environment(Validation validation) {
    const bool validates = validation == Validation::on;
    std::vector<std::string> variables{
        "VK_ICD_FILENAMES=" + lavapipe_manifest(),
        "VK_LAYER_PATH=/usr/share/vulkan/explicit_layer.d:" + build_path("tests/nvx_layer").string(),
        text("VK_INSTANCE_LAYERS={}VK_LAYER_D4R_test_nvx", validates ? "VK_LAYER_KHRONOS_validation:" : "")};
    if (validates) {
        // An older one would hand its own names for views to vkGetImageViewHandle64NVX, which it does not know.
        variables.emplace_back("VK_LAYER_DISABLES=VK_VALIDATION_FEATURE_DISABLE_UNIQUE_HANDLES_EXT");
    }
    return variables;
}

std::vector<std::string> offscreen_environment() {
    const std::string folder = build_path("tests/lib/offscreen");
    // Mesa's layer that chooses a device would ask the stand-in display for more than it has.
    return {"VK_LAYER_PATH=" + folder, "VK_INSTANCE_LAYERS=VK_LAYER_D4R_test_offscreen",
            "LD_PRELOAD=" + folder + "/libd4r_offscreen_test_layer.so", "DISPLAY=:0", "NODEVICE_SELECT=1"};
}

void adopt_environment(const std::vector<std::string>& variables) {
    for (const std::string& variable : variables) {
        const std::size_t equals = variable.find('=');
        setenv(variable.substr(0, equals).c_str(), variable.substr(equals + 1).c_str(), 1);
    }
}

}  // namespace d4r::test::vulkan

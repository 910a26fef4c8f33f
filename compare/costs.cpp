// Order statistics of timed runs, and caps on kernels' figures.
#include "compare/costs.h"

#include <algorithm>
#include <cmath>

#include "formats/names.h"
#include "formats/text.h"

namespace d4r::compare {

Timing timing_of(std::vector<double> seconds) {
    std::sort(seconds.begin(), seconds.end());
    const auto quantile = [&seconds](double share) {
        const double place = share * static_cast<double>(seconds.size() - 1);
        return std::lerp(seconds.at(static_cast<std::size_t>(place)),
                         seconds.at(static_cast<std::size_t>(std::ceil(place))), place - std::floor(place));
    };
    return {quantile(0.5), quantile(0.75) - quantile(0.25), quantile(0), quantile(1)};
}

CapCheck check_caps(const std::vector<KernelCost>& kernels, const FigureCaps& caps) {
    CapCheck check;
    const std::vector<KernelCost> unknown = {{"its kernels"}};
    for (const KernelCost& kernel : kernels.empty() ? unknown : kernels) {
        const auto hold = [&](std::optional<std::uint64_t> figure, std::optional<std::uint64_t> cap,
                              std::string_view unit) {
            if (cap && !figure) {
                check.unchecked.push_back(text("the {} of {}", unit, short_name(kernel.kernel, 60)));
            } else if (cap && *figure > *cap) {
                check.exceeded.push_back(
                    text("{} takes {} {}; the cap is {}", short_name(kernel.kernel, 60), *figure, unit, *cap));
            }
        };
        hold(kernel.figures.registers, caps.registers, "registers");
        hold(kernel.figures.shared_bytes, caps.shared_bytes, "bytes of shared memory");
        hold(kernel.figures.spill_bytes, caps.spill_bytes, "bytes of spills");
    }
    return check;
}

}  // namespace d4r::compare

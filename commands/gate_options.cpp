// Declares the options of compare/gates.h.
#include "commands/gate_options.h"

#include <algorithm>

#include "formats/words.h"

namespace d4r {
namespace {

void declare_limits(Command command, compare::Gates& gates) {
    const auto limit = [&](const std::string& name, const std::string& value_name, const std::string& help) {
        const auto take = [name, &gates](const std::string& value) {
            compare::set_limit(gates, name, value, text("--{} '{}'", name, value));
        };
        command.option("--" + name, value_name, take, help);
    };
    command.option("--min-psnr", "DB", gates.min_psnr,
                   "Let images differ down to this PSNR; buffers too, where their types are given (default: "
                   "everything must be identical)");
    limit("min-ssim", "INDEX", "Let images differ down to this SSIM, from 0 to 1");
    limit("max-ulps", "N", "Let each value of an image or a typed buffer be this many steps off");
    limit("max-error", "X", "Let each such value be this far off");
    limit("max-mean-error", "X", "Let such values be this far off on average");
    limit("max-differing-share", "SHARE", "Let this share of a resource's written bytes differ: 0.001 or 0.1%");
    command.repeated_option(
        "--gate", "KERNEL:LIMITS",
        [&gates](const std::string& value) { gates.by_kernel.push_back(compare::parse_gate(value)); },
        "Other limits for the kernels that match: 'encode:min-psnr=50,max-ulps=2' or 'blur:exact'");
}

void declare_psnr(Command command, compare::PsnrDefinition& definition) {
    std::string names;
    for (const auto& named : compare::named_psnr_definitions()) {
        names += (names.empty() ? "" : "|") + named.first;
    }
    const auto take_name = [names, &definition](const std::string& name) {
        const auto& known = compare::named_psnr_definitions();
        const std::string wanted = words::lower_case(name);
        const auto found = std::ranges::find_if(known, [&wanted](const auto& named) { return named.first == wanted; });
        if (found == known.end()) {
            fail("--psnr '{}': expected one of {}", name, names);
        }
        definition = found->second;
    };
    // Options take effect in the order of their declarations, so the next two amend this one.
    command.option("--psnr", names, take_name,
                   "Which PSNR: all channels with the format's range as the peak (the default), without alpha, also "
                   "clipped to [0, 1], or with the reference's largest magnitude as the peak");
    command.option(
        "--psnr-peak", "range|reference|X",
        [&definition](const std::string& peak) { compare::set_peak(definition, peak); }, "Another peak for that PSNR");
    command.flag("--psnr-clip", definition.clips, "Clip floating images to between 0 and the given peak, or 1");
}

}  // namespace

void declare_gate_options(Command command, compare::Gates& gates) {
    command.section("Gates");
    declare_limits(command, gates);
    declare_psnr(command, gates.psnr);
    command.flag("--no-ssim", gates.omits_ssim,
                 "Leave SSIM out of the figures, unless a gate needs it; it takes most of the time for large images");
    command.repeated_option(
        "--type", "[KERNEL:]TYPE[,PLACE]",
        [&gates](const std::string& value) { gates.rules.push_back(compare::parse_type(value)); },
        "Read buffers as numbers: f16, or 'encode:e4m3,argument=40,bytes=0-4095'");
    command.repeated_option(
        "--ignore", "[KERNEL:]PLACE",
        [&gates](const std::string& value) { gates.rules.push_back(compare::parse_ignore(value)); },
        "Leave out channels=a, rectangle=WxH+X+Y or bytes=0-15, in all resources, or with argument=OFFSET or "
        "resource=N in one: 'encode:argument=112,channels=a'");
    command.flag("--allow-flawed", gates.allow_flawed, "Judge launches marked as raced or incomplete like the others");
    command.flag("--allow-skipped", gates.allow_skipped, "Pass although launches were refused or flawed");
    command.flag("--allow-incomplete", gates.allow_incomplete, "Pass although an archive is cut short or has gaps");
    command.flag("--allow-empty", gates.allow_empty, "Pass although nothing was compared");
}

}  // namespace d4r

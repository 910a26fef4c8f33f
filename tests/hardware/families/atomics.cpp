// Every atomic operation and type, in global and in shared memory, on values at the edges of their ranges.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::atomics_family {
namespace {

struct Form {
    std::string_view text;
    unsigned bits = 32;
    std::optional<FloatFormat> format;
};

const Form forms[] = {
    {"and.b32"},
    {"or.b32"},
    {"xor.b32"},
    {"exch.b32"},
    {"cas.b32"},
    {"add.u32"},
    {"add.s32"},
    {"inc.u32"},
    {"dec.u32"},
    {"min.u32"},
    {"min.s32"},
    {"max.u32"},
    {"max.s32"},
    {"cas.b16", 16},
    {"and.b64", 64},
    {"or.b64", 64},
    {"xor.b64", 64},
    {"exch.b64", 64},
    {"cas.b64", 64},
    {"add.u64", 64},
    {"min.u64", 64},
    {"min.s64", 64},
    {"max.u64", 64},
    {"max.s64", 64},
    {"add.f32", 32, f32_format},
    {"add.f64", 64, f64_format},
    {"add.noftz.f16", 16, f16_format},
    {"add.noftz.f16x2", 32, f16_format},
    {"add.noftz.bf16", 16, bf16_format},
    {"add.noftz.bf16x2", 32, bf16_format},
};

// Three values an item: what is in memory, the operand, and the replacement of a cas.
std::vector<std::uint64_t> operands_for(const Form& form, std::uint32_t items, Random& random) {
    const auto draw = [&] {
        if (!form.format) {
            return random.edgy_integer(static_cast<int>(form.bits));
        }
        const std::uint64_t low = random.edgy_float(*form.format);
        return form.bits == 32 && form.format->bits() == 16 ? random.edgy_float(*form.format) << 16 | low : low;
    };
    const std::vector<std::uint64_t> specials =
        form.format ? special_floats(*form.format) : std::vector<std::uint64_t>();
    std::vector<std::uint64_t> values;
    for (std::uint32_t item = 0; item < items; ++item) {
        const bool is_special = item < specials.size() * specials.size();
        const std::uint64_t old = is_special ? specials[item / specials.size()] : draw();
        const std::uint64_t related = form.format ? old ^ form.format->sign_mask() ^ random.bits(3) : old;
        const std::uint64_t operand = random.one_in(4) ? related : draw();
        values.insert(values.end(), {old, is_special ? specials[item % specials.size()] : operand, draw()});
    }
    return values;
}

void add_case(Cases& cases, const Form& form, std::string_view opcode, std::string_view space, bool is_shared) {
    const std::string name =
        text("{}{}.{}{}", opcode, space, form.text, space.empty() && is_shared ? " on shared" : "");
    const std::uint32_t items = (form.format ? 2048 : 256) * cases.scale();
    Random random = cases.random(form.text);
    Case& added = cases.add(name, items);
    added.arguments = {input("a", operands_for(form, items, random), 8), output("d", 16 * items, 8)};
    std::string body = item_prologue(added) + text(R"(.reg .b{0} %v<4>; .reg .b64 %own, %at; .reg .b32 %thread;
.shared .align 8 .b8 tile[1024];
ld.b{0} %v0, [%a]; ld.b{0} %v1, [%a+8]; ld.b{0} %v2, [%a+16];
)",
                                                   form.bits);
    body += is_shared ? "mov.u32 %thread, %tid.x; cvta.shared.u64 %own, tile; mad.wide.u32 %own, %thread, 8, %own;\n"
                      : "mov.b64 %own, %d;\n";
    body += space.empty() ? "mov.b64 %at, %own;\n" : text("cvta.to{}.u64 %at, %own;\n", space);
    body += text("st.b{} [%own], %v0; bar.sync 0;\n", form.bits);
    if (opcode == "atom") {
        body += text("atom{}.{} %v3, [%at], %v1{}; st.b{} [%d+8], %v3;\n", space, form.text,
                     form.text.starts_with("cas") ? ", %v2" : "", form.bits);
    } else {
        body += text("red{}.{} [%at], %v1;\n", space, form.text);
    }
    added.body = body + text("bar.sync 0; ld.volatile.b{0} %v0, [%own]; st.b{0} [%d], %v0;", form.bits);
}

// Each lane's result shows its place in the order.
void add_collisions(Cases& cases) {
    for (const std::string_view space : {"global", "shared"}) {
        Case& added = cases.add(text("order of a warp's atom.{}.add", space), 32);
        added.arguments = {input_output("counters", Bytes(20)), output("d", 4 * 32)};
        added.body = item_prologue(added) +
                     text(R"(.reg .b32 %i, %old; .reg .b64 %at;
.shared .align 4 .b8 tile[20];
{1}
rem.u32 %i, %item, 5; mad.wide.u32 %at, %i, 4, %at; st.{0}.u32 [%at], 0; bar.sync 0;
atom.{0}.add.u32 %old, [%at], %item; st.u32 [%d], %old;)",
                          space, space == "global" ? "cvta.to.global.u64 %at, %counters;" : "mov.u64 %at, tile;");
    }
}

void generate(Cases& cases) {
    for (const Form& form : forms) {
        add_case(cases, form, "atom", ".global", false);
        add_case(cases, form, "atom", ".shared", true);
        if (!form.text.starts_with("cas") && !form.text.starts_with("exch")) {
            add_case(cases, form, "red", "", false);
            add_case(cases, form, "red", "", true);
        }
    }
    add_collisions(cases);
}

const Family family("atomics", generate);

}  // namespace
}  // namespace d4r::hardware::atomics_family

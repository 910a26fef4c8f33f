// Loads and stores in every space, width and pattern of addresses; addresses themselves; special registers; cp.async.
#include <numeric>

#include "tests/hardware/frame/case.h"

namespace d4r::hardware::memory_family {
namespace {

constexpr std::uint32_t items = 128;

struct Transfer {
    std::string_view type;
    unsigned bits = 0;
    unsigned count = 1;
    unsigned register_bits = 0;

    unsigned size() const { return bits / 8 * count; }
    std::string suffix() const { return count == 1 ? text(".{}", type) : text(".v{}.{}", count, type); }
    std::string registers() const {
        constexpr std::string_view lists[] = {"%v0", "{%v0, %v1}", "{%v0, %v1, %v2, %v3}"};
        return std::string(lists[count / 2]);
    }
};

std::vector<Transfer> all_transfers() {
    constexpr std::pair<std::string_view, unsigned> types[] = {{"u8", 8},   {"s8", 8},   {"u16", 16}, {"s16", 16},
                                                               {"u32", 32}, {"s32", 32}, {"b64", 64}};
    std::vector<Transfer> transfers;
    for (const auto& [type, bits] : types) {
        for (const unsigned count : {1U, 2U, 4U}) {
            if (bits * count <= 128) {
                transfers.push_back({type, bits, count, std::max(bits, 32U)});
            }
        }
        if (bits < 64) {
            transfers.push_back({type, bits, 1, 64});
        }
    }
    return transfers;
}

// Which element each thread takes. An index past the last one makes the thread skip its access.
std::vector<std::uint32_t> indices(std::string_view pattern, Random& random) {
    std::vector<std::uint32_t> chosen(items);
    std::iota(chosen.begin(), chosen.end(), 0);
    for (std::uint32_t item = 0; item < items; ++item) {
        if (pattern == "uniform") {
            chosen[item] = item / 32 * 5;
        } else if (pattern != "contiguous") {
            std::swap(chosen[item], chosen[random.below(item + 1)]);
        }
    }
    for (std::uint32_t& index : chosen) {
        index = pattern == "guarded" && random.one_in(3) ? 0x7fffff : index;
    }
    return chosen;
}

// Copies `a` to the space, loads from there by the pattern into `d`, stores back by it, and copies the space to `e`.
void add_transfer(Cases& cases, const Transfer& transfer, std::string_view space, bool generic,
                  std::string_view pattern) {
    const std::string name = text("{}{}{} into b{}, {}", generic ? "generic " : "", space, transfer.suffix(),
                                  transfer.register_bits, pattern);
    Random random = cases.random(name);
    Case& added = cases.add(name, items);
    const Data chosen = indices(pattern, random);
    added.arguments = {input("index", chosen), input_output("a", random.bytes(16 * items)), output("d", 32 * items)};
    std::string body = item_prologue(added) + text(".reg .b{} %v<4>;", transfer.register_bits) + R"(
.reg .b32 %i, %w<4>; .reg .b64 %base, %own, %at; .reg .pred %inside;
.shared .align 16 .b8 tile[2048];
.local .align 16 .b8 frame[64];
ld.u32 %i, [%index];
setp.lt.u32 %inside, %i, 128;
ld.v4.b32 {%w0, %w1, %w2, %w3}, [%a];
)";
    if (space == "global") {
        body += "ld.param.u64 %base, [a]; mov.b64 %own, %a;\n";
    } else if (space == "shared") {
        body += "mov.u64 %base, tile; cvta.shared.u64 %own, %base; mad.wide.u32 %own, %item, 16, %own;\n";
    } else {
        body += "mov.u64 %base, frame; cvta.local.u64 %own, %base;\n";
        body += text("and.b32 %i, %i, {};\n", 16 / transfer.size() - 1);
    }
    if (generic) {
        body += text("cvta.{}.u64 %base, %base;\n", space);
    }
    const std::string access = (generic ? "" : text(".{}", space)) + transfer.suffix();
    body += text("st.v4.b32 [%own], {{%w0, %w1, %w2, %w3}}; bar.sync 0;\nmad.wide.u32 %at, %i, {}, %base;\n",
                 transfer.size());
    for (unsigned element = 0; element < transfer.count; ++element) {
        body += text("mov.b{} %v{}, 77;\n", transfer.register_bits, element);
    }
    body += text("@%inside ld{} {}, [%at];\nbar.sync 0;\n", access, transfer.registers());
    for (unsigned element = 0; element < transfer.count; ++element) {
        body += text("st.b{0} [%d+{1}], %v{2}; xor.b{0} %v{2}, %v{2}, {3};\n", transfer.register_bits, 8 * element,
                     element, 0x5a17 + element);
    }
    body += text("@%inside st{} [%at], {};\nbar.sync 0;\n", access, transfer.registers());
    added.body = body + "ld.v4.b32 {%w0, %w1, %w2, %w3}, [%own]; st.v4.b32 [%a], {%w0, %w1, %w2, %w3};";
}

void add_transfers(Cases& cases) {
    Random random = cases.random("choices");
    for (const Transfer& transfer : all_transfers()) {
        for (const std::string_view pattern : {"contiguous", "uniform", "scattered", "guarded"}) {
            add_transfer(cases, transfer, "global", random.one_in(2), pattern);
            add_transfer(cases, transfer, random.one_in(3) ? "local" : "shared", false, pattern);
        }
        add_transfer(cases, transfer, random.one_in(2) ? "local" : "shared", true, "guarded");
    }
}

// The manual leaves open which lane's value stays.
void add_colliding_stores(Cases& cases) {
    for (const std::string_view space : {"global", "shared"}) {
        for (const std::string_view type : {"u8", "u32", "u64"}) {
            Case& added = cases.add(text("colliding st.{}.{}", space, type), 32);
            added.arguments = {input_output("d", Bytes(40))};
            added.body =
                item_prologue(added) +
                text(R"(.reg .b32 %i; .reg .b64 %v, %base, %at; .reg .pred %p;
.shared .align 8 .b8 tile[40];
{2}
and.b32 %i, %item, 3; mad.wide.u32 %at, %i, 8, %base; cvt.u64.u32 %v, %item;
st.{0}.u64 [%at], 0; st.{0}.u64 [%base+32], 0; bar.sync 0;
st.{0}.{1} [%at], %v; st.{0}.{1} [%base+32], %v; bar.sync 0;
setp.lt.u32 %p, %item, 5; mad.wide.u32 %at, %item, 8, %base; @%p ld.{0}.u64 %v, [%at];
mad.wide.u32 %at, %item, 8, %d; bar.sync 0; @%p st.u64 [%at], %v;)",
                     space, type, space == "global" ? "cvta.to.global.u64 %base, %d;" : "mov.u64 %base, tile;");
        }
    }
}

void add_colliding_vector_stores(Cases& cases) {
    for (const std::string_view stored :
         {"v2.b32 [%at], {%item, %item}", "v4.b32 [%at], {%item, %item, %item, %item}"}) {
        for (const std::uint32_t lanes : {0xffffffffU, 0x0006e6feU}) {
            Case& added = cases.add(text("colliding st.global.{} in lanes {:#x}", stored.substr(0, 6), lanes), 32);
            added.arguments = {input_output("d", Bytes(48))};
            added.body = item_prologue(added) + text(R"(.reg .b32 %i; .reg .b64 %at; .reg .pred %p;
shr.u32 %i, {1}, %item; and.b32 %i, %i, 1; setp.ne.u32 %p, %i, 0; cvta.to.global.u64 %d, %d;
and.b32 %i, %item, 1; mad.wide.u32 %at, %i, 16, %d; @%p st.global.{0}; add.u64 %at, %d, 32; @%p st.global.{0};)",
                                                     stored, lanes);
        }
    }
}

void add_special_registers(Cases& cases) {
    constexpr std::string_view names[] = {
        "tid.x",          "tid.y",   "tid.z",       "ntid.x",      "ntid.y",      "ntid.z",      "ctaid.x",
        "ctaid.y",        "ctaid.z", "nctaid.x",    "nctaid.y",    "nctaid.z",    "laneid",      "lanemask_eq",
        "nwarpid",        "envreg1", "lanemask_le", "lanemask_lt", "lanemask_ge", "lanemask_gt", "dynamic_smem_size",
        "total_smem_size"};
    for (const std::string_view name : names) {
        Case& added = cases.add(text("%{}", name));
        added.shape = {{2, 3, 2}, {5, 3, 4}, 200};
        added.arguments = {output("d", 4 * 12 * 60)};
        added.body = text(R"(.reg .b32 %i, %r; .reg .b64 %d;
mov.u32 %i, %ctaid.z; mov.u32 %r, %ctaid.y; mad.lo.u32 %i, %i, 3, %r; mov.u32 %r, %ctaid.x; mad.lo.u32 %i, %i, 2, %r;
mov.u32 %r, %tid.z; mad.lo.u32 %i, %i, 4, %r; mov.u32 %r, %tid.y; mad.lo.u32 %i, %i, 3, %r;
mov.u32 %r, %tid.x; mad.lo.u32 %i, %i, 5, %r;
ld.param.u64 %d, [d]; mad.wide.u32 %d, %i, 4, %d; mov.u32 %r, %{}; st.u32 [%d], %r;)",
                          name);
    }
}

void add_variables(Cases& cases) {
    Random random = cases.random("variables");
    Case& added = cases.add("constants, initialisers and arguments", 32);
    added.arguments = {output("d", 32 * 64), value("table", random.bytes(64))};
    added.shape.dynamic_shared_bytes = 64;
    added.ptx = R"(.version 8.3
.target sm_89
.address_size 64
.const .align 8 .u16 primes[8] = {2, 3, 5, 7, 11, 13};
.global .align 4 .f32 weights[2][2] = {{0.5, -1.25}, {3.0, 1e-40}};
.global .align 8 .u64 pointers[2] = {generic(weights) + 4, generic(primes)};
.extern .shared .align 16 .b8 dynamic[];
.visible .entry test(.param .u64 d, .param .align 8 .b8 table[64]) {
.reg .b32 %lane, %i, %r; .reg .b64 %d, %at, %generic<5>; .reg .pred %p;
.shared .align 4 .b8 fixed[20];
.local .align 4 .b8 frame[4];
mov.u32 %lane, %laneid; ld.param.u64 %d, [d]; mad.wide.u32 %d, %lane, 64, %d;
and.b32 %i, %lane, 7; mov.u64 %at, primes; mad.wide.u32 %at, %i, 2, %at; ld.const.u16 %r, [%at]; st.u32 [%d], %r;
ld.global.u64 %at, [pointers]; and.b32 %i, %lane, 1; mad.wide.u32 %at, %i, 8, %at; ld.u32 %r, [%at]; st.u32 [%d+4], %r;
ld.global.u64 %at, [pointers+8]; ld.u16 %r, [%at+6]; st.u32 [%d+8], %r;
mov.u64 %at, table; mad.wide.u32 %at, %lane, 2, %at; ld.param.s16 %r, [%at]; st.u32 [%d+12], %r;
ld.param.s8 %r, [table+63]; st.u32 [%d+16], %r;
mov.u32 %r, fixed; st.shared.u32 [%r], %r; st.u32 [%d+20], %r;
mov.u32 %r, dynamic; st.u32 [%d+24], %r;
mov.b64 %generic0, %d; cvta.shared.u64 %generic1, fixed; cvta.local.u64 %generic2, frame;
cvta.const.u64 %generic3, primes;
and.b32 %i, %lane, 1; setp.eq.u32 %p, %i, 0; selp.b64 %generic0, %generic0, %generic1, %p;
selp.b64 %generic2, %generic2, %generic3, %p; and.b32 %i, %lane, 2; setp.eq.u32 %p, %i, 0;
selp.b64 %at, %generic0, %generic2, %p;
isspacep.global %p, %at; selp.u32 %r, 1, 0, %p; st.u32 [%d+28], %r;
isspacep.shared %p, %at; selp.u32 %r, 1, 0, %p; st.u32 [%d+32], %r;
isspacep.local %p, %at; selp.u32 %r, 1, 0, %p; st.u32 [%d+36], %r;
isspacep.const %p, %at; selp.u32 %r, 1, 0, %p; st.u32 [%d+40], %r;
ret;
})";
}

void add_moves(Cases& cases) {
    Random random = cases.random("moves");
    Case& added = cases.add("packing moves", items);
    added.arguments = {input("a", random.bytes(16 * items)), output("d", 48 * items)};
    added.body = item_prologue(added) + R"(.reg .b8 %b<4>; .reg .b16 %h<4>; .reg .b32 %w<4>; .reg .b64 %x<2>;
ld.v2.b64 {%x0, %x1}, [%a];
mov.b64 {%h0, %h1, %h2, %h3}, %x0; mov.b64 {%w0, %w1}, %x1; mov.b32 {%b0, %b1, %b2, %b3}, %w0;
mov.b64 %x0, {%h3, %h0, %h2, %h1}; mov.b64 %x1, {%w1, %w0}; st.v2.b64 [%d], {%x0, %x1};
mov.b32 %w2, {%b2, %b0, %b3, %b1}; mov.b32 %w3, {%h1, %h2}; mov.b32 {_, %h0}, %w1; mov.b16 %h1, {%b3, %b0};
mov.b32 %w0, {%h0, %h1}; mov.b64 {_, %w1}, %x0; st.v4.b32 [%d+16], {%w0, %w1, %w2, %w3};
mov.v2.b32 {%w0, %w1}, {%w1, %w0}; mov.b64 %x0, {%w0, 7}; mov.b64 {%w2, %w3}, %x0; mov.b64 %x0, {%w3, %w2};
st.b64 [%d+32], %x0; st.v2.b32 [%d+40], {%w0, %w1};)";
}

void add_async_copies(Cases& cases) {
    for (const unsigned size : {4U, 8U, 16U}) {
        for (const std::string_view limit : {"", ", %count", ", %skip"}) {
            const std::string name = text("cp.async {}{}", size, limit);
            Random random = cases.random(name);
            Case& added = cases.add(name, items);
            added.arguments = {input("a", random.bytes(16 * items)), output("d", 16 * items)};
            added.body = item_prologue(added) + text(R"(.reg .b32 %at, %other, %count, %w<4>; .reg .pred %skip;
.shared .align 16 .b8 tile[2048];
mov.u32 %other, tile; mad.lo.u32 %at, %item, 16, %other; st.shared.v4.b32 [%at], {{-1, -1, -1, -1}};
rem.u32 %count, %item, {0} + 1; setp.eq.u32 %skip, %count, 1; cvta.to.global.u64 %a, %a;
cp.async.ca.shared.global [%at], [%a], {0}{1}; cp.async.commit_group; cp.async.wait_group 0; bar.sync 0;
xor.b32 %at, %item, 37; mad.lo.u32 %at, %at, 16, %other;
ld.shared.v4.b32 {{%w0, %w1, %w2, %w3}}, [%at]; st.v4.b32 [%d], {{%w0, %w1, %w2, %w3}};)",
                                                     size, limit);
        }
    }
}

void generate(Cases& cases) {
    add_transfers(cases);
    add_colliding_stores(cases);
    add_colliding_vector_stores(cases);
    add_special_registers(cases);
    add_variables(cases);
    add_moves(cases);
    add_async_copies(cases);
}

const Family family("memory", generate);

}  // namespace
}  // namespace d4r::hardware::memory_family

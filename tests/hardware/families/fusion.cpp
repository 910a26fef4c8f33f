// One small program for each rule by which ptxas fuses, folds or declines to, on plain and on extreme inputs.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::fusion_family {
namespace {

constexpr std::uint32_t items = 512;

// .T is the float type and .B the type of its bits. a to e are loaded, k is a parameter, `one`, `minus_one`, `two`,
// `half` and `third` are constants and p is true in half of the threads. r and s are stored.
// clang-format off
constexpr std::string_view rules[] = {
    "mul.T m,a,b; add.T r,m,c;",
    "mul.T m,a,b; sub.T r,m,c; sub.T s,d,m;",
    "mul.T m,a,b; mul.T n,c,d; add.T r,m,n;",
    "mul.T m,a,b; mul.T n,c,d; sub.T r,n,m;",
    "mul.T m,a,b; mul.T n,c,d; add.T s,m,e; add.T r,m,n;",
    "mul.T m,a,b; mul.T n,c,d; add.T r,m,n; sub.T s,n,m;",
    "mul.T m,a,b; mul.T n,c,d; add.T r,m,n; add.T s,m,e; add.T s,s,m; add.T r,r,n;",
    "mul.T s,a,b; add.T r,s,c;",
    "mul.T m,a,b; add.T r,m,c; mul.T n,m,d;",
    "mul.T s,a,b; mul.T m,a,b; add.T r,m,c;",
    "mul.T m,a,b; add.T r,m,m; add.T s,m,c;",
    "mul.T m,a,b; add.T r,m,c; add.rn.T s,m,d;",
    "mul.rn.T m,a,b; add.T r,m,c;",
    "mul.T m,a,b; neg.T n,m; add.T r,n,c;",
    "mul.T m,a,b; abs.T n,m; add.T r,n,c;",
    "mul.T m,a,b; mov.B n,m; mov.B a,d; add.T r,n,c; mov.B s,a;",
    "mul.T a,a,b; add.T r,a,c;",
    "mul.T m,a,b; selp.B n,m,m,p; add.T r,n,c;",
    "mul.T m,a,b; selp.B n,m,d,p; add.T r,n,c;",
    "mul.T m,a,b; @p add.T r,m,c;",
    "mov.B m,d; @p mul.T m,a,b; add.T r,m,c;",
    "mul.T m,a,b; @p add.T s,d,e; add.T r,m,c;",
    "mul.T m,a,b; @p st.B [%out+16],d; add.T r,m,c;",
    "mul.T m,a,b; mov.pred p,1; @p st.B [%out+16],d; add.T r,m,c;",
    "mul.T m,a,third; @p st.B [%out+16],d; add.T r,m,c;",
    "mul.T m,a,k; @p st.B [%out+16],d; add.T r,m,c;",
    "neg.T n,k; mul.T m,a,n; @p st.B [%out+16],d; add.T r,m,c;",
    "mul.T m,a,b; @p bra over; add.T r,m,c; over:",
    "mul.T m,a,b; @p bra over; add.T n,d,e; over: add.T r,m,c;",
    "mul.T m,a,b; bra second; first: add.T r,m,c; bra over; second: mov.B s,d; bra first; over:",
    "mul.T m,a,b; bar.sync 0; add.T r,m,c;",
    "mul.T m,a,b; membar.gl; add.T r,m,c;",
    "mul.T m,a,b; add.s32 i,i,3; rem.s32 i,%item,i; st.b32 [%out+16],i; add.T r,m,c;",
    "mul.T m,a,third; again: .pragma \"nounroll\"; add.T r,r,m; sub.s32 i,i,1; setp.gt.s32 p,i,0; @p bra again;",
    "mul.T m,a,b; again: .pragma \"nounroll\"; add.T r,r,m; sub.s32 i,i,1; setp.gt.s32 p,i,0; @p bra again;",
    "again: .pragma \"nounroll\"; mul.T m,a,third; add.T a,a,d; sub.s32 i,i,1; setp.gt.s32 p,i,0; @p bra again; add.T r,m,c;",
    "mul.T r,a,one; mul.T s,b,minus_one;",
    "mul.T m,a,b; mul.T n,m,one; add.T r,n,c;",
    "mul.T m,a,b; mul.T n,m,minus_one; add.T r,n,c;",
    "mul.T m,a,b; mul.rn.T n,m,one; add.T r,n,c;",
    "mul.T m,a,one; mul.T n,b,c; add.T r,m,n;",
    "mul.T m,a,two; mul.T n,b,c; add.T r,m,n;",
    "mul.T m,a,b; mul.T r,m,two; mul.T n,c,d; mul.T s,half,n;",
    "mul.T m,a,b; mul.rn.T n,m,half; mul.T r,n,half;",
    "mul.T m,a,b; mul.T n,m,two; add.T r,n,c;",
    "mul.T m,third,third; add.T r,m,c; mul.T n,a,b; add.T s,m,n;",
    "neg.T m,a; neg.T r,m;",
    "mul.T m,a,a; abs.T n,m; add.T r,n,c;",
    "abs.T n,k; mul.T m,a,n; @p st.B [%out+16],d; add.T r,m,c;",
    "mul.T m,a,third; @p st.B [%out+16],d; add.T r,m,c; add.T s,m,e;",
    "mul.T m,a,third; add.T r,m,c; @p st.B [%out+16],d; mul.T n,b,d; add.T s,n,m;",
    "mul.T m,a,b; add.T r,m,c; @p st.B [%out+16],d; add.T s,m,e;",
    "mul.T m,a,b; @p st.B [%out+16],d; mul.T r,m,two;",
    "head: .pragma \"nounroll\"; mul.T m,a,third; add.T s,s,m; setp.le.s32 p,i,0; @p bra over; add.T a,a,d; sub.s32 i,i,1; bra head; over: add.T r,m,c;",
    "head: .pragma \"nounroll\"; mul.T m,a,third; add.T r,r,m; setp.le.s32 p,i,0; @p bra over; add.T a,m,d; sub.s32 i,i,1; bra head; over:",
    "head: .pragma \"nounroll\"; mul.T m,a,third; add.T r,r,m; setp.le.s32 p,i,0; @p bra over; add.T a,a,d; sub.s32 i,i,1; bra head; over:",
    "head: .pragma \"nounroll\"; mul.T m,a,third; add.T s,s,m; setp.eq.s32 p,i,2; @p bra over; add.T a,a,d; sub.s32 i,i,1; setp.gt.s32 p,i,0; @p bra head; over: add.T r,m,c;",
};

constexpr std::string_view flushing_rules[] = {
    "mul.ftz.T m,a,b; add.ftz.T r,m,c; mul.ftz.T n,d,e; add.T s,n,c;",
    "mul.T m,a,b; add.ftz.T r,m,c; mul.T n,d,e; add.sat.T s,n,c;",
    "mul.ftz.T m,a,b; neg.ftz.T m,m; add.ftz.T r,m,c; mul.T n,d,e; neg.ftz.T n,n; add.T s,n,c;",
    "mul.sat.T m,a,b; add.T r,m,c;",
    "mul.ftz.T m,a,b; mul.ftz.T r,m,two; mul.ftz.T n,c,d; mul.ftz.T s,half,n;",
    "mul.T m,a,b; mul.ftz.T r,m,two; mul.ftz.T n,c,d; mul.T s,n,half;",
    "mul.T m,a,b; mul.sat.T r,m,two;",
};
// clang-format on

struct Precision {
    std::string_view type;
    std::string_view holder;
    FloatFormat format;
    bool is_packed;
    bool can_flush;
};

constexpr Precision precisions[] = {
    {"f32", "b32", f32_format, false, true},    {"f64", "b64", f64_format, false, false},
    {"f16", "b16", f16_format, false, true},    {"f16x2", "b32", f16_format, true, true},
    {"bf16", "b16", bf16_format, false, false}, {"bf16x2", "b32", bf16_format, true, false}};

std::string with_types(std::string source, const Precision& precision) {
    for (const auto& [mark, type] : {std::pair{".T ", precision.type}, std::pair{".B ", precision.holder}}) {
        for (std::size_t at = source.find(mark); at != std::string::npos; at = source.find(mark, at)) {
            source.replace(at + 1, 1, type);
        }
    }
    return source;
}

Data draw_inputs(Random random, const Precision& precision, bool is_extreme) {
    const auto draw = [&] {
        return is_extreme ? random.edgy_float(precision.format) : random.finite_float(precision.format, -2, 1);
    };
    std::vector<std::uint64_t> slots(5 * items);
    for (std::uint64_t& slot : slots) {
        slot = draw();
        slot |= precision.is_packed ? draw() << 16 : 0;
    }
    return slots;
}

void add_rule(Cases& cases, std::string_view rule, const Precision& precision, const Data& inputs,
              std::string_view label) {
    const auto bits = [&](double number) {
        return encode_float(precision.format, number) * (precision.is_packed ? 0x10001 : 1);
    };
    Case& added = cases.add(text("{} {}: {}", precision.type, label, rule), items);
    added.arguments = {input("in", inputs, 8), output("out", 24 * items, 8),
                       value("scale", std::vector<std::uint64_t>{bits(0.7)})};
    const std::string body = text(
        ".reg .B a, b, c, d, e, k, m, n, r, s, one, minus_one, two, half, third; .reg .pred p; .reg .b32 i;\n"
        "ld.B a,[%in]; ld.B b,[%in+8]; ld.B c,[%in+16]; ld.B d,[%in+24]; ld.B e,[%in+32]; ld.param.B k,[scale];\n"
        "mov.B one,{}; mov.B minus_one,{}; mov.B two,{}; mov.B half,{}; mov.B third,{};\n"
        "mov.B r,e; mov.B s,e; and.b32 i,%item,3; setp.lt.u32 p,i,2;\n"
        "{}\nst.B [%out],r; st.B [%out+8],s;",
        bits(1), bits(-1), bits(2), bits(0.5), bits(1.0 / 3), rule);
    added.body = item_prologue(added) + with_types(body, precision);
}

void generate(Cases& cases) {
    for (const Precision& precision : precisions) {
        for (const std::string_view label : {"plain", "extreme"}) {
            const Data inputs =
                draw_inputs(cases.random(text("{} {}", precision.type, label)), precision, label != "plain");
            for (const std::string_view rule : rules) {
                add_rule(cases, rule, precision, inputs, label);
            }
            for (const std::string_view rule :
                 std::span(flushing_rules).first(precision.can_flush ? std::size(flushing_rules) : 0)) {
                add_rule(cases, rule, precision, inputs, label);
            }
        }
    }
}

const Family family("fusion", generate);

}  // namespace
}  // namespace d4r::hardware::fusion_family

// Shuffles, votes, matches and reductions: over whole warps, over teams of lanes, and from divergent code.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::warp_family {
namespace {

constexpr std::uint32_t items = 1024;

// Each sets %r, and perhaps %q, from %a0 and %a1 (any bits), %few (one of a few values), %p and %mask.
constexpr std::string_view team_instructions[] = {
    "vote.sync.all.pred %q, %p, %mask;",
    "vote.sync.any.pred %q, !%p, %mask;",
    "vote.sync.uni.pred %q, %p, %mask;",
    "vote.sync.ballot.b32 %r, %p, %mask; and.b32 %r, %r, %mask;",
    "match.any.sync.b32 %r, %few, %mask;",
    "match.all.sync.b32 %r|%q, %few, %mask;",
    "selp.b32 %a0, 1, 0, %p; mov.b64 %wide, {%a0, %few}; match.any.sync.b64 %r, %wide, %mask;",
    "mov.b64 %wide, {7, %few}; match.all.sync.b64 %r|%q, %wide, %mask;",
    "redux.sync.add.s32 %r, %a0, %mask;",
    "redux.sync.min.s32 %r, %a0, %mask;",
    "redux.sync.min.u32 %r, %a0, %mask;",
    "redux.sync.max.s32 %r, %a0, %mask;",
    "redux.sync.max.u32 %r, %a0, %mask;",
    "redux.sync.and.b32 %r, %few, %mask;",
    "redux.sync.or.b32 %r, %few, %mask;",
    "redux.sync.xor.b32 %r, %a0, %mask;",
    "bfind.u32 %a1, %mask; shfl.sync.idx.b32 %r|%q, %a0, %a1, 31, %mask;",
    "elect.sync %r|%q, %mask;",
};

// Four words a thread: two of any bits, a small value, and the mask of its team.
std::vector<std::uint32_t> lane_inputs(Random& random, bool in_teams) {
    std::vector<std::uint32_t> words;
    for (std::uint32_t warp = 0; warp < items / 32; ++warp) {
        const std::uint32_t team = in_teams ? static_cast<std::uint32_t>(random.edgy_integer(32)) : 0;
        const std::uint32_t variety = 1 + random.below(4);
        const std::uint32_t least = random.below(4);
        for (unsigned lane = 0; lane < 32; ++lane) {
            words.push_back(random.edgy_integer(32));
            words.push_back(random.bits(32));
            words.push_back(least + random.below(variety));
            words.push_back((team >> lane & 1) != 0 ? team : ~team);
        }
    }
    return words;
}

void add_case(Cases& cases, const std::string& name, bool in_teams, const std::string& statements) {
    Random random = cases.random(name);
    Case& added = cases.add(name, items);
    added.arguments = {input("a", lane_inputs(random, in_teams)), output("d", 8 * items)};
    added.body = item_prologue(added) +
                 R"(.reg .b32 %a0, %a1, %few, %mask, %r, %t; .reg .b64 %wide; .reg .pred %p, %q, %side;
ld.v4.b32 {%a0, %a1, %few, %mask}, [%a];
setp.gt.u32 %p, %few, 2; mov.b32 %r, 0; mov.pred %q, 0; and.b32 %t, %a1, 256; setp.eq.u32 %side, %t, 0;
)" + statements + "\nselp.u32 %t, 1, 0, %q; st.v2.b32 [%d], {%r, %t};";
}

std::string on_both_sides(std::string_view statements) {
    return text(
        "@%side bra OTHER;\n{0}\nadd.u32 %r, %r, 1; st.volatile.b32 [%d], %r; bra JOIN;\nOTHER: not.b32 %a0, %a0; "
        "{0}\nJOIN:",
        statements);
}

void generate(Cases& cases) {
    for (const std::string_view mode : {"up", "down", "bfly", "idx"}) {
        const std::string shuffle = text("shfl.sync.{}.b32 %r|%q, %a0, ", mode);
        add_case(cases, text("shfl.{} with any operands", mode), false,
                 "shr.u32 %t, %a1, 9;" + shuffle + "%a1, %t, -1;");
        for (const unsigned width : {4U, 32U}) {
            const unsigned control = (32 - width) << 8 | (mode == "up" ? 0 : 31);
            add_case(cases, text("shfl.{} by 3 in {} lanes", mode, width), false,
                     shuffle + text("3, {}, -1;", control));
        }
        add_case(cases, text("shfl.{} from two branches", mode), false, on_both_sides(shuffle + "%few, 31, -1;"));
    }
    for (const std::string_view statements : team_instructions) {
        const std::string name(statements);
        add_case(cases, "whole warp: " + name, false, name);
        add_case(cases, "teams: " + name, true, name);
        if (!statements.starts_with("elect") && !statements.starts_with("bfind")) {
            add_case(cases, "after exits: " + name, false, "@%side exit;\n" + name);
        }
    }
    add_case(cases, "ballot from two branches", false, on_both_sides("vote.sync.ballot.b32 %r, %p, -1;"));
    add_case(cases, "ballot of a team, unmasked", true, "vote.sync.ballot.b32 %r, %p, %mask;");
    add_case(cases, "shuffle from a lane that has exited", false,
             "@%side exit; shfl.sync.bfly.b32 %r|%q, %a0, 1, 31, -1;");
    add_case(
        cases, "activemask in a branch and after it", false,
        "@%side bra JOIN; activemask.b32 %r; st.volatile.b32 [%d], %r; JOIN: activemask.b32 %t; xor.b32 %r, %r, %t;");
    add_case(cases, "activemask in a loop and after it", false,
             "LOOP: activemask.b32 %t; mad.lo.u32 %r, %r, 3, %t; sub.u32 %few, %few, 1; setp.gt.s32 %p, %few, 0;\n"
             "@%p bra LOOP; activemask.b32 %t; add.u32 %r, %r, %t;");
}

const Family family("warp", generate);

}  // namespace
}  // namespace d4r::hardware::warp_family

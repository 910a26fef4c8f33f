// Numbered barriers with their reductions, mbarrier objects, and threads that wait for each other through memory.
#include "tests/hardware/frame/case.h"

namespace d4r::hardware::barriers_family {
namespace {

constexpr std::uint32_t items = 512;

// In blocks of 128. The statements set %r from %v. %own and %far are this thread's and a distant thread's shared word.
Case& add_case(Cases& cases, const std::string& name, std::string_view statements) {
    Random random = cases.random(name);
    Case& added = cases.add(name, items);
    added.arguments = {input("a", random.bytes(4 * items)), output("d", 4 * items)};
    added.body = item_prologue(added) + text(R"(.reg .b32 %thread, %v, %r, %t, %turn, %own, %far;
.reg .b64 %state, %wide; .reg .pred %p, %q, %first, %low_half;
.shared .align 8 .b8 tile[512];
.shared .align 8 .b64 object;
mov.u32 %thread, %tid.x; ld.b32 %v, [%a]; mov.b32 %r, 0; mov.b32 %turn, 0;
mov.u32 %t, tile; mad.lo.u32 %own, %thread, 4, %t; xor.b32 %far, %thread, 69; mad.lo.u32 %far, %far, 4, %t;
setp.eq.u32 %first, %thread, 0; setp.lt.u32 %low_half, %thread, 64;
{}
st.b32 [%d], %r;)",
                                             statements);
    return added;
}

void add_numbered(Cases& cases) {
    for (const std::string_view limit : {"0", "0x2000000", "0x80000000", "0xfe000000"}) {
        add_case(cases, text("bar.red over {}", limit),
                 text(R"(setp.ge.u32 %p, %v, {};
bar.red.popc.u32 %r, 0, %p; bar.red.and.pred %q, 1, %p; @%q or.b32 %r, %r, 256;
barrier.red.or.pred %q, 2, !%p; @%q or.b32 %r, %r, 512;
selp.b32 %t, 3, 4, %low_half; barrier.red.popc.u32 %t, %t, 64, %p; mad.lo.u32 %r, %t, 1024, %r;)",
                      limit));
    }
    add_case(cases, "bar.red after exits", R"(setp.gt.u32 %p, %thread, 77; @%p exit;
setp.lt.s32 %p, %v, 0; bar.red.popc.u32 %r, 0, %p;
setp.le.u32 %p, %thread, 77; bar.red.and.pred %q, 0, %p; @%q or.b32 %r, %r, 256;)");
    add_case(cases, "barrier from two branches", R"(setp.lt.s32 %p, %v, 0; @%p bra OTHER;
st.shared.b32 [%own], %v; barrier.sync 0; ld.shared.b32 %r, [%far]; bra JOIN;
OTHER: st.shared.b32 [%own], %thread; barrier.sync 0; ld.shared.b32 %r, [%far]; not.b32 %r, %r;
JOIN:)");
    add_case(cases, "producers and consumers", R"(@%low_half bra CONSUME;
PRODUCE: add.u32 %t, %v, %turn; st.shared.b32 [%own], %t; bar.arrive 1, 128; bar.sync 2, 128;
add.u32 %turn, %turn, 1; setp.lt.u32 %p, %turn, 5; @%p bra PRODUCE; bra DONE;
CONSUME: bar.sync 1, 128; ld.shared.b32 %t, [%far]; mad.lo.u32 %r, %r, 7, %t; bar.arrive 2, 128;
add.u32 %turn, %turn, 1; setp.lt.u32 %p, %turn, 5; @%p bra CONSUME;
DONE:)");
    add_case(cases, "bar.warp.sync from two branches", R"(xor.b32 %far, %thread, 9; mov.u32 %t, tile;
mad.lo.u32 %far, %far, 4, %t; setp.lt.s32 %p, %v, 0; @%p bra OTHER;
st.shared.b32 [%own], %v; bar.warp.sync -1; ld.shared.b32 %r, [%far]; bra JOIN;
OTHER: st.shared.b32 [%own], %thread; bar.warp.sync -1; ld.shared.b32 %r, [%far]; not.b32 %r, %r;
JOIN:)");
}

void add_mbarriers(Cases& cases) {
    constexpr std::string_view waits[] = {
        "mbarrier.test_wait.shared.b64 %p, [object], %state;",
        "mbarrier.try_wait.shared.b64 %p, [object], %state;",
        "mbarrier.test_wait.parity.shared.b64 %p, [object], 0;",
        "cvta.shared.u64 %wide, object; mbarrier.try_wait.parity.b64 %p, [%wide], 0;",
    };
    for (const std::string_view wait : waits) {
        add_case(cases, std::string(wait),
                 text(R"(@%first mbarrier.init.shared.b64 [object], 128; bar.sync 0;
st.shared.b32 [%own], %v; mbarrier.arrive.shared.b64 %state, [object];
WAIT: {} @!%p bra WAIT; ld.shared.b32 %r, [%far];)",
                      wait));
    }
    add_case(cases, "mbarrier.arrive_drop", R"(@%first mbarrier.init.shared.b64 [object], 128; bar.sync 0;
st.shared.b32 [%own], %v; @%low_half bra STAY; mbarrier.arrive_drop.shared.b64 _, [object]; bra DONE;
STAY: mbarrier.arrive.shared.b64 %state, [object];
WAIT: mbarrier.test_wait.shared.b64 %p, [object], %state; @!%p bra WAIT;
ld.shared.b32 %t, [%far]; mad.lo.u32 %r, %r, 5, %t; add.u32 %turn, %turn, 1; setp.lt.u32 %p, %turn, 3; @%p bra STAY;
DONE:)");
    add_case(cases, "mbarrier.pending_count", R"(@!%first bra DONE; mbarrier.init.shared.b64 [object], 20;
mbarrier.arrive.noComplete.shared.b64 %state, [object], 3; mbarrier.arrive.noComplete.shared.b64 %state, [object], 5;
mbarrier.pending_count.b64 %r, %state; mbarrier.test_wait.parity.shared.b64 %p, [object], 1; @%p or.b32 %r, %r, 256;
mbarrier.test_wait.parity.shared.b64 %p, [object], 0; @%p or.b32 %r, %r, 512; mbarrier.inval.shared.b64 [object];
DONE:)");
    for (const bool counts : {false, true}) {
        add_case(cases, text("cp.async.mbarrier.arrive{}", counts ? ".noinc" : ""),
                 text(R"(@%first mbarrier.init.shared.b64 [object], {}; bar.sync 0; cvta.to.global.u64 %wide, %a;
cp.async.ca.shared.global [%own], [%wide], 4; cp.async.mbarrier.arrive{}.shared.b64 [object];
mbarrier.arrive.shared.b64 %state, [object];
WAIT: mbarrier.test_wait.shared.b64 %p, [object], %state; @!%p bra WAIT; ld.shared.b32 %r, [%far];)",
                      counts ? 256 : 128, counts ? ".noinc" : ""));
    }
}

void add_polling(Cases& cases) {
    add_case(cases, "a lock in shared memory", R"(st.shared.b32 [%own], 0; bar.sync 0;
LOCK: atom.acquire.cta.shared.cas.b32 %t, [tile], 0, 1; setp.ne.u32 %p, %t, 0; @%p bra LOCK;
ld.shared.b32 %t, [tile+4]; add.u32 %t, %t, %v; st.shared.b32 [tile+4], %t;
atom.release.cta.shared.exch.b32 %t, [tile], 0; barrier.sync 0; ld.shared.b32 %r, [tile+4];)");
    add_case(cases, "threads take turns, last first", R"(st.shared.b32 [%own], 127; bar.sync 0;
WAIT: ld.acquire.cta.shared.b32 %t, [tile]; setp.ne.u32 %p, %t, %thread; @%p bra WAIT;
ld.shared.b32 %r, [tile+4]; mad.lo.u32 %r, %r, 3, %v; st.shared.b32 [tile+4], %r;
sub.u32 %t, %t, 1; st.release.cta.shared.b32 [tile], %t;)");
    Case& blocks = add_case(cases, "blocks take turns, last first", R"(@!%first bra JOIN;
ld.param.u64 %wide, [ticket]; mov.u32 %turn, %ctaid.x; sub.u32 %turn, 3, %turn;
WAIT: ld.acquire.gpu.b32 %t, [%wide]; setp.ne.u32 %p, %t, %turn; @%p bra WAIT;
ld.b32 %t, [%wide+4]; mad.lo.u32 %t, %t, 3, %v; st.b32 [%wide+4], %t; st.shared.b32 [tile], %t;
red.release.gpu.add.u32 [%wide], 1;
JOIN: barrier.sync 0; ld.shared.b32 %r, [tile];)");
    blocks.arguments.push_back(input_output("ticket", Bytes(8)));
}

void generate(Cases& cases) {
    add_numbered(cases);
    add_mbarriers(cases);
    add_polling(cases);
}

const Family family("barriers", generate);

}  // namespace
}  // namespace d4r::hardware::barriers_family

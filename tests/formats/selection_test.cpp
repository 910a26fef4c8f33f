// Selections, and the names that they match and that reports show.
#include "formats/selection.h"

#include <gtest/gtest.h>

#include "formats/error.h"
#include "formats/names.h"

namespace d4r {
namespace {

const std::string mangled_blur = "_ZN3net12_GLOBAL__N_14blurILi3ESt4pairIifEEEvPf";

TEST(NumberRanges, HoldWhatIsListed) {
    const NumberRanges numbers("8,3-5,4-6,12-", "--frames");
    std::string held;
    for (std::uint64_t number = 0; number < 14; ++number) {
        held += numbers.contains(number) ? 'x' : '.';
    }
    EXPECT_EQ(held, "...xxxx.x...xx");
    EXPECT_EQ(numbers.last(), UINT64_MAX);
    EXPECT_EQ(NumberRanges("7,2", "--frames").last(), 7);
}

TEST(NumberRanges, RefuseAnythingElse) {
    for (const char* list : {"", "0", "5-3", "-3", "1,,2", "1,", "3x", "1-2-3", " 1", "99999999999999999999"}) {
        EXPECT_THROW(NumberRanges(list, "--frames"), Error) << list;
    }
}

TEST(KernelPattern, MatchesPartsOrWholeNames) {
    EXPECT_TRUE(KernelPattern("code", "--kernel").matches("encode2"));
    EXPECT_FALSE(KernelPattern("^code", "--kernel").matches("encode2"));
    const KernelPattern whole("enc|encode\\d|de[\\d_]", "match", KernelPattern::Extent::whole_name);
    for (const char* name : {"enc", "encode2", "de_", "de7"}) {
        EXPECT_TRUE(whole.matches(name)) << name;
    }
    for (const char* name : {"encoded", "encode22", "xenc", "ded"}) {
        EXPECT_FALSE(whole.matches(name)) << name;
    }
    EXPECT_TRUE(KernelPattern("^[\\w.]+$", "--kernel").matches("enc_0.a"));
    EXPECT_FALSE(KernelPattern("^\\w+$", "--kernel").matches("enc_0.a"));
    EXPECT_THROW(KernelPattern("(", "--kernel"), Error);
}

TEST(KernelPattern, MatchesDemangledAndVeryLongNames) {
    EXPECT_TRUE(KernelPattern("^net::blur$", "--kernel").matches(mangled_blur));
    EXPECT_TRUE(KernelPattern("blur<3", "--kernel").matches(mangled_blur));
    EXPECT_TRUE(KernelPattern("^(a|b)*c$", "--kernel").matches(std::string(200'000, 'a') + "c"));
}

TEST(Names, LoseTheirLeastTellingPartsFirst) {
    EXPECT_EQ(short_name(mangled_blur, 80), "net::blur<3, std::pair<int, float> >");
    EXPECT_EQ(short_name(mangled_blur, 30), "net::blur<3, std::pair >");
    EXPECT_EQ(short_name(mangled_blur, 10), "net::blur");
    EXPECT_EQ(short_name(mangled_blur, 5), "blur");
    EXPECT_EQ(short_name("sm90_xmma_gemm_f16f16_tile128", 15), "sm90_xmm...e128");
    EXPECT_EQ(short_name("f", 10), "f");
}

TEST(Names, AreSafeForTerminalsAndPaths) {
    EXPECT_EQ(short_name("a\x1b[2J\n", 20), "a?[2J?");
    EXPECT_EQ(file_name_part("../a b/c"), "___a_b_c");
    EXPECT_EQ(file_name_part(""), "_");
}

}  // namespace
}  // namespace d4r

// The table of driver entry points, and the choice among the variants of one name.
#include "formats/driver/entry_points.h"

#include <gtest/gtest.h>

namespace d4r {

TEST(EntryPoints, EverySymbolIsFoundByName) {
    for (const EntryPointInfo& entry : entry_points()) {
        EXPECT_EQ(find_entry_point(entry.symbol), entry.id) << entry.symbol;
    }
    EXPECT_EQ(find_entry_point("curl_easy_init"), std::nullopt);
}

TEST(EntryPoints, VersionAndStreamFlagChooseTheVariant) {
    EXPECT_EQ(choose_variant("cuCtxCreate", 11030, false), EntryPoint::cuCtxCreate_v2);
    EXPECT_EQ(choose_variant("cuCtxCreate", 11040, false), EntryPoint::cuCtxCreate_v3);
    EXPECT_EQ(choose_variant("cuCtxCreate", 13030, false), EntryPoint::cuCtxCreate_v4);
    EXPECT_EQ(choose_variant("cuGetProcAddress", 11030, false), EntryPoint::cuGetProcAddress);
    EXPECT_EQ(choose_variant("cuGetProcAddress", 12090, true), EntryPoint::cuGetProcAddress_v2);
    EXPECT_EQ(choose_variant("cuMemcpyHtoD", 12090, true), EntryPoint::cuMemcpyHtoD_v2_ptds);
    EXPECT_EQ(choose_variant("cuLaunchKernel", 12090, false), EntryPoint::cuLaunchKernel);
    EXPECT_EQ(choose_variant("cuLibraryLoadData", 11030, false), std::nullopt);
}

}  // namespace d4r

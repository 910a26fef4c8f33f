// What is written to an archive is what is read, and damage is never read as something else.
#include "formats/archive/reader.h"
#include "formats/archive/records.h"
#include "formats/archive/verify.h"
#include "formats/archive/writer.h"
#include "formats/files.h"
#include "tests/properties/property.h"
#include "tests/support/paths.h"

namespace d4r::test {
namespace {

std::uint32_t any_word() {
    return static_cast<std::uint32_t>(any_bits());
}

// Its numbers need not make sense, so it has a flaw.
Launch any_launch(std::uint64_t index) {
    Launch launch{index, any_bits() | 1, any_text(), ModuleId{any_bits()}};
    launch.shape = {{any_word(), any_word(), any_word()}, {any_word(), 0, 1}, any_word(), any_number(1) == 1};
    launch.stream = any_bits();
    launch.arguments = any_bytes(any_number(300));
    launch.flaws.push_back({FlawKind::raced, any_text()});
    for (std::uint64_t count = any_number(2); count > 0; --count) {
        launch.parameters.push_back({any_word(), any_word()});
        launch.attributes.push_back({any_word(), any_bytes(any_number(4))});
        launch.function_attributes.push_back({any_word(), static_cast<std::int64_t>(-any_bits())});
        ImageObject& object =
            launch.objects.emplace_back(ImageObject{ObjectHandle{any_bits()}, ResourceId{any_bits()}});
        object.description.sampler.mip_bias = one_of({0.0F, -1.5F, 1e-40F});
        object.description.sampler.border_bits = {0, any_word(), 0, 0};
        object.description.view = any_number(1) == 0 ? std::nullopt : std::optional(ResourceView{any_word()});
    }
    return launch;
}

struct WrittenArchive {
    explicit WrittenArchive(std::uint64_t most_bytes) {
        ArchiveWriter writer(path);
        for (std::uint64_t count = 1 + any_number(2); launches.size() < count;) {
            Launch& launch = launches.emplace_back(any_launch(launches.size() + 1));
            // Around whole chunks, and often the same as before.
            const std::uint64_t size =
                any_number(most_bytes / chunk_bytes) * chunk_bytes + any_number(2) * any_number(99);
            states.push_back(states.empty() || any_number(2) != 0 ? any_bytes(size) : states.back());
            launch.resources.push_back({.after = writer.store(states.back(), one_of({0U, 1U, 2U, 4U, 12U, 16U}))});
            writer.write(launch);
            ends.push_back(writer.bytes_written());
        }
        writer.finish();
    }

    // Throws Error for damage, and gives how many launches there are.
    std::size_t check_launches() const {
        const ArchiveReader reader(path);
        const std::vector<LaunchEntry> entries = reader.launches();
        RC_ASSERT(entries.size() <= launches.size());
        for (std::size_t index = 0; index < entries.size(); ++index) {
            const bool is_same = reader.launch(entries[index]) == launches[index] &&
                                 reader.read(launches[index].resources[0].after) == states[index];
            RC_ASSERT(is_same);
        }
        RC_ASSERT(entries.size() == launches.size() || !reader.gaps().empty());
        return entries.size();
    }

    ScratchFolder folder;
    std::string path = folder / "run.d4r";
    std::vector<Launch> launches;
    std::vector<Bytes> states;
    std::vector<std::uint64_t> ends;
};

TEST(ArchiveProperties, AnyLaunchesAndStatesComeBack) {
    EXPECT_TRUE(holds([] {
        const WrittenArchive archive(2 * chunk_bytes);
        RC_ASSERT(archive.check_launches() == archive.launches.size());
        RC_ASSERT(verify_archive(archive.path).damage.empty());
    }));
}

TEST(ArchiveProperties, ACutKeepsExactlyTheLaunchesBeforeIt) {
    EXPECT_TRUE(holds([] {
        const WrittenArchive archive(0);
        const std::uint64_t size = any_number(std::filesystem::file_size(archive.path) - 1);
        std::filesystem::resize_file(archive.path, size);
        const std::size_t whole = std::ranges::upper_bound(archive.ends, size) - archive.ends.begin();
        RC_ASSERT(archive.check_launches() == whole);
        RC_ASSERT(!ArchiveReader(archive.path).is_finished());
    }));
}

TEST(ArchiveProperties, OverwrittenBytesAreRefusedOrHarmless) {
    EXPECT_TRUE(holds([] {
        const WrittenArchive archive(0);
        Bytes file = read_file(archive.path);
        const Bytes damage = any_bytes(1 + any_number(31));
        std::ranges::copy(damage, file.data() + any_number(file.size() - damage.size()));
        write_file(archive.path, file);
        try {
            archive.check_launches();
        } catch (const Error& error) {
            RC_SUCCEED(error.what());
        }
    }));
}

TEST(ArchiveProperties, ARecordHasOneEncoding) {
    EXPECT_TRUE(holds([] {
        const Bytes encoded = archive::encode_record(any_launch(any_bits()));
        const bool is_same = archive::encode_record(archive::decode_record<Launch>(encoded)) == encoded;
        RC_ASSERT(is_same);
    }));
}

}  // namespace
}  // namespace d4r::test

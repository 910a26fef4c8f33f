// Archives read back as they were written, and no cut or flipped byte goes unnoticed.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "formats/archive/codec.h"
#include "formats/archive/filter.h"
#include "formats/archive/reader.h"
#include "formats/archive/records.h"
#include "formats/archive/verify.h"
#include "formats/archive/writer.h"
#include "formats/files.h"
#include "tests/support/paths.h"

namespace d4r {
namespace {

using archive::RecordType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Bytes noise(std::size_t size, unsigned seed) {
    std::mt19937_64 random(seed);
    Bytes bytes(round_up(size, 8));
    for (std::size_t offset = 0; offset < bytes.size(); offset += 8) {
        const std::uint64_t word = random();
        std::memcpy(bytes.data() + offset, &word, 8);
    }
    bytes.resize(size);
    return bytes;
}

Bytes ramp(std::size_t words) {
    Bytes bytes(words * 4);
    for (std::uint32_t word = 0; word < words; ++word) {
        write_at(bytes, word * 4, 0x3f000000 + word * 1001);
    }
    return bytes;
}

std::string error_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

class Archive : public testing::Test {
protected:
    static constexpr std::uint64_t buffer_size = 96;

    Launch start(ArchiveWriter& writer) const {
        writer.write(provenance);
        writer.write(Module{ModuleId{1}, writer.store(bytes_of("// no code in here"))});
        writer.write(buffer);
        Launch launch{.frame = 1, .kernel = "step", .module = ModuleId{1}};
        launch.resources = {{.resource = buffer.id, .after = writer.store(Bytes(buffer_size))}};
        return launch;
    }

    static void step(ArchiveWriter& writer, Launch& launch) {
        ++launch.index;
        launch.resources[0].before = launch.resources[0].after;
        launch.resources[0].after = writer.store(noise(buffer_size, launch.index));
        writer.write(launch);
    }

    // Returns the size of the file after each launch.
    std::vector<std::uint64_t> write_small_archive() const {
        ArchiveWriter writer(path);
        Launch launch = start(writer);
        writer.store(ramp(400), 4);
        std::vector<std::uint64_t> ends;
        while (ends.size() < 3) {
            step(writer, launch);
            ends.push_back(writer.bytes_written());
        }
        writer.finish();
        return ends;
    }

    void append_record(RecordType type, std::uint16_t flags) const {
        const ByteView payload = bytes_of("from the future");
        Bytes file = read_file(path);
        const archive::RecordHeader header = archive::header_for(type, payload, flags);
        for (const ByteView part : {archive::view_of(header), payload}) {
            file.insert(file.end(), part.begin(), part.end());
        }
        write_file(path, file);
    }

    test::ScratchFolder folder;
    std::string path = folder / "run.d4r";
    Provenance provenance{"1.2", {"game", "", "-x"}, -5,     "H100", 90,
                          132,   DriverKind::nvidia, "/lib", 13000,  {{"a", ""}}};
    Resource buffer{ResourceId{1}, ResourceKind::device_memory, buffer_size, DeviceAddress{0x7000'0000'0000}};
};

TEST_F(Archive, KeepsEveryFieldOfEveryRecord) {
    const ImageShape shape{{ChannelFormat::float16, 4}, 8, 4, 2, 2, ImageShape::layered};
    const Resource image{ResourceId{2}, ResourceKind::array, shape.byte_size(), {}, ModuleId{1}, "name", shape};
    const Sampler sampler{{AddressMode::wrap, AddressMode::border, AddressMode::mirror},
                          FilterMode::linear,
                          3,
                          4,
                          FilterMode::linear,
                          -0.5F,
                          1,
                          2,
                          {0, 1, 0, UINT32_MAX}};
    const Transfer transfer{TransferKind::copy, {image.id, 1, 2, 3}, {buffer.id, 4, 5, 6}, 7, 0, 9, noise(4, 1)};
    ArchiveWriter writer(path);
    Launch launch = start(writer);
    const Content content = writer.store(noise(image.size, 2));
    const Module module{ModuleId{2}, content, {{1, content}, {0, {}}}, {{7, 0}, {9, -1}}};
    launch = {12,
              3,
              "encode",
              module.id,
              {{1, 2, 3}, {4, 5, 6}, 7, true},
              {{4, noise(3, 3)}, {}},
              {{8, 65536}},
              2,
              noise(24, 4),
              {{0, 8}, {8, 16}},
              {{image.id, Route::memory, 16, buffer.id, content, content}}};
    launch.objects = {
        {ObjectHandle{5}, image.id, 0, {ObjectKind::texture, ImageStorage::array, shape, 9, sampler, ResourceView{}}},
        {ObjectHandle{6},
         image.id,
         8,
         {ObjectKind::surface, ImageStorage::array_level, shape, 0, {}, {{1, 2, 3, 4, 5, 6, 7, 8}}}}};
    launch.flaws = {{FlawKind::raced, "two streams"}};
    writer.write(module);
    writer.write(image);
    writer.write(transfer);
    writer.write(launch);
    writer.write_release(image.id);
    Bytes sparse = ramp(3001);
    sparse.insert(sparse.begin(), 70 * chunk_bytes, std::byte{1});
    writer.write(Module{ModuleId{3}, writer.store(sparse)});
    writer.finish();
    EXPECT_EQ(writer.bytes_written(), ArchiveReader(path).file_bytes());

    // The first release wrote version1.d4r from these same values. It must read the same for ever.
    for (const std::string& file : {path, test::source_path("tests/formats/archive/version1.d4r").string()}) {
        SCOPED_TRACE(file);
        const ArchiveReader reader(file);
        EXPECT_TRUE(reader.is_finished());
        EXPECT_TRUE(reader.provenance() == provenance);
        EXPECT_TRUE(reader.module(module.id) == module);
        EXPECT_TRUE(reader.resource(image.id) == image);
        EXPECT_TRUE(reader.resource(buffer.id) == buffer);
        EXPECT_TRUE(reader.transfers().at(0).second == transfer);
        EXPECT_TRUE(reader.launch(reader.launches().at(0)) == launch);
        EXPECT_TRUE(reader.releases().at(0).second == image.id);
        EXPECT_LT(reader.transfers().at(0).first, reader.launches().at(0).offset);
        EXPECT_TRUE(reader.read(reader.module(ModuleId{3}).image) == sparse);
    }
}

TEST_F(Archive, KeepsContentsOfAnySizeAndFilter) {
    ArchiveWriter writer(path);
    std::vector<std::pair<Content, Bytes>> stored;
    for (const std::size_t size : {0UL, 1UL, 8UL, 9UL, 4099UL, chunk_bytes, chunk_bytes + 3, 65 * chunk_bytes + 17}) {
        for (const Bytes& bytes : {noise(size, 1), Bytes(size, std::byte{0xab})}) {
            stored.emplace_back(writer.store(bytes), bytes);
        }
    }
    for (const std::uint32_t hint : {0, 1, 2, 3, 4, 8, 16, 64}) {
        const Bytes bytes = ramp(5001 + hint);
        stored.emplace_back(writer.store(bytes, hint), bytes);
    }
    writer.finish();
    const ArchiveReader reader(path);
    for (const auto& [content, bytes] : stored) {
        EXPECT_TRUE(reader.read(content) == bytes) << bytes.size();
    }
}

TEST(ArchiveFilter, LaysBytesOutAsSpecified) {
    for (const std::uint8_t planes : {1, 2, 4, 8, 16}) {
        for (const std::size_t size : {0, 1, 15, 16, 17, 256, 1003}) {
            const Bytes plain = noise(size, planes);
            Bytes expected = plain;
            const std::size_t elements = size / planes;
            for (std::size_t position = 0; position < elements * planes; ++position) {
                expected[position % planes * elements + position / planes] = plain[position];
            }
            for (const bool delta : {false, true}) {
                for (std::size_t end = size; delta && end > 1; --end) {
                    expected[end - 1] = static_cast<std::byte>(raw(expected[end - 1]) - raw(expected[end - 2]));
                }
                Bytes filtered(size);
                Bytes restored(size);
                archive::apply_filter({planes, delta}, plain, filtered);
                ASSERT_TRUE(filtered == expected) << +planes << " planes, " << size << " bytes, delta " << delta;
                archive::undo_filter({planes, delta}, filtered, restored);
                ASSERT_TRUE(restored == plain);
            }
        }
    }
}

TEST(ArchiveFilter, IsChosenFromASample) {
    const archive::Filter smooth = archive::choose_filter(ramp(chunk_bytes / 4), 0);
    EXPECT_EQ(smooth.planes, 4);
    EXPECT_TRUE(smooth.delta);
    Bytes bytes = noise(chunk_bytes, 1);
    EXPECT_TRUE(archive::choose_filter(bytes, 0).is_identity());
    // Like floats of one magnitude: only the exponents are predictable.
    for (std::size_t top = 3; top < bytes.size(); top += 4) {
        bytes[top] &= std::byte{0x83};
    }
    EXPECT_EQ(archive::choose_filter(bytes, 0).planes, 4);
    EXPECT_FALSE(archive::choose_filter(bytes, 0).delta);
}

TEST_F(Archive, AChangeCostsItsChunkAndThePathToTheRoot) {
    ArchiveWriter writer(path);
    constexpr std::uint64_t size = std::uint64_t{20} << 30;
    std::vector<ChunkId> chunks(chunk_count(size), zero_chunk_id);
    EXPECT_TRUE(writer.store_tree(chunks, size).root == zero_chunk_id);
    chunks[70'000] = writer.store_chunk(noise(chunk_bytes, 1));
    chunks.back() = writer.store_chunk(noise(chunk_bytes, 1));
    chunks[5] = writer.store_chunk(Bytes(chunk_bytes, std::byte{1}));
    const Content content = writer.store_tree(chunks, size);
    writer.finish();
    EXPECT_LT(writer.bytes_written(), chunk_bytes + 2000);
    EXPECT_TRUE(ArchiveReader(path).chunks_of(content) == chunks);
}

TEST_F(Archive, CutAtAnyByteYieldsItsWholeLaunchesAndSaysThatItIsIncomplete) {
    const std::vector<std::uint64_t> ends = write_small_archive();
    EXPECT_THAT(ArchiveReader(path).gaps(), IsEmpty());
    for (std::uint64_t size = std::filesystem::file_size(path); size-- > 0;) {
        std::filesystem::resize_file(path, size);
        const ArchiveReader reader(path);
        ASSERT_EQ(reader.gaps().size(), 1) << size;
        const auto whole = std::upper_bound(ends.begin(), ends.end(), size) - ends.begin();
        ASSERT_EQ(reader.launches().size(), whole) << size;
        for (const LaunchEntry& entry : reader.launches()) {
            const Launch launch = reader.launch(entry);
            ASSERT_EQ(reader.checked_resources(launch).size(), 1);
            ASSERT_TRUE(reader.read(launch.resources[0].after) == noise(buffer_size, launch.index));
        }
    }
}

TEST_F(Archive, AnyFlippedByteIsDetected) {
    write_small_archive();
    EXPECT_THAT(verify_archive(path).damage, IsEmpty());
    const Bytes sound = read_file(path);
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const auto put = [&file](std::size_t offset, std::byte value) {
        file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(value)).flush();
    };
    for (std::size_t offset = 0; offset < sound.size(); ++offset) {
        put(offset, sound[offset] ^ static_cast<std::byte>(1 << offset % 8));
        if (offset < archive::file_header_bytes) {
            ASSERT_THROW(verify_archive(path), Error) << offset;
        } else {
            // A damaged length in the last record cannot be told from a cut.
            ASSERT_TRUE(!verify_archive(path).damage.empty() || !ArchiveReader(path).is_finished()) << offset;
        }
        put(offset, sound[offset]);
    }
}

TEST_F(Archive, VerifyNamesTheLaunchesThatDamageSpoils) {
    const std::vector<std::uint64_t> ends = write_small_archive();
    Bytes file = read_file(path);
    file[ends[1] + 60] ^= std::byte{1};
    write_file(path, file);
    EXPECT_THAT(verify_archive(path).damage,
                ElementsAre(text("the record at byte {} is damaged", ends[1]),
                            "launch 3 (step): resource 1: the chunk at offset 0 is damaged"));
}

TEST(ArchiveCodec, RefusesAChunkThatIsNotWhatItsIdSays) {
    archive::ChunkCodec codec;
    Bytes chunk = ramp(1000);
    const Bytes payload = copy_of(codec.pack(digest_of(chunk), chunk, 4));
    EXPECT_THAT(error_of([&] { codec.unpack(payload, {1, 2}, chunk); }), HasSubstr("digest"));
    chunk.resize(100);
    EXPECT_THAT(error_of([&] { codec.unpack(payload, {1, 2}, chunk); }), HasSubstr("4000 bytes in place of 100"));
}

TEST_F(Archive, SkipsUnknownOptionalRecordsAndRefusesRequiredOnes) {
    write_small_archive();
    append_record(RecordType{900}, 0);
    EXPECT_EQ(ArchiveReader(path).launches().size(), 3);
    EXPECT_THAT(verify_archive(path).damage, IsEmpty());
    append_record(RecordType{901}, archive::RecordHeader::required);
    EXPECT_THAT(error_of([&] { ArchiveReader{path}; }), HasSubstr("required records of type 901"));
}

TEST(ArchiveFields, SkipUnknownOptionalFieldsAndRefuseMalformedOnes) {
    const auto reason = [](std::string_view payload) {
        return archive::decode_record<archive::Gap>(bytes_of(payload)).reason;
    };
    EXPECT_EQ(reason("\x05\x02ok\x50\x07\x55\x01x"), "ok");
    EXPECT_THAT(error_of([&] { reason("\x05\x02ok\x52\x07"); }), HasSubstr("required field 20"));
    EXPECT_THAT(error_of([&] { reason("\x50\x07\x05\x02ok"); }), HasSubstr("out of order"));
    EXPECT_THAT(error_of([&] { reason("\x05\x02ok\x05\x02ok"); }), HasSubstr("too often"));
    EXPECT_THAT(error_of([&] { reason("\x05\x7fok"); }), HasSubstr("past the end"));
    EXPECT_THAT(error_of([&] { reason("\x04\x01"); }), HasSubstr("in place of bytes"));
    EXPECT_THAT(error_of([&] { reason(std::string(11, '\xff')); }), HasSubstr("too long"));
}

TEST_F(Archive, RefusesALaterFormatVersionAndOtherFiles) {
    Bytes header = archive::file_header();
    write_at<std::uint32_t>(header, 8, 2);
    write_at(header, 16, checksum_of(ByteView(header).first(16), 0));
    write_file(path, header);
    EXPECT_THAT(error_of([&] { ArchiveReader{path}; }), HasSubstr("format version 2"));
    write_file(path, bytes_of("hello"));
    EXPECT_THAT(error_of([&] { ArchiveReader{path}; }), HasSubstr("not a d4r archive"));
    EXPECT_THAT(error_of([&] { ArchiveReader{folder.path()}; }), HasSubstr("not a regular file"));
}

TEST_F(Archive, RefusesLaunchesThatAreInconsistent) {
    ArchiveWriter writer(path);
    Launch sound = start(writer);
    step(writer, sound);
    writer.write(Resource{ResourceId{2}, ResourceKind::device_memory, buffer_size, buffer.address + 95});
    writer.finish();
    const ArchiveReader reader(path);
    const auto refusal = [&](const std::function<void(Launch&)>& spoil) {
        Launch launch = sound;
        launch.objects = {
            {ObjectHandle{1}, buffer.id, 0, {ObjectKind::texture, ImageStorage::linear, {{}, buffer_size}}}};
        spoil(launch);
        return error_of([&] { reader.checked_resources(launch); });
    };
    const auto add_resource = [](Launch& launch, std::uint64_t id) {
        launch.resources.push_back(launch.resources[0]);
        launch.resources[1].resource = ResourceId{id};
    };
    EXPECT_EQ(refusal([](Launch&) {}), "no error");
    EXPECT_THAT(refusal([&](Launch& launch) { add_resource(launch, 1); }), HasSubstr("twice"));
    EXPECT_THAT(refusal([&](Launch& launch) { add_resource(launch, 2); }), HasSubstr("overlap"));
    EXPECT_THAT(refusal([&](Launch& launch) { add_resource(launch, 3); }), HasSubstr("not in the archive"));
    EXPECT_THAT(refusal([](Launch& launch) { launch.resources[0].after.size = 95; }), HasSubstr("95 after"));
    EXPECT_THAT(refusal([](Launch& launch) { launch.parameters = {{UINT32_MAX, 8}}; }), HasSubstr("argument block"));
    EXPECT_THAT(refusal([](Launch& launch) { launch.shape.block.y = 0; }), HasSubstr("empty"));
    EXPECT_THAT(refusal([](Launch& launch) { launch.objects[0].offset = 1; }), HasSubstr("past the end"));
    EXPECT_THAT(refusal([](Launch& launch) { launch.objects[0].resource = {}; }), HasSubstr("does not list"));
    EXPECT_THAT(refusal([](Launch& launch) { launch.objects[0].description.storage = {}; }), HasSubstr("an array"));
}

TEST_F(Archive, FindsOneLaunchWithoutReadingTheRestOfTheIndex) {
    ArchiveWriter writer(path);
    Launch launch = start(writer);
    while (launch.index < 3000) {
        launch.frame = launch.index / 10 + 1;
        launch.kernel = launch.index % 10 == 0 ? "first" : "other";
        step(writer, launch);
    }
    writer.finish();
    EXPECT_EQ(ArchiveReader(path).launches({.frames = {"3-5,300", ""}, .kernel = {"^f", ""}}).size(), 4);
    EXPECT_EQ(ArchiveReader(path).launches({.launches = {"1024-1025,2999-", ""}}).size(), 4);

    // The launches' pages are the last three before the directory.
    Bytes file = read_file(path);
    file[read_at<std::uint64_t>(file, file.size() - 16) - 2500 * 24] ^= std::byte{1};
    write_file(path, file);
    const ArchiveReader reader(path);
    EXPECT_EQ(reader.launch(reader.launches({.launches = {"3000", ""}}).at(0)).frame, 300);
    EXPECT_THAT(error_of([&] { reader.launches(); }), HasSubstr("part of the index"));
}

TEST_F(Archive, TakesRecordsFromManyThreadsAndAfterItWasFinished) {
    ArchiveWriter writer(path);
    const Launch first = start(writer);
    writer.finish();
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (std::uint64_t thread = 0; thread < 4; ++thread) {
        threads.emplace_back([&writer, launch = first, thread]() mutable {
            for (launch.index = thread * 50; launch.index < thread * 50 + 50;) {
                writer.store(noise(20'000, launch.index % 50));
                step(writer, launch);
            }
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
    EXPECT_FALSE(ArchiveReader(path).is_finished());
    writer.write_gap("a graph");
    writer.write_gap("a graph");
    writer.finish();
    const Verification verification = verify_archive(path);
    EXPECT_THAT(verification.damage, IsEmpty());
    EXPECT_EQ(verification.launches, 200);
    EXPECT_EQ(verification.chunks, 1 + 200 + 50);
    EXPECT_THAT(ArchiveReader(path).gaps(), ElementsAre("a graph"));
}

TEST_F(Archive, AWriterStopsWhenAnotherTakesItsFile) {
    ArchiveWriter first(path);
    Launch launch = start(first);
    step(first, launch);
    write_small_archive();
    EXPECT_THAT(error_of([&] { step(first, launch); }), testing::HasSubstr("something else is writing to it"));
    EXPECT_THAT(verify_archive(path).damage, IsEmpty());
}

TEST_F(Archive, AFailedWriteNamesItsCauseAndKeepsTheWholeLaunches) {
    ArchiveWriter writer(path);
    Launch launch = start(writer);
    step(writer, launch);
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tight{writer.bytes_written() + 30, usual.rlim_max};
    const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tight);
    const std::string error = error_of([&] { step(writer, launch); });
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, usual_handler);

    EXPECT_EQ(error, text("cannot write {}: File too large", path));
    EXPECT_EQ(error_of([&] { writer.finish(); }), error);
    const Verification verification = verify_archive(path);
    EXPECT_THAT(verification.damage, IsEmpty());
    EXPECT_EQ(verification.launches, 1);
}

}  // namespace
}  // namespace d4r

// Takes an archive's bytes to its file in order: on the caller's thread, or behind it on a thread of its own.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "formats/archive/output_file.h"

namespace d4r::archive {

// Any thread may call. After a failed write, every call throws Error with the path and the cause.
class OutputQueue {
public:
    // Creates or empties the file.
    explicit OutputQueue(const std::filesystem::path& path);
    // Drops what has not been written.
    ~OutputQueue();
    OutputQueue(const OutputQueue&) = delete;
    OutputQueue& operator=(const OutputQueue&) = delete;

    // A file system takes one file's bytes one write at a time, so threads that take turns at it leave it idle between
    // turns. Does nothing where no thread can be had.
    void start_thread();

    // Small parts wait for company, until a flush.
    void append(ByteView bytes);
    // The same without a copy. `bytes` is left empty, and may have another's capacity.
    void take(Bytes& bytes);
    // Keeps those who bring much from getting far ahead of the disk.
    void wait_for_room();
    // Returns once the file has at least this size, which must have been appended.
    void flush(std::uint64_t size);

    std::uint64_t bytes_written() const { return written_; }
    std::chrono::nanoseconds time_writing() const { return std::chrono::nanoseconds(nanoseconds_writing_); }

private:
    using Lock = std::unique_lock<std::mutex>;

    void queue(Bytes& bytes);
    void run();
    std::string write(ByteView first, ByteView second = {});
    void check_sound() const;

    const std::string path_;
    OutputFile file_;  // the thread's, once there is one
    std::atomic<std::uint64_t> written_ = 0;
    std::atomic<std::int64_t> nanoseconds_writing_ = 0;

    std::mutex mutex_;
    std::condition_variable has_work_;
    std::condition_variable has_room_;
    std::condition_variable has_written_;
    std::deque<Bytes> queued_;
    std::size_t queued_bytes_ = 0;
    Bytes gathered_;  // comes after all that is queued
    std::vector<Bytes> spares_;
    std::string failure_;
    bool is_stopping_ = false;
    std::thread thread_;
};

}  // namespace d4r::archive

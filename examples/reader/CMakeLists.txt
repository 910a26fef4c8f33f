# A project of its own, which uses an installed d4r:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DARCHIVE=run.d4r && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.18)
project(reader_example LANGUAGES C)

find_package(d4r 0.1 REQUIRED)

add_executable(list_writes list_writes.c)
target_link_libraries(list_writes PRIVATE d4r::reader)

set(ARCHIVE "" CACHE FILEPATH "A recording to replay as a test")
if(ARCHIVE)
    enable_testing()
    d4r_add_replay_test(NAME replay ARCHIVES "${ARCHIVE}" OPTIONS --backend cpu SHARDS 2)
endif()

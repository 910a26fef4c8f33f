d4r_add_library(d4r_formats
    FOLDERS . archive driver module
    USES d4r::cuda d4r::fmt d4r::lz4 d4r::xxhash d4r::zstd Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS D4R_VERSION="${PROJECT_VERSION}")
set_source_files_properties(text.cpp version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(xxh3_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2 SKIP_UNITY_BUILD_INCLUSION ON)

# What only the commands need, kept out of the libraries that load into other programs.
d4r_add_library(d4r_output FOLDERS output inspect USES d4r_files)
target_link_libraries(d4r_output PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(output/json.cpp PROPERTIES COMPILE_OPTIONS -Og SKIP_UNITY_BUILD_INCLUSION ON)

target_link_libraries(d4r_formats PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(module/code_object.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)

# Vulkan's descriptions of launches, images and samplers, in the recorded model's terms.
d4r_add_library(d4r_vulkan_formats FOLDERS vulkan USES d4r_formats d4r::vulkan)

# Other programs' files: pictures, arrays and d4r's dumps.
d4r_add_library(d4r_files FOLDERS files dumps USES d4r_formats)
target_link_libraries(d4r_files PRIVATE d4r::png d4r::tinyexr)
set_target_properties(d4r_files PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(files/tinyexr.cpp PROPERTIES
    COMPILE_OPTIONS "-O1;-w" SKIP_UNITY_BUILD_INCLUSION ON)
if(D4R_SANITIZERS)
    # It shifts negative numbers and reads unaligned ones, which is not this project's to mend.
    set_property(SOURCE files/tinyexr.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined)
endif()

add_subdirectory(reader)

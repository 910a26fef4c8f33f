include(GoogleTest)

# bin and lib are the product, and are installed whole.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")

d4r_add_library(d4r_test_support FOLDERS support USES d4r_formats GTest::gtest GTest::gmock)
target_compile_options(d4r_test_support PRIVATE -O0)

# Each subfolder declares its own test programs.
file(GLOB test_lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt */*/CMakeLists.txt)
foreach(test_list IN LISTS test_lists)
    cmake_path(GET test_list PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

# Tests find their data through this link, so a build tree can be copied to a GPU machine beside a checkout.
file(RELATIVE_PATH source_from_build "${CMAKE_CURRENT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}")
file(CREATE_LINK "${source_from_build}" "${CMAKE_CURRENT_BINARY_DIR}/source" SYMBOLIC)

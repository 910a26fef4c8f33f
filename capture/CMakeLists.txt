d4r_add_library(d4r_capture FOLDERS . recorder writing USES d4r_formats)

d4r_sources_in(interposer_sources interposer)
add_library(d4r_interposer MODULE ${interposer_sources})
target_link_libraries(d4r_interposer PRIVATE d4r_capture)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/interposer/exports.map")
# nodelete: the journal's thread and the exit handler must outlive a dlclose.
target_link_options(d4r_interposer PRIVATE
    "LINKER:--version-script=${exports}" LINKER:-Bsymbolic LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(d4r_interposer PROPERTIES OUTPUT_NAME d4r-capture LINK_DEPENDS "${exports}")
# The hooks are hundreds of small wrappers, none of them hot.
target_compile_options(d4r_interposer PRIVATE -O1)
# Each source would compile the same large headers, and the launch hook's short way gains from inlining across them.
set_target_properties(d4r_capture d4r_interposer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

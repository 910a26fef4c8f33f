d4r_add_library(d4r_gpu FOLDERS . USES d4r_formats)
target_compile_options(d4r_gpu PRIVATE -O1)

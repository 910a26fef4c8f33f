d4r_add_library(d4r_cpu FOLDERS . USES d4r_formats)

d4r_add_library(d4r_compare FOLDERS . USES d4r_output)

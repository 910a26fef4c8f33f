d4r_add_library(d4r_ptx FOLDERS . analysis parsing splice USES d4r_formats)

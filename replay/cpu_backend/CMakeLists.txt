d4r_add_library(d4r_cpu_backend FOLDERS . USES d4r_cpu d4r_gpu)

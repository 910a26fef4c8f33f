d4r_add_library(d4r_cuda_backend FOLDERS . USES d4r_formats d4r_gpu d4r_ptx)
# The work is done on the device; these files are small, and their headers are not.
target_compile_options(d4r_cuda_backend PRIVATE -O1)
set_target_properties(d4r_cuda_backend PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

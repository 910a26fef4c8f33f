d4r_add_tests(ptx_tests FOLDERS . USES d4r_ptx)

# The test of the instruction table runs ptxas through this link, and is skipped without it.
if(D4R_PTXAS)
    file(CREATE_LINK "${D4R_PTXAS}" "${CMAKE_CURRENT_BINARY_DIR}/ptxas" SYMBOLIC)
endif()

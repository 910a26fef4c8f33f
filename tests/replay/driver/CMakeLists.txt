d4r_add_software_driver(d4r_zluda_profile
    PROFILE zluda/profile.cpp EXPORTS zluda/exports.map FOLDER "${PROJECT_BINARY_DIR}/tests/lib/zluda")

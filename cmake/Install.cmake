# The commands find lib/d4r from where they lie, so an installed tree can be moved.

foreach(command d4r-archive d4r-capture d4r-compare d4r-ptx d4r-replay d4r-view)
    if(TARGET ${command})
        install(TARGETS ${command} RUNTIME DESTINATION bin)
    endif()
endforeach()
install(DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" DESTINATION lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/replay/probe/include/d4r" DESTINATION include)

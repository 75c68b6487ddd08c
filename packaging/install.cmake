# Installs what `make install` does, from the same templates.

include(GNUInstallDirs)

set(VERSION ${PROJECT_VERSION})
set(PORT ${WEFT_PORT})
list(TRANSFORM defines PREPEND -D OUTPUT_VARIABLE CFLAGS)
list(APPEND CFLAGS ${weft_compile_flags} ${weft_program_flags})
list(JOIN CFLAGS " " CFLAGS)
list(JOIN weft_link_flags " " LIBS)

# Relative to the files themselves, since `cmake --install --prefix` may choose another place.
file(RELATIVE_PATH LIBDIR ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH INCLUDEDIR ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "[^/]+" ".." LIBDIR_TO_PREFIX ${LIBDIR})
set(PREFIX "\${pcfiledir}/../${LIBDIR_TO_PREFIX}")

foreach(name IN ITEMS weft.pc weft-config.cmake weft-config-version.cmake)
    configure_file(packaging/${name}.in package/${name} @ONLY)
endforeach()

set(package ${PROJECT_BINARY_DIR}/package)
list(TRANSFORM include_dirs APPEND /)
install(TARGETS weft ARCHIVE DESTINATION ${LIBDIR})
if(TARGET weft-hooks)
    configure_file(packaging/weft-hooks.pc.in package/weft-hooks.pc @ONLY)
    install(TARGETS weft-hooks ARCHIVE DESTINATION ${LIBDIR})
    install(FILES ${package}/weft-hooks.pc DESTINATION ${LIBDIR}/pkgconfig)
endif()
install(DIRECTORY ${include_dirs} DESTINATION ${INCLUDEDIR})
install(FILES ${package}/weft.pc DESTINATION ${LIBDIR}/pkgconfig)
install(FILES ${package}/weft-config.cmake ${package}/weft-config-version.cmake
    DESTINATION ${LIBDIR}/cmake/weft)
install(PROGRAMS tools/weft-gdb.py tools/trace_svg.py DESTINATION share/weft)

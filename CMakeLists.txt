# The library as the target weft::weft; docs/building.md explains the options.
cmake_minimum_required(VERSION 3.16...3.25)

file(STRINGS kernel/include/weft/version.h version REGEX "VERSION_(MAJOR|MINOR|PATCH) [0-9]+$")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(weft VERSION ${version} LANGUAGES C
    DESCRIPTION "A fiber kernel for Cortex-M, Linux and a simulator, cooperative with optional preemption")

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(default_port linux)
else()
    set(default_port cortex-m)
endif()
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)

set(WEFT_PORT ${default_port} CACHE STRING "linux, sim or cortex-m")
set(WEFT_SWITCH pendsv CACHE STRING "The Cortex-M switch: pendsv or call")
set(WEFT_DEFINES "" CACHE STRING "Further options, such as WEFT_GUARD_SIZE=256;WEFT_MPU_REGION=3")
option(WEFT_INSTALL "Add Weft to the install target" ${top_level})
set_property(CACHE WEFT_PORT PROPERTY STRINGS linux sim cortex-m)
set_property(CACHE WEFT_SWITCH PROPERTY STRINGS pendsv call)

if(NOT WEFT_PORT MATCHES "^(linux|sim|cortex-m)$")
    message(FATAL_ERROR "WEFT_PORT is linux, sim or cortex-m, not '${WEFT_PORT}'")
endif()
if(NOT WEFT_SWITCH MATCHES "^(pendsv|call)$")
    message(FATAL_ERROR "WEFT_SWITCH is pendsv or call, not '${WEFT_SWITCH}'")
endif()
if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

include(mk/library.cmake)

add_library(weft STATIC)
add_library(weft::weft ALIAS weft)
set(include_dirs "")
foreach(dir IN LISTS weft_dirs)
    set(dir ${PROJECT_SOURCE_DIR}/${dir})
    file(GLOB_RECURSE c_files CONFIGURE_DEPENDS ${dir}/*.c)
    file(GLOB_RECURSE assembly_files CONFIGURE_DEPENDS ${dir}/*.S)
    # Through the C compiler, so that they get the C flags, the core's among them. Since CMake 3.19
    # that adds "-x c", which the last -x overrides.
    set_source_files_properties(${assembly_files} PROPERTIES
        LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp")
    target_sources(weft PRIVATE ${c_files} ${assembly_files})
    if(IS_DIRECTORY ${dir}/include)
        list(APPEND include_dirs ${dir}/include)
    endif()
endforeach()
list(TRANSFORM weft_include_flags PREPEND ${PROJECT_SOURCE_DIR}/)
list(APPEND include_dirs ${weft_include_flags})
target_include_directories(weft PUBLIC ${include_dirs})
set_target_properties(weft PROPERTIES C_STANDARD 11)

# The headers have inline code and layouts that depend on these, so the program must share them.
set(defines ${WEFT_DEFINES} ${weft_options})
if(WEFT_PORT STREQUAL "cortex-m")
    string(COMPARE EQUAL ${WEFT_SWITCH} call by_call)
    list(APPEND defines WEFT_SWITCH_BY_CALL=${by_call})
    if(PICO_PLATFORM MATCHES "^rp2") # the Pico SDK: two cores
        list(APPEND defines WEFT_CORE_ID=0xD0000000)
    endif()
endif()
target_compile_definitions(weft PUBLIC ${defines})

target_compile_options(weft PRIVATE ${weft_library_flags} ${weft_pic_flags}
    PUBLIC "$<$<COMPILE_LANGUAGE:C,CXX>:${weft_compile_flags}>"
    INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${weft_program_flags}>")
target_link_libraries(weft PUBLIC ${weft_link_flags})

if(WEFT_PORT STREQUAL "linux")
    file(GLOB hook_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/compat/hooks/*.c)
    add_library(weft-hooks STATIC ${hook_files})
    add_library(weft::hooks ALIAS weft-hooks)
    set_target_properties(weft-hooks PROPERTIES C_STANDARD 11)
    target_compile_options(weft-hooks PRIVATE -DWEFT_HOOKS_LIBRARY ${weft_library_flags} ${weft_pic_flags})
    target_link_libraries(weft-hooks PUBLIC weft -Wl,--undefined=weft_hooks dl)
endif()

if(WEFT_INSTALL)
    include(packaging/install.cmake)
endif()

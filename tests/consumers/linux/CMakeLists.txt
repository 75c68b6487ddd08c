cmake_minimum_required(VERSION 3.16)
project(consumer C)

if(WEFT_SOURCE)
    add_subdirectory(${WEFT_SOURCE} weft)
else()
    find_package(weft ${WANTED} REQUIRED)
endif()

add_library(relay SHARED relay.c)
target_link_libraries(relay PRIVATE weft::weft)
add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE relay)

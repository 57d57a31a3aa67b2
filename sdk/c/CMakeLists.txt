# In a game's own CMakeLists.txt:
#
#     add_subdirectory(playsmith)
#     target_link_libraries(game PRIVATE playsmith::playsmith)    # or playsmith::system
#
# It compiles the sources with the game's compiler. Built on its own, it also makes the example.
cmake_minimum_required(VERSION 3.16)
project(playsmith LANGUAGES C)

set(on_its_own OFF)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(on_its_own ON)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release)
    endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(playsmith STATIC ${sources})
add_library(playsmith::playsmith ALIAS playsmith)
target_include_directories(playsmith PUBLIC include)
target_compile_features(playsmith PRIVATE c_std_99)
set_target_properties(playsmith PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(MSVC)
    target_compile_options(playsmith PRIVATE /fp:precise)
else()
    # Optimised even in a debug game, or it would hardly learn within its budget. Fast maths would
    # remove the checks for NaN.
    target_compile_options(playsmith PRIVATE -O2 -fno-fast-math -fno-math-errno)
endif()
if(EMSCRIPTEN)
    target_compile_options(playsmith PRIVATE -msimd128)
endif()

# The optional clock and files. It is built only for a game that links it.
add_library(playsmith_system STATIC EXCLUDE_FROM_ALL system/playsmith_system.c)
add_library(playsmith::system ALIAS playsmith_system)
target_link_libraries(playsmith_system PUBLIC playsmith)
target_compile_features(playsmith_system PRIVATE c_std_99)
set_target_properties(playsmith_system PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(on_its_own)
    add_executable(keepers example/keepers.c)
    target_link_libraries(keepers PRIVATE playsmith::system)
endif()

cmake_minimum_required(VERSION 3.21)
project(stochad LANGUAGES CXX)

option(STOCHAD_CHECKED "Build with bounds checks and the address and undefined sanitizers" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

set(core "${CMAKE_CURRENT_SOURCE_DIR}/src/_core")
file(GLOB modules CONFIGURE_DEPENDS "${core}/*.pyx")
file(GLOB declarations CONFIGURE_DEPENDS "${core}/*.pxd")

# Cython finds `stochad._core.x` by path, so the sources are staged under that name.
set(staged "${CMAKE_CURRENT_BINARY_DIR}/stochad/_core")
file(CONFIGURE OUTPUT "${staged}/../__init__.pxd" CONTENT "")
file(CONFIGURE OUTPUT "${staged}/__init__.pxd" CONTENT "")
foreach(source IN LISTS modules declarations)
  configure_file("${source}" "${staged}" COPYONLY)
endforeach()

if(STOCHAD_CHECKED)
  set(checks "boundscheck=True,initializedcheck=True")
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
else()
  set(checks "boundscheck=False,initializedcheck=False")
endif()

# A fused multiply-add could put a point on different sides of a plane in two engines.
if(MSVC)
  add_compile_options(/fp:precise)
else()
  add_compile_options(-ffp-contract=off -fno-math-errno)
endif()

function(add_core_module name)
  python_add_library(core_${name} MODULE WITH_SOABI "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  set_target_properties(core_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(core_${name} PRIVATE "${core}")
  target_link_libraries(core_${name} PRIVATE Threads::Threads)
  install(TARGETS core_${name} DESTINATION stochad/_core)
endfunction()

# One copy of Cython's memoryview support serves every module.
add_custom_command(
  OUTPUT _cyutility.cpp
  COMMAND Python::Interpreter -m cython -3 --cplus --generate-shared=_cyutility.cpp
  VERBATIM)
add_core_module(_cyutility)

foreach(source IN LISTS modules)
  get_filename_component(name "${source}" NAME_WE)
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND Python::Interpreter -m cython -3 --cplus --depfile -I .
            --shared=stochad._core._cyutility
            -X "${checks},wraparound=False,cdivision=True,auto_pickle=False,autotestdict=False"
            stochad/_core/${name}.pyx -o ${name}.cpp
    DEPENDS "${staged}/${name}.pyx"
    DEPFILE ${name}.cpp.dep
    VERBATIM)
  add_core_module(${name})
endforeach()

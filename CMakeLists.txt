cmake_minimum_required(VERSION 3.21)
project(stochad LANGUAGES CXX)

option(STOCHAD_CHECKED "Build with bounds checks and the address and undefined sanitizers" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

set(core "${CMAKE_CURRENT_SOURCE_DIR}/src/_core")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${core}" "${core}/*.pyx")
file(GLOB_RECURSE declarations CONFIGURE_DEPENDS RELATIVE "${core}" "${core}/*.pxd")

# Cython finds `stochad._core.x` by path, so the sources are staged under that name. A file that
# has not changed keeps its time, so a rebuild compiles only what depends on an edit.
set(staged "${CMAKE_CURRENT_BINARY_DIR}/stochad/_core")
file(CONFIGURE OUTPUT "${staged}/../__init__.pxd" CONTENT "")
# A declaration that has been deleted would still bind its module.
file(GLOB_RECURSE stale RELATIVE "${staged}" "${staged}/*.pxd")
list(FILTER stale EXCLUDE REGEX "__init__")
list(REMOVE_ITEM stale ${declarations})
foreach(source IN LISTS stale)
  file(REMOVE "${staged}/${source}")
endforeach()
foreach(source IN LISTS modules declarations)
  cmake_path(GET source PARENT_PATH folder)
  file(CONFIGURE OUTPUT "${staged}/${folder}/__init__.pxd" CONTENT "")
  configure_file("${core}/${source}" "${staged}/${source}" COPYONLY)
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

# These inline shortcuts for Python objects take a quarter of the build, and no hot loop uses them.
add_compile_definitions(CYTHON_USE_PYLONG_INTERNALS=0 CYTHON_UNPACK_METHODS=0)

# `module` is a path under src/_core, without its suffix. A second argument is a target to wait for.
function(add_core_module module)
  cmake_path(GET module PARENT_PATH folder)
  cmake_path(GET module FILENAME name)
  string(MAKE_C_IDENTIFIER "core/${module}" target)
  python_add_library(${target} MODULE WITH_SOABI "${staged}/${module}.cpp")
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/modules/${folder}")
  target_include_directories(${target} PRIVATE "${core}")
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(ARGN)
    add_dependencies(${target} ${ARGN})
  endif()
  install(TARGETS ${target} DESTINATION "stochad/_core/${folder}")
endfunction()

# One copy of Cython's memoryview support serves every module.
add_custom_command(
  OUTPUT "${staged}/_cyutility.cpp"
  COMMAND Python::Interpreter -m cython -3 --cplus --generate-shared=${staged}/_cyutility.cpp
  VERBATIM)
add_core_module(_cyutility)

# Plain built-in methods compile a quarter faster than Cython's own, and still show signatures.
set(directives
  "${checks},wraparound=False,cdivision=True,auto_pickle=False,autotestdict=False"
  "binding=False,embedsignature=True,embedsignature.format=clinic")
list(JOIN directives "," directives)

list(TRANSFORM modules PREPEND "stochad/_core/" OUTPUT_VARIABLE sources)
list(TRANSFORM modules REPLACE "^(.*)\\.pyx$" "${staged}/\\1.cpp" OUTPUT_VARIABLE translations)
add_custom_target(translate
  COMMAND Python::Interpreter "${core}/translate.py" "${directives}" ${sources}
  BYPRODUCTS ${translations}
  VERBATIM)

foreach(source IN LISTS modules)
  cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE module)
  add_core_module(${module} translate)
endforeach()

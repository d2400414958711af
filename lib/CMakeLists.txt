# Finds a library as the target system::NAME. STATIC takes the archive where the system has one.
function(system_library name)
  cmake_parse_arguments(ARG "STATIC" "" "" ${ARGN})
  if(ARG_STATIC)
    set(archive lib${name}.a)
  endif()
  find_library(${name}_LIBRARY NAMES ${archive} ${name} REQUIRED)
  add_library(system::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(system::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY})
endfunction()

foreach(name snappy zstd lz4 z brotlidec brotlicommon bz2 lzma xxhash pugixml)
  system_library(${name} STATIC)
endforeach()
foreach(name fmt simdjson hwy isal roaring sqlite3 archive curl mariadb odbc odbcinst date-tz yaml-cpp sybdb
             icuuc crypto)
  system_library(${name})
endforeach()
find_package(PostgreSQL REQUIRED)

# One target a folder. Each uses only those above it.
function(inlet_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(inlet_${folder} STATIC ${sources})
  target_include_directories(inlet_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(inlet_${folder} PUBLIC ${ARGN})
  compile_by_folder(inlet_${folder})
  if(folder STREQUAL base)
    target_precompile_headers(inlet_base PRIVATE ${common_headers})
  else()
    target_precompile_headers(inlet_${folder} REUSE_FROM inlet_base)
  endif()
endfunction()

inlet_library(base system::fmt system::simdjson system::xxhash system::sqlite3 system::curl system::date-tz
              system::yaml-cpp Threads::Threads)
set_source_files_properties(base/time_zone.cpp PROPERTIES COMPILE_DEFINITIONS "USE_OS_TZDB=1;ONLY_C_LOCALE=1")
inlet_library(columns inlet_base)
inlet_library(cloud inlet_base system::crypto system::pugixml)
inlet_library(storage inlet_cloud)
inlet_library(queues inlet_storage)
inlet_library(formats inlet_columns inlet_storage system::snappy system::zstd system::lz4 system::z
              system::isal system::brotlidec system::brotlicommon system::hwy system::bz2 system::archive
              system::lzma)
inlet_library(delta inlet_formats system::roaring)
inlet_library(task inlet_columns inlet_storage)
inlet_library(state inlet_storage)
inlet_library(connections inlet_state inlet_task)
inlet_library(connectors inlet_connections inlet_delta PostgreSQL::PostgreSQL system::mariadb system::odbc
              system::odbcinst system::sybdb)
inlet_library(definitions inlet_connectors inlet_queues system::icuuc)
inlet_library(engine inlet_definitions)
inlet_library(operations inlet_engine)

# It includes itself once for each instruction set.
set_source_files_properties(formats/csv/vectors.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

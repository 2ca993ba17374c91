# Defines xnn::xnn (shared) and xnn::static.
if(TARGET xnn::xnn)
  return()
endif()

block()
  cmake_minimum_required(VERSION 4.4)

  # The real path: on a merged /usr, CMake may have come by way of the link /lib.
  file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." prefix)

  add_library(xnn::xnn SHARED IMPORTED)
  set_target_properties(xnn::xnn PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libxnn.so.@VERSION@"
    IMPORTED_SONAME libxnn.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES pthreadpool)

  add_library(xnn::static STATIC IMPORTED)
  set_target_properties(xnn::static PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libxnn.a"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthreadpool;cpuinfo;m;pthread")
endblock()

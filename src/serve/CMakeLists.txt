# libevent's HTTP server, linked statically so that an installed warpjudge does not need it.
find_path(libevent_INCLUDE_DIR event2/http.h)
find_library(libevent_core_LIBRARY libevent_core.a)
find_library(libevent_extra_LIBRARY libevent_extra.a)
if(NOT libevent_INCLUDE_DIR OR NOT libevent_core_LIBRARY OR NOT libevent_extra_LIBRARY)
  message(FATAL_ERROR "The static archives of libevent 2.1 are missing: install libevent-dev.")
endif()

warpjudge_layer(serve
  SOURCES access.cpp gpu_rota.cpp group_seeds.cpp http_server.cpp job_book.cpp job_queue.cpp
          line_reader.cpp mcp_server.cpp mcp_tools.cpp metrics.cpp serve.cpp service.cpp task.cpp
  LINKS warpjudge_agent ${libevent_extra_LIBRARY} ${libevent_core_LIBRARY})
target_include_directories(warpjudge_serve SYSTEM PRIVATE ${libevent_INCLUDE_DIR})

# Only libcurl's header is needed here. The library is opened when a model is first asked, so that
# other commands neither need it nor wait for the thirty libraries that it brings.
find_path(curl_INCLUDE_DIR curl/curl.h)
if(NOT curl_INCLUDE_DIR)
  message(FATAL_ERROR "libcurl 7.66 or later is missing: install libcurl4-openssl-dev.")
endif()

warpjudge_layer(models
  SOURCES access.cpp anthropic.cpp chat.cpp dialect.cpp event_stream.cpp failure.cpp http.cpp
          libcurl.cpp model.cpp redaction.cpp reply_reader.cpp responses.cpp
  LINKS warpjudge_records)
target_include_directories(warpjudge_models SYSTEM PRIVATE ${curl_INCLUDE_DIR})

#pragma once

#include <curl/curl.h>

#include "base/shared_library.hpp"

namespace warpjudge {

/// The functions of libcurl that we use.
struct Libcurl {
    SharedLibrary library;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define WARPJUDGE_CURL(name) decltype(&curl_##name) name = WARPJUDGE_FUNCTION(library, curl_##name)
    WARPJUDGE_CURL(easy_cleanup);
    WARPJUDGE_CURL(easy_getinfo);
    WARPJUDGE_CURL(easy_init);
    WARPJUDGE_CURL(easy_setopt);
    WARPJUDGE_CURL(easy_strerror);
    WARPJUDGE_CURL(free);
    WARPJUDGE_CURL(getdate);
    WARPJUDGE_CURL(global_init);
    WARPJUDGE_CURL(multi_add_handle);
    WARPJUDGE_CURL(multi_cleanup);
    WARPJUDGE_CURL(multi_info_read);
    WARPJUDGE_CURL(multi_init);
    WARPJUDGE_CURL(multi_perform);
    WARPJUDGE_CURL(multi_poll);
    WARPJUDGE_CURL(multi_remove_handle);
    WARPJUDGE_CURL(slist_append);
    WARPJUDGE_CURL(slist_free_all);
    WARPJUDGE_CURL(url);
    WARPJUDGE_CURL(url_cleanup);
    WARPJUDGE_CURL(url_get);
    WARPJUDGE_CURL(url_set);
#undef WARPJUDGE_CURL
};

/// Loads it on the first call. Throws std::invalid_argument if this machine lacks it.
const Libcurl& libcurl();

}  // namespace warpjudge

#include "models/libcurl.hpp"

namespace warpjudge {
namespace {

[[noreturn]] void refuse_without_libcurl(const std::string& cause) {
    throw std::invalid_argument("asking a model needs libcurl 7.66 or later, but " + cause +
                                ": install libcurl4");
}

Libcurl load_libcurl() {
    auto library = SharedLibrary::open("libcurl.so.4");
    if (!library) library = SharedLibrary::open("libcurl-gnutls.so.4");  // Debian's git brings it
    if (!library) refuse_without_libcurl("libcurl.so.4 cannot be loaded");
    try {
        const Libcurl curl{*library};
        if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) refuse_without_libcurl("it fails");
        return curl;
    } catch (const MissingSymbol& error) {
        refuse_without_libcurl(error.what());
    }
}

}  // namespace

const Libcurl& libcurl() {
    static const Libcurl curl = load_libcurl();
    return curl;
}

}  // namespace warpjudge

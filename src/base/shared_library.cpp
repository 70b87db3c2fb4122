#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <vector>

namespace warpjudge {

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name) {
    void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle == nullptr) return std::nullopt;
    return SharedLibrary(handle);
}

std::optional<SharedLibrary> SharedLibrary::find_loaded(std::string_view file_name_prefix) {
    std::vector<std::string> paths;
    dl_iterate_phdr(
        [](dl_phdr_info* info, size_t, void* list) {
            static_cast<std::vector<std::string>*>(list)->emplace_back(info->dlpi_name);
            return 0;
        },
        &paths);
    for (const std::string& path : paths) {
        if (path.substr(path.rfind('/') + 1).starts_with(file_name_prefix)) return open(path);
    }
    return std::nullopt;
}

void* SharedLibrary::symbol(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw MissingSymbol(std::string("a library lacks ") + name);
    return address;
}

}  // namespace warpjudge

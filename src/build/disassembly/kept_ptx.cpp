#include "build/disassembly/kept_ptx.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_ptx_bytes = size_t{16} << 20;

}  // namespace

std::string ptx_left_in(const fs::path& folder) {
    std::string modules;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
        if (entry.path().extension() == ".ptx")
            modules += read_left_file(entry, most_ptx_bytes - modules.size()).value_or("");
    }
    return modules;
}

std::string ptx_kept_beside(const fs::path& library) {
    return read_left_file(library.parent_path() / kept_ptx_name, most_ptx_bytes).value_or("");
}

}  // namespace warpjudge

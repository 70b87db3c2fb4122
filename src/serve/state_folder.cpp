#include "serve/state_folder.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

fs::path users_state_folder() {
    if (const auto folder = environment_variable("XDG_STATE_HOME")) return *folder;
    if (const auto home = environment_variable("HOME")) return fs::path(*home) / ".local/state";
    refuse("HOME is not set, so there is no place to keep jobs.", "Name a folder with --state.");
}

}  // namespace

std::optional<fs::path> state_folder(const std::optional<std::string>& asked,
                                     const std::string& host, uint16_t port) {
    if (asked) return *asked;
    if (port == 0) return std::nullopt;
    utsname machine{};
    uname(&machine);  // A cluster's machines share their home folders.
    return users_state_folder() / "warpjudge" /
           fmt::format("serve-{}-{}-{}", machine.nodename, host, port);
}

}  // namespace warpjudge

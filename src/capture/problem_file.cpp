#include "capture/problem_file.hpp"

#include "base/sha256.hpp"

namespace warpjudge {
namespace {

constexpr std::string_view checksum_label =
    "\n\n# Once you edit this file, `warpjudge capture` leaves it alone. Checksum: ";
constexpr size_t checksum_digits = 16;

}  // namespace

std::string with_checksum(const std::string& text) {
    return text + std::string(checksum_label) + sha256_hex(text).substr(0, checksum_digits) + "\n";
}

bool may_be_replaced(const fs::path& path) {
    const fs::file_status status = fs::symlink_status(path);
    if (!fs::is_regular_file(status)) return !fs::exists(status);
    const std::string text = read_file(path);
    return text == with_checksum(text.substr(0, text.rfind(checksum_label)));
}

}  // namespace warpjudge

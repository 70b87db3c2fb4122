#include "agent/kernel_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/kernels.hpp"
#include "problem/markdown.hpp"

namespace warpjudge {

OwnKernels::OwnKernels(const Episode& episode) {
    for (SeenKernel& kernel : kernels_in(episode)) codes.push_back(std::move(kernel.code));
}

OwnKernels::OwnKernels(const SearchRecord& search) {
    for (const SearchNode& node : search.attempts) {
        if (node.kernel) codes.push_back(node.kernel->code);
    }
}

bool KernelFile::is_foreign(const OwnKernels& own) const {
    if (!fs::exists(fs::symlink_status(path_))) return false;
    if (!fs::is_regular_file(path_)) return true;
    const std::string text = read_file(path_);
    return std::ranges::none_of(own.codes, [&](const std::string& code) {
        return code == text || without_markdown(code) == text;
    });
}

void KernelFile::require_no_foreign(const OwnKernels& own) const {
    if (!is_foreign(own)) return;
    refuse(path_.string() + " is there already, and would be replaced.",
           "Move it, or name another folder.");
}

void KernelFile::set_aside() const {
    for (size_t number = 1; fs::exists(fs::symlink_status(path_)); ++number) {
        fs::path name = path_;
        name.replace_extension(fmt::format("yours-{}.py", number));
        if (!fs::exists(fs::symlink_status(name))) fs::rename(path_, name);
    }
}

void KernelFile::hold(const std::optional<std::string>& code, const OwnKernels& own) {
    if (code && code == held_code_) return;
    const bool is_users = is_foreign(own);
    if (code) {
        if (is_users) set_aside();
        publish_file(path_, without_markdown(*code));
    } else if (!is_users) {
        fs::remove(path_);
    }
    held_code_ = code;
}

}  // namespace warpjudge

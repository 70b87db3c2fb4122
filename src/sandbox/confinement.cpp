#include "sandbox/confinement.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/fd.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/namespaces.hpp"
#include "sandbox/syscall_filter.hpp"

namespace warpjudge {
namespace {

/// Both root's, and those that a new user namespace grants. No later exec brings them back.
void drop_privileges() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_capset, &header, none.data()) != 0) {
        throw_errno("drop privileges");
    }
}

}  // namespace

void isolate(const Confinement& confinement) {
    const rlimit no_core_dump{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_dump);
    furnish_namespaces(confinement);
    drop_privileges();
}

void seal(const Confinement& confinement, const std::vector<std::string>& readable) {
    if (confinement.layers.landlock_abi > 0) restrict_files(confinement, readable);
    if (confinement.layers.seccomp) filter_system_calls(confinement.layers);
}

}  // namespace warpjudge

#include "base/cores.hpp"

#include <sched.h>

#include <filesystem>
#include <fstream>

namespace warpjudge {

const Cores& usable_cores() {
    static const Cores cores = current_cores();
    return cores;
}

Cores current_cores() {
    cpu_set_t allowed;
    Cores cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    return cores;
}

void move_to(const Cores& cores) {
    // Asking for the usable ones here fixes them before any thread has moved.
    if (cores.empty() || usable_cores().empty()) return;
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (const int core : cores) CPU_SET(core, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

void visit_first_core() {
    const Cores cores = current_cores();
    if (cores.size() > 1) const CorePin visit({cores.front()});
}

double wait_for_cores_s() {
    uint64_t total_ns = 0;
    std::error_code hidden;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", hidden)) {
        uint64_t ran_ns = 0;
        uint64_t waited_ns = 0;
        std::ifstream(thread.path() / "schedstat") >> ran_ns >> waited_ns;
        total_ns += waited_ns;
    }
    return static_cast<double>(total_ns) / 1e9;
}

}  // namespace warpjudge

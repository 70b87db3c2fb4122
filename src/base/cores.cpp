#include "base/cores.hpp"

#include <sched.h>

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

}  // namespace warpjudge

#include "sandbox/python.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "sandbox/process.hpp"
#include "sandbox/settings.hpp"

namespace warpjudge {
namespace {

// The empty entry that -c adds would let files in the working folder shadow real modules.
constexpr const char* script_program =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from warpjudge._script import main; main()";

}  // namespace

fs::path find_python() {
    // The `warpjudge` command sets this to the interpreter that it is installed for.
    const std::string name = environment_variable("WARPJUDGE_PYTHON").value_or("python3");
    const auto path = find_program(name);
    if (!path) throw std::runtime_error("cannot find Python: there is no " + name);
    return fs::absolute(*path);
}

Json call_script(const std::string& function, const Json& arguments, double patience_s) {
    // A file takes megabytes either way without blocking, and stray prints do not reach it.
    const Fd channel(memfd_create("warpjudge-script", MFD_CLOEXEC));
    if (!channel) throw_errno("make a file in memory");
    const fs::path path = fmt::format("/proc/self/fd/{}", channel.get());
    write_file(path, dump(arguments));

    Process python = spawn({find_python(), "-W", "ignore", "-c", script_program, function},
                           harmless_variables(), channel);
    python.await_exit(patience_s);
    const auto& status = python.exit_status();
    if (!status) throw ScriptFailed(fmt::format("Python took over {} s", patience_s));
    if (!python.succeeded()) {
        const std::string said = trim(python.output_tail());
        throw ScriptFailed(said.empty() ? "Python " + status->describe() : said);
    }
    return Json::parse(read_file(path));
}

}  // namespace warpjudge

#include "cli/commands.hpp"

namespace warpjudge {

void add_rejudge_command(CLI::App& /*app*/, int& /*exit_code*/) {}

}  // namespace warpjudge

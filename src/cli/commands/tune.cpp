#include "cli/commands/commands.hpp"

namespace warpjudge {

void add_tune_command(CLI::App&, int&) {}

}  // namespace warpjudge

#include "cli/commands/commands.hpp"

namespace warpjudge {

void add_export_command(CLI::App&, int&) {}

}  // namespace warpjudge

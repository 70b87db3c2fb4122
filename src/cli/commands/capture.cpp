#include "cli/commands/commands.hpp"

namespace warpjudge {

void add_capture_command(CLI::App&, int&) {}

}  // namespace warpjudge

#pragma once

#include <string>
#include <string_view>

namespace warpjudge {

/// The first few errors in a ninja log, each with its quoted source line, without command lines
/// or the name of the build folder.
std::string extract_errors(std::string_view log, const std::string& build_folder);

/// The readable name of the symbol in a loader's "undefined symbol: ..." message.
std::string undefined_symbol_in(std::string_view message);

}  // namespace warpjudge

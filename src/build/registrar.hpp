#pragma once

// Joins the two halves of a CUDA file, as the code that nvcc adds to a whole file would.

#include "build/parts.hpp"
#include "build/symbols.hpp"
#include "build/toolchain.hpp"

namespace warpjudge {

/// Those that an object file or a cubin in the workshop defines. Throws NeedsStockBuild.
std::vector<Symbol> symbols_in(const std::string& file, Workshop& workshop);

/// Serves the parts of one library.
class Registrar {
  public:
    Registrar(const StockPlan& plan, const Compiler& cxx, Workshop& workshop)
        : plan_(plan), cxx_(cxx), workshop_(workshop) {}

    /// Returns the object file that registers the part's device code. Throws NeedsStockBuild.
    std::string compile(const Part& part);

  private:
    const StockPlan& plan_;
    const Compiler& cxx_;
    Workshop& workshop_;
    std::set<std::string> registered_;  ///< the host's symbols for kernels and device variables
};

}  // namespace warpjudge

#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace warpjudge {

struct MissingSymbol : std::runtime_error {
    using runtime_error::runtime_error;
};

/// A library opened at run time, so that one build starts on machines that lack it. It is never
/// closed: CUDA's libraries do not survive that.
class SharedLibrary {
  public:
    static std::optional<SharedLibrary> open(const std::string& name);

    /// The copy that this process has loaded already, by the start of its file name.
    static std::optional<SharedLibrary> find_loaded(std::string_view file_name_prefix);

    template <class Function>
    Function* function(const char* name) const {
        return reinterpret_cast<Function*>(symbol(name));
    }

  private:
    explicit SharedLibrary(void* handle) : handle_(handle) {}
    void* symbol(const char* name) const;

    void* handle_;
};

}  // namespace warpjudge

#define WARPJUDGE_QUOTED(name) #name

/// The function that a header declares as `name`, after the header's own renaming (to `name_v2`).
#define WARPJUDGE_FUNCTION(library, name) (library).function<decltype(name)>(WARPJUDGE_QUOTED(name))

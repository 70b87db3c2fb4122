#pragma once

#include <map>
#include <stdexcept>

#include "build/split/declarations.hpp"

namespace warpjudge {

/// The fast path cannot promise the stock build's meaning. The message says why.
struct NeedsStockBuild : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Item : Declaration {
    enum class Kind : uint8_t {
        kernel,
        device_code,      ///< a `__device__` function, or shared memory
        device_variable,  ///< which host code may name, to copy to or from it
        host_function,
        shared,  ///< types, constants, prototypes, `constexpr` and `__host__ __device__` functions
    };

    Kind kind = Kind::shared;
};

/// Some of a source's items, and every word that they mention, also through macros.
struct Selection {
    std::set<const Item*> items;
    Words words;
};

/// A CUDA source, read far enough to say what its device code and its host code each need.
class CudaSource {
  public:
    /// Throws NeedsStockBuild.
    explicit CudaSource(std::string text);
    CudaSource(const CudaSource&) = delete;

    /// All device code, and what it or the `more` words refer to.
    Selection device_selection(const Words& more) const;

    /// All host code, the kernels' signatures, what they or the `more` words refer to, and whatever
    /// device code does not use: each item is then seen by at least one compiler.
    Selection host_selection(const Words& more) const;

    /// The words of the tokens, and of the macros that those name.
    Words expand(Tokens tokens) const;

    /// Whether the preprocessor decides how many there are, or their names.
    bool hides_parameters(Tokens parameters) const;

    bool has_kernel_templates() const;

    /// False if macros or conditionals may hide where a declaration starts or ends, so that an
    /// error in a half may be the split's doing.
    bool is_plain() const { return plain_; }

    const std::string text;
    const Lexed lexed;
    std::vector<Item> items;

  private:
    void read_macros();
    Item::Kind kind_of(const Declaration& declaration) const;
    bool cut_by_conditional(const Declaration& declaration) const;
    bool needs_host_libraries(Tokens tokens) const;
    void add_words(Words& words, const Words& more) const;

    template <class PartOf>
    void add_what_is_named(Selection& selection, PartOf part_of) const;

    std::multimap<std::string_view, std::vector<Token>> macros_;
    bool plain_ = true;
};

}  // namespace warpjudge

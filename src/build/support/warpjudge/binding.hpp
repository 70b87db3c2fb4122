#pragma once

// The light binding. An extension only says what its functions' types are; binder.cpp, compiled
// once, holds pybind11 and its conversions. A type that is not listed here does not compile, which
// sends the extension to the next rung.

#include <ATen/core/Tensor.h>

#include <new>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace warpjudge {

template <class... Types>
struct TypeList {
    template <class T>
    static constexpr int index_of() {
        static_assert((std::is_same_v<T, Types> || ...),
                      "warpjudge: no light binding of this type");
        int index = 0;
        (void)((std::is_same_v<T, Types> || (++index, false)) || ...);
        return index;
    }
};

using BoundTypes =
    TypeList<void, at::Tensor, bool, int, long, long long, unsigned, unsigned long,
             unsigned long long, float, double, std::string, at::IntArrayRef,
             std::vector<at::Tensor>, std::vector<int>, std::vector<long>, std::vector<float>,
             std::vector<double>, std::optional<at::Tensor>, std::optional<long>,
             std::optional<double>, std::tuple<at::Tensor, at::Tensor>,
             std::tuple<at::Tensor, at::Tensor, at::Tensor>>;

/// A function with its type erased.
struct Callable {
    using Erased = void (*)();

    Erased function;
    /// Constructs the function's result at `result`.
    void (*invoke)(Erased function, void* const* arguments, void* result);
    const int* types;  ///< indices in BoundTypes: the result's, then each argument's
    int argument_count;
    bool translates_errors;
};

template <class Indices, class Result, class... Arguments>
struct Signature;

template <size_t... indices, class Result, class... Arguments>
struct Signature<std::index_sequence<indices...>, Result, Arguments...> {
    static constexpr int types[] = {BoundTypes::index_of<Result>(),
                                    BoundTypes::index_of<std::decay_t<Arguments>>()...};

    static void invoke(Callable::Erased erased, [[maybe_unused]] void* const* arguments,
                       [[maybe_unused]] void* result) {
        const auto function = reinterpret_cast<Result (*)(Arguments...)>(erased);
        if constexpr (std::is_void_v<Result>) {
            function(static_cast<Arguments&&>(
                *static_cast<std::decay_t<Arguments>*>(arguments[indices]))...);
        } else {
            new (result) Result(function(static_cast<Arguments&&>(
                *static_cast<std::decay_t<Arguments>*>(arguments[indices]))...));
        }
    }
};

template <class Result, class... Arguments>
Callable erase_type(Result (*function)(Arguments...), bool translates_errors) {
    using Known = Signature<std::index_sequence_for<Arguments...>, Result, Arguments...>;
    return {reinterpret_cast<Callable::Erased>(function), Known::invoke, Known::types,
            sizeof...(Arguments), translates_errors};
}

/// As much of `pybind11::module_` as plain definitions need.
class Module {
  public:
    explicit Module(void* python_module) : python_module_(python_module) {}

    Module& def(const char* name, const Callable& callable, const char* doc = nullptr);

    /// Like pybind11, and unlike a parameter of pointer type, it takes no overloaded function.
    template <class Function>
    Module& def(const char* name, Function&& function, const char* doc = nullptr) {
        if constexpr (std::is_same_v<std::decay_t<Function>, Callable>) {
            return def(name, static_cast<const Callable&>(function), doc);
        } else {
            return def(name, erase_type(function, false), doc);
        }
    }

  private:
    void* python_module_;
};

/// The body of the extension's PYBIND11_MODULE.
__attribute__((visibility("hidden"))) void define_module(Module& module);

/// What the extension's `PyInit_<name>` returns.
__attribute__((visibility("hidden"))) void* initialize_module();

}  // namespace warpjudge

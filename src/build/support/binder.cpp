// The prebuilt side of the light binding. It fills in pybind11's own function records with
// pybind11's own casters, so conversions, overloads, docstrings and errors are the stock build's.

#include <torch/extension.h>

#include <array>
#include <memory>

#include "warpjudge/binding.hpp"

namespace warpjudge {
namespace {

namespace pyd = pybind11::detail;

class Argument {
  public:
    virtual ~Argument() = default;

    /// The converted value, or null if Python's object is not one.
    virtual void* load(py::handle object, bool may_convert) = 0;
};

template <class T>
class TypedArgument final : public Argument {
  public:
    void* load(py::handle object, bool may_convert) override {
        if (!caster_.load(object, may_convert)) return nullptr;
        return &value_.emplace(pyd::cast_op<T>(std::move(caster_)));
    }

  private:
    pyd::make_caster<T> caster_;  // may own what the value points to
    std::optional<T> value_;
};

void invoke(const Callable& callable, void* const* arguments, void* result) {
    const auto plain = [&] { callable.invoke(callable.function, arguments, result); };
    if (callable.translates_errors) return torch::wrap_pybind_function(plain)();
    plain();
}

template <class T>
py::handle call_returning(const Callable& callable, void* const* arguments, py::handle parent) {
    alignas(T) std::array<std::byte, sizeof(T)> storage;
    invoke(callable, arguments, storage.data());
    const std::unique_ptr<T, void (*)(T*)> result(
        std::launder(reinterpret_cast<T*>(storage.data())), std::destroy_at<T>);
    const auto policy =
        pyd::return_value_policy_override<T>::policy(py::return_value_policy::automatic);
    return pyd::make_caster<T>::cast(std::move(*result), policy, parent);
}

template <>
py::handle call_returning<void>(const Callable& callable, void* const* arguments, py::handle) {
    invoke(callable, arguments, nullptr);
    return py::none().release();
}

struct Conversions {
    const char* name;
    std::unique_ptr<Argument> (*make_argument)();
    py::handle (*call)(const Callable&, void* const* arguments, py::handle parent);
};

template <class T>
Conversions conversions_of() {
    using Value = std::conditional_t<std::is_void_v<T>, pyd::void_type, T>;
    static constexpr auto name = pyd::make_caster<Value>::name;
    if constexpr (std::is_void_v<T>) {
        return {name.text, nullptr, call_returning<T>};
    } else {
        return {name.text,
                []() -> std::unique_ptr<Argument> { return std::make_unique<TypedArgument<T>>(); },
                call_returning<T>};
    }
}

template <class... Types>
std::array<Conversions, sizeof...(Types)> table_of(TypeList<Types...>) {
    return {conversions_of<Types>()...};
}

const auto conversions = table_of(BoundTypes{});

py::handle dispatch(pyd::function_call& call) {
    const auto& callable = *static_cast<const Callable*>(call.func.data[0]);
    c10::SmallVector<std::unique_ptr<Argument>, 16> arguments;
    c10::SmallVector<void*, 16> values;
    for (int i = 0; i < callable.argument_count; ++i) {
        arguments.push_back(conversions[callable.types[i + 1]].make_argument());
        values.push_back(arguments.back()->load(call.args[i], call.args_convert[i]));
        if (values.back() == nullptr) return PYBIND11_TRY_NEXT_OVERLOAD;
    }
    return conversions[callable.types[0]].call(callable, values.data(), call.parent);
}

std::string signature_of(const Callable& callable) {
    std::string text = "(";
    for (int i = 1; i <= callable.argument_count; ++i) {
        text.append(i > 1 ? ", {" : "{").append(conversions[callable.types[i]].name).append("}");
    }
    return text.append(") -> ").append(conversions[callable.types[0]].name);
}

class BoundFunction : public py::cpp_function {
  public:
    BoundFunction(const py::module_& scope, const char* name, const Callable& callable,
                  const char* doc) {
        auto record = make_function_record();
        record->data[0] = new Callable(callable);
        record->free_data = [](pyd::function_record* own) {
            delete static_cast<Callable*>(own->data[0]);
        };
        record->impl = dispatch;
        record->nargs_pos = callable.argument_count;
        const py::object overloads = py::getattr(scope, name, py::none());
        pyd::process_attributes<py::name, py::scope, py::sibling, const char*>::init(
            py::name(name), py::scope(scope), py::sibling(overloads), doc, record.get());
        const std::type_info* const no_registered_types = nullptr;
        initialize_generic(std::move(record), signature_of(callable).c_str(), &no_registered_types,
                           callable.argument_count);
    }
};

}  // namespace

Module& Module::def(const char* name, const Callable& callable, const char* doc) {
    auto& scope = *static_cast<py::module_*>(python_module_);
    scope.add_object(name, BoundFunction(scope, name, callable, doc), true);
    return *this;
}

}  // namespace warpjudge

// Python names a module after what it was imported as, whatever the name here.
PYBIND11_MODULE(warpjudge_light, scope) {
    warpjudge::Module module(&scope);
    warpjudge::define_module(module);
}

void* warpjudge::initialize_module() {
    return PyInit_warpjudge_light();
}

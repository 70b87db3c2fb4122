// Ownership and errors at the border with Python.
#pragma once

#include <Python.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace vrank::binding {

// Unwinds to the module's entry point while a Python exception is set.
struct PythonError {};

[[noreturn]] inline void raise(PyObject* type, const std::string& message) {
    PyErr_SetString(type, message.c_str());
    throw PythonError{};
}

struct Release {
    void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

// Takes the new reference that an API call returned, or throws its error.
inline Object own(PyObject* result) {
    if (result == nullptr) throw PythonError{};
    return Object(result);
}

inline Object attribute(PyObject* object, PyObject* name) {
    return own(PyObject_GetAttr(object, name));
}

template <class... Arguments>
Object call(PyObject* function, Arguments... arguments) {
    return own(PyObject_CallFunctionObjArgs(function, arguments..., nullptr));
}

template <class... Arguments>
Object call_method(PyObject* object, PyObject* name, Arguments... arguments) {
    return own(PyObject_CallMethodObjArgs(object, name, arguments..., nullptr));
}

inline int64_t to_integer(PyObject* object) {
    const int64_t value = PyLong_AsLongLong(object);
    if (value == -1 && PyErr_Occurred() != nullptr) throw PythonError{};
    return value;
}

inline Object to_tuple(const std::vector<int64_t>& values) {
    Object tuple = own(PyTuple_New(std::ssize(values)));
    for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
        PyTuple_SetItem(tuple.get(), i, own(PyLong_FromLongLong(values[i])).release());
    }
    return tuple;
}

inline std::string to_text(PyObject* object) {
    const Object text = own(PyObject_Str(object));
    const Object bytes = own(PyUnicode_AsUTF8String(text.get()));
    return PyBytes_AsString(bytes.get());
}

// Holds the GIL while it lives, for a callback from code that runs without.
class WithGil {
  public:
    WithGil() : state_(PyGILState_Ensure()) {}
    ~WithGil() { PyGILState_Release(state_); }
    WithGil(const WithGil&) = delete;
    WithGil& operator=(const WithGil&) = delete;

  private:
    PyGILState_STATE state_;
};

// Lets other Python threads run while it lives.
class WithoutGil {
  public:
    WithoutGil() : state_(PyEval_SaveThread()) {}
    ~WithoutGil() { PyEval_RestoreThread(state_); }
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;

  private:
    PyThreadState* state_;
};

}  // namespace vrank::binding

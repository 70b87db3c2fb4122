// warpjudge.vrank._native: the entry point, and C++ exceptions turned into Python's.
#include <new>
#include <stdexcept>

#include "aliasing.hpp"
#include "call.hpp"
#include "routes.hpp"

namespace vrank::binding {
namespace {

template <class Body>
PyObject* translating_errors(const Body& body) {
    try {
        return body().release();
    } catch (const PythonError&) {
        return nullptr;
    } catch (const std::out_of_range& error) {
        PyErr_SetString(PyExc_IndexError, error.what());
    } catch (const std::invalid_argument& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
}

Op to_op(PyObject* name) {
    constexpr std::pair<const char*, Op> ops[] = {
        {"mean", Op::mean}, {"sum", Op::sum}, {"max", Op::max}, {"min", Op::min}};
    for (const auto& [text, op] : ops) {
        if (PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, text) == 0) return op;
    }
    raise(PyExc_ValueError, "op must be sum, mean, max or min, not " + to_text(name));
}

PyObject* reduce(PyObject* /*module*/, PyObject* const* args, Py_ssize_t count) {
    return translating_errors([&] {
        if (count != 7) raise(PyExc_TypeError, "reduce takes 7 arguments");
        return run({.op = to_op(args[0]),
                    .ranks = args[1],
                    .dim = args[2],
                    .weights = args[3],
                    .out = args[4],
                    .in_place = args[5] == Py_True,
                    .is_dispatched = args[6] == Py_True});
    });
}

PyObject* check_ranks(PyObject* /*module*/, PyObject* ranks) {
    return translating_errors([&] {
        refuse_overlapping_ranks(ranks);
        return own(Py_NewRef(Py_None));
    });
}

PyObject* check_out(PyObject* /*module*/, PyObject* arguments) {
    return translating_errors([&] {
        PyObject* out = nullptr;
        PyObject* inputs = nullptr;
        if (PyArg_ParseTuple(arguments, "OO", &out, &inputs) == 0) throw PythonError{};
        refuse_overlapping_out(out, inputs);
        return own(Py_NewRef(Py_None));
    });
}

PyObject* name_route(PyObject* /*module*/, PyObject* arguments) {
    return translating_errors([&] {
        long long ranks = 0;
        long long columns = 0;
        int bytes = 0;
        int multiprocessors = 0;
        if (PyArg_ParseTuple(arguments, "LLii", &ranks, &columns, &bytes, &multiprocessors) == 0) {
            throw PythonError{};
        }
        return own(PyUnicode_FromString(matrix_route(ranks, columns, bytes, multiprocessors)));
    });
}

PyMethodDef methods[] = {
    {"matrix_route", name_route, METH_VARARGS, nullptr},
    {"refuse_overlapping_ranks", check_ranks, METH_O, nullptr},
    {"refuse_overlapping_out", check_out, METH_VARARGS, nullptr},
    {"reduce", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(reduce)), METH_FASTCALL,
     "reduce(op, ranks, dim, weights, out, in_place, is_dispatched)"},
    {},
};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

Object create_module() {
    import_torch();
    Object module = own(PyModule_Create(&definition));
    PyObject* has_cuda = built_with_cuda() ? Py_True : Py_False;
    if (PyModule_AddObjectRef(module.get(), "built_with_cuda", has_cuda) != 0) throw PythonError{};
    return module;
}

}  // namespace
}  // namespace vrank::binding

PyMODINIT_FUNC PyInit__native() {
    return vrank::binding::translating_errors(vrank::binding::create_module);
}

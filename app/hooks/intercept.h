#pragma once

#include "app/hooks/python_api.h"

namespace fusescope::hooks {

/// A call of a built-in function, in whichever of Python's conventions that has.
struct BuiltInCall {
    using Function = PyObject* (*)(PyObject*, void*, void*, void*);

    const PyMethodDef* original;
    PyObject* self;
    void* arguments;
    void* second;
    void* third;

    PyObject* proceed() const {
        return reinterpret_cast<Function>(reinterpret_cast<void (*)()>(original->ml_meth))(self, arguments,
                                                                                           second, third);
    }
    /// Of a method that pybind11 made, which always has one.
    PyObject* firstArgument() const {
        return (original->ml_flags & METH_VARARGS) != 0
                   ? PyTuple_GetItem(static_cast<PyObject*>(arguments), 0)
                   : *static_cast<PyObject**>(arguments);
    }
};

/// From now on a call of the built-in function goes to the hook. `Use` tells apart the functions of one hook.
///
/// Dynamo and TorchScript know such functions by their identity and guard on it, and would trace any Python
/// that stood in front of them. So the object stays, and only its pointer to its definition is replaced. That
/// is the first field after an object's header, which is checked before it is written to.
template <PyObject* (*Hook)(const BuiltInCall&), int Use = 0>
bool intercept(PyObject* function) {
    static PyMethodDef* original = nullptr;
    static PyMethodDef replacement;
    const PyCFunction code = PyCFunction_GetFunction(function);
    const Owned header(code != nullptr ? PyObject_GetAttrString(
                                             reinterpret_cast<PyObject*>(&PyBaseObject_Type), "__basicsize__")
                                       : nullptr);
    if (!header || original != nullptr)
        return header != nullptr;
    auto*& definition =
        *reinterpret_cast<PyMethodDef**>(reinterpret_cast<char*>(function) + PyLong_AsLong(header.get()));
    if (definition->ml_meth != code) {
        PyErr_SetString(PyExc_RuntimeError, "This Python lays its built-in functions out in another way.");
        return false;
    }
    const BuiltInCall::Function entry = [](PyObject* self, void* arguments, void* second, void* third) {
        return Hook({original, self, arguments, second, third});
    };
    original = definition;
    replacement = *definition;
    replacement.ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry));
    definition = &replacement;
    Py_IncRef(function); // It must never be freed with a definition that is not its own.
    return true;
}

} // namespace fusescope::hooks

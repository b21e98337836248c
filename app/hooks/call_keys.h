#pragma once

#include "app/hooks/python_api.h"

namespace fusescope::hooks {

/// Reads a call's arguments without running any of the program's code. Its objects are PyTorch's and live on.
struct CallKeys {
    PyObject* tensorType = nullptr;
    PyObject* hasOverrides = nullptr; ///< Whether reading a tensor's shape would run the program's code.
    PyObject* keyPastOverrides = nullptr;

    /// A tensor's shape and dtype, a bool itself, and the type of anything else.
    Owned ofValue(PyObject* value) const {
        Owned type(PyObject_Type(value));
        auto* const kind = reinterpret_cast<PyTypeObject*>(type.get());
        if (kind == &PyBool_Type)
            return shared(value);
        if (PyType_IsSubtype(kind, reinterpret_cast<PyTypeObject*>(tensorType)) == 0)
            return type;
        Owned key;
        if (call(hasOverrides, value).get() != Py_False)
            return call(keyPastOverrides, value);
        if (const Owned shape = attribute(value, words.shape))
            if (const Owned dtype = attribute(value, words.dtype))
                key.reset(PyTuple_Pack(2, shape.get(), dtype.get()));
        // A nested tensor has no shape.
        return key || !forgetException() ? std::move(key) : std::move(type);
    }

    /// Calls with equal keys are described in the same words. A name of a keyword comes before its value.
    Owned ofCall(PyObject* name, PyObject* args, PyObject* kwargs) const {
        const Py_ssize_t positional = PyTuple_Size(args);
        const Py_ssize_t named = PyDict_Size(kwargs);
        Owned key(positional < 0 || named < 0 ? nullptr : PyTuple_New(1 + positional + 2 * named));
        Py_ssize_t size = 0;
        Py_ssize_t position = 0;
        const auto add = [&](Owned part) {
            return part && PyTuple_SetItem(key.get(), size++, part.release()) == 0;
        };
        bool isWhole = key && add(shared(name));
        for (Py_ssize_t index = 0; isWhole && index < positional; ++index)
            isWhole = add(ofValue(PyTuple_GetItem(args, index)));
        for (PyObject *word = nullptr, *value = nullptr;
             isWhole && PyDict_Next(kwargs, &position, &word, &value) != 0;)
            isWhole = add(shared(word)) && add(ofValue(value));
        return isWhole ? std::move(key) : nullptr;
    }

    /// Whether the first batch of sequences in a key has the length 1, as a model's has while it decodes.
    static bool isOneToken(PyObject* key) {
        for (Py_ssize_t index = 1; index < PyTuple_Size(key); ++index) {
            PyObject* part = PyTuple_GetItem(key, index);
            if (Owned(PyObject_Type(part)).get() != reinterpret_cast<PyObject*>(&PyTuple_Type))
                continue;
            PyObject* shape = PyTuple_GetItem(part, 0);
            if (const Py_ssize_t rank = PyTuple_Size(shape); rank == 2 || rank == 3) {
                PyObject* length = PyTuple_GetItem(shape, 1);
                return Owned(PyObject_Type(length)).get() == reinterpret_cast<PyObject*>(&PyLong_Type) &&
                       PyLong_AsLong(length) == 1;
            }
        }
        return false;
    }
};

} // namespace fusescope::hooks

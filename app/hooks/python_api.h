#pragma once

// With the limited API's functions, and none of its macros that look inside an object, one build fits every
// Python from 3.8 on.
#define Py_LIMITED_API 0x03080000 // NOLINT(cppcoreguidelines-macro-usage,readability-identifier-naming)
#include <Python.h>

#include <memory>

namespace fusescope::hooks {

struct Release {
    void operator()(PyObject* object) const { Py_DecRef(object); }
};
/// A reference that must be given back.
using Owned = std::unique_ptr<PyObject, Release>;

inline Owned shared(PyObject* borrowed) {
    Py_IncRef(borrowed);
    return Owned(borrowed);
}

inline PyObject* none() {
    return shared(Py_None).release();
}

// Like Python's own, these give null when they raise. They also pass a null on, so a chain needs one test.

inline Owned attribute(PyObject* object, PyObject* name) {
    return Owned(object != nullptr ? PyObject_GetAttr(object, name) : nullptr);
}

inline Owned item(PyObject* object, PyObject* key) {
    return Owned(object != nullptr ? PyObject_GetItem(object, key) : nullptr);
}

template <class... Arguments>
Owned call(PyObject* function, Arguments... arguments) {
    return Owned(PyObject_CallFunctionObjArgs(function, arguments..., nullptr));
}

/// Also null, with no exception, if the key is not there.
inline Owned lookUp(PyObject* dictionary, PyObject* key) {
    return shared(key != nullptr ? PyDict_GetItemWithError(dictionary, key) : nullptr);
}

/// False if it is one that must reach the program, such as KeyboardInterrupt.
inline bool forgetException() {
    if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0)
        return false;
    PyErr_Clear();
    return true;
}

/// For code that may run while an exception is on its way. What is raised meanwhile is dropped.
class ExceptionAside {
public:
    ExceptionAside() { PyErr_Fetch(&type_, &value_, &traceback_); }
    ~ExceptionAside() { PyErr_Restore(type_, value_, traceback_); }
    ExceptionAside(const ExceptionAside&) = delete;
    ExceptionAside& operator=(const ExceptionAside&) = delete;

private:
    PyObject* type_ = nullptr;
    PyObject* value_ = nullptr;
    PyObject* traceback_ = nullptr;
};

/// These are made as ctypes loads the library, which it does under the interpreter's lock.
inline const struct Words {
    PyObject* args = PyUnicode_InternFromString("args");
    PyObject* back = PyUnicode_InternFromString("f_back");
    PyObject* code = PyUnicode_InternFromString("f_code");
    PyObject* dtype = PyUnicode_InternFromString("dtype");
    PyObject* function = PyUnicode_InternFromString("fn");
    PyObject* kwargs = PyUnicode_InternFromString("kwargs");
    PyObject* line = PyUnicode_InternFromString("f_lineno");
    PyObject* locals = PyUnicode_InternFromString("f_locals");
    PyObject* name = PyUnicode_InternFromString("name");
    PyObject* self = PyUnicode_InternFromString("self");
    PyObject* shape = PyUnicode_InternFromString("shape");
    PyObject* witness = PyUnicode_InternFromString("<fusescope>");
} words;

inline PyObject* currentFrame() {
    return reinterpret_cast<PyObject*>(PyEval_GetFrame());
}

/// Null past the outermost.
inline Owned callerOf(PyObject* frame) {
    Owned caller = attribute(frame, words.back);
    return caller.get() == Py_None ? nullptr : std::move(caller);
}

template <class Value>
PyObject* capsuleOf(Value value) {
    return PyCapsule_New(new Value(std::move(value)), nullptr, // NOLINT(cppcoreguidelines-owning-memory)
                         [](PyObject* capsule) {
                             // NOLINTNEXTLINE(cppcoreguidelines-owning-memory)
                             delete static_cast<Value*>(PyCapsule_GetPointer(capsule, nullptr));
                         });
}

} // namespace fusescope::hooks

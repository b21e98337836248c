#pragma once

#include <cstddef>
#include <memory>

// These are all in CPython's stable ABI. Python.h would tie one build to the layout of one kind of Python's
// objects, where with functions alone it fits every Python 3, and is built without any.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" {
struct PyObject;
struct PyMethodDef {
    static constexpr int takesTuple = 1, takesOneArgument = 8;

    const char* name = nullptr;
    PyObject* (*function)(PyObject* self, PyObject* argument) = nullptr;
    int flags = takesOneArgument;
    const char* documentation = nullptr;
};

extern PyObject* PyExc_Exception;
extern PyObject PyBool_Type;
extern PyObject _Py_FalseStruct;
extern PyObject _Py_NoneStruct;

void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject* self, PyObject* module);
PyObject* PyDict_GetItemWithError(PyObject*, PyObject* key);
int PyDict_SetItem(PyObject*, PyObject* key, PyObject* value);
int PyDict_DelItem(PyObject*, PyObject* key);
int PyDict_Next(PyObject*, std::ptrdiff_t* position, PyObject** key, PyObject** value);
std::ptrdiff_t PyDict_Size(PyObject*);
void PyErr_Clear();
int PyErr_ExceptionMatches(PyObject*);
void PyErr_GetExcInfo(PyObject** type, PyObject** value, PyObject** traceback);
PyObject* PyErr_Occurred();
PyObject* PyEval_GetFrame();
long PyLong_AsLong(PyObject*);
PyObject* PyLong_FromLong(long);
PyObject* PyLong_FromUnsignedLong(unsigned long);
PyObject* PyLong_FromVoidPtr(void*);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyObject_GetAttr(PyObject*, PyObject* name);
PyObject* PyObject_GetItem(PyObject*, PyObject* key);
int PyObject_SetAttr(PyObject*, PyObject* name, PyObject* value);
PyObject* PyObject_Type(PyObject*);
unsigned long PyThread_get_thread_ident();
PyObject* PyTuple_GetItem(PyObject*, std::ptrdiff_t index);
PyObject* PyTuple_New(std::ptrdiff_t size);
PyObject* PyTuple_Pack(std::ptrdiff_t size, ...);
int PyTuple_SetItem(PyObject*, std::ptrdiff_t index, PyObject* taken);
std::ptrdiff_t PyTuple_Size(PyObject*);
int PyType_IsSubtype(PyObject*, PyObject* base);
PyObject* PyUnicode_InternFromString(const char*);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

namespace fusescope::python {

struct Release {
    void operator()(PyObject* object) const { Py_DecRef(object); }
};
/// A reference that must be given back.
using Owned = std::unique_ptr<PyObject, Release>;

inline Owned shared(PyObject* borrowed) {
    Py_IncRef(borrowed);
    return Owned(borrowed);
}

// Like Python's own, these give null when they raise. They also pass a null on, so a chain needs one test.

inline Owned attribute(PyObject* object, PyObject* name) {
    return Owned(object ? PyObject_GetAttr(object, name) : nullptr);
}

inline Owned item(PyObject* object, PyObject* key) {
    return Owned(object ? PyObject_GetItem(object, key) : nullptr);
}

inline Owned call(PyObject* function, PyObject* argument) {
    return Owned(PyObject_CallFunctionObjArgs(function, argument, nullptr));
}

/// Also null, with no exception, if the key is not there.
inline Owned lookUp(PyObject* dictionary, PyObject* key) {
    return shared(key ? PyDict_GetItemWithError(dictionary, key) : nullptr);
}

} // namespace fusescope::python

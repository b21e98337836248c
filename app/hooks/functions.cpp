#include "app/hooks/functions.h"

/// A dictionary of them by name.
extern "C" [[gnu::visibility("default")]] PyObject* fusescopeFunctions() {
    using namespace fusescope::hooks;
    Owned all(PyDict_New());
    for (const std::span<PyMethodDef> part : {hookFunctions(), recorderFunctions(), rangeFunctions(),
                                              tracerFunctions(), memoryFunctions(), signalFunctions()})
        for (PyMethodDef& definition : part)
            PyDict_SetItemString(all.get(), definition.ml_name,
                                 Owned(PyCFunction_NewEx(&definition, nullptr, nullptr)).get());
    return all.release();
}

// OpenRanges for python/fusescope/timeline.py.

#include "app/record/open_ranges.h"

#include "app/hooks/functions.h"
#include "app/record/libtorch_layouts.h"

#include <utility>

namespace fusescope::hooks {
namespace {

using Ranges = record::OpenRanges<libtorch::Range, libtorch::Context>;

Ranges::End endRange = nullptr;

PyObject* openLibTorch(PyObject*, PyObject* path) {
    const char* bytes = PyBytes_AsString(path);
    libtorch::library = bytes != nullptr ? dlopen(bytes, RTLD_LAZY) : nullptr;
    if (libtorch::library == nullptr)
        return bytes != nullptr ? PyErr_Format(PyExc_OSError, "%s", dlerror()) : nullptr;
    endRange = libtorch::symbol<void(libtorch::Range&)>("_ZN2at14RecordFunction3endEv");
    return none();
}

/// Before any profiler is prepared, started or stopped.
PyObject* hear(PyObject*, PyObject* isStarting) {
    thread_local std::uint64_t watching = 0;
    if (isStarting == Py_True && watching == 0) {
        Ranges::beforeAnyProfilerStarts(endRange);
        libtorch::Callback callback{Ranges::begun, Ranges::ended};
        callback.scopes.fill(true);
        watching = libtorch::addCallback(callback);
    }
    if (isStarting != Py_True && watching != 0)
        libtorch::removeCallback(std::exchange(watching, 0));
    return none();
}

PyObject* limit(PyObject*, PyObject* isOn) {
    Ranges::limit(isOn == Py_True ? libtorch::symbol<void(bool)>("_ZN2at20enableRecordFunctionEb") : nullptr);
    return none();
}

PyObject* beforeOursStops(PyObject*, PyObject*) {
    // The ops that are waited for may need the interpreter's lock.
    PyThreadState* state = PyEval_SaveThread();
    const bool hasWaited = Ranges::beforeOursStops(endRange);
    PyEval_RestoreThread(state);
    return PyBool_FromLong(static_cast<long>(hasWaited));
}

} // namespace

std::span<PyMethodDef> rangeFunctions() {
    static auto functions = std::to_array<PyMethodDef>({
        {"open_libtorch", openLibTorch, METH_O, nullptr},
        {"hear_profiler", hear, METH_O, nullptr},
        {"limit_ranges", limit, METH_O, nullptr},
        {"cut_at", [](PyObject*, PyObject*) { return PyLong_FromLongLong(Ranges::cutAt()); }, METH_NOARGS,
         nullptr},
        {"is_filling_up",
         [](PyObject*, PyObject*) { return PyBool_FromLong(static_cast<long>(Ranges::isFillingUp())); },
         METH_NOARGS, nullptr},
        {"before_ours_stops", beforeOursStops, METH_NOARGS, nullptr},
        {"after_ours_stopped", [](PyObject*, PyObject*) { return Ranges::afterOursStopped(), none(); },
         METH_NOARGS, nullptr},
    });
    return functions;
}

} // namespace fusescope::hooks

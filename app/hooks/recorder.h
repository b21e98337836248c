#pragma once

#include "app/hooks/call_keys.h"
#include "app/hooks/call_log.h"
#include "app/hooks/step_finder.h"
#include "app/preload/profilers.h"

/// The native half of python/fusescope/recorder.py.
namespace fusescope::hooks {

/// It is never destroyed, since the program may call a module as it exits.
struct Recorder {
    PyObject* python = nullptr; ///< It keeps the objects below alive.
    CallKeys keys;
    PyObject* moduleCode = nullptr;    ///< Of Module._call_impl.
    PyObject* optimizerCode = nullptr; ///< Of the wrapper around each Optimizer.step.
    PyObject* wrapperCode = nullptr;   ///< Of the function that torch.compile returns.
    PyObject* isGradEnabled = nullptr;
    PyObject* isAside = nullptr; ///< Whether this is a backward pass, or a tracer's run of the model.
    PyObject* callees = nullptr; ///< recorder.py's Callee by a module's or function's id, or by a name.
    PyObject* inputs = nullptr;  ///< Their rows, by their keys.
    Profilers* profilers = nullptr;

    bool isOn = false;
    std::int64_t generation = 1;
    std::shared_ptr<CallLog> calls;
    std::shared_ptr<StepFinder> steps;
    std::atomic<bool> isAtEdge = false;        ///< Python may let another thread run meanwhile.
    std::atomic<const void*> caller = nullptr; ///< The thread whose outermost call the steps have heard of.
    unsigned long mainThread = 0;
};
inline Recorder& recorder = *new Recorder;

template <class... Arguments>
Owned ask(const char* method, const char* format, Arguments... arguments) {
    return Owned(PyObject_CallMethod(recorder.python, method, format, arguments...));
}

inline bool hasRaised() {
    return PyErr_Occurred() != nullptr;
}

/// False if an exception must reach the program.
template <class Work>
bool withSteps(const Work& work) {
    if (recorder.isOn && !recorder.steps && !ask("start", "()"))
        return false;
    const std::shared_ptr<StepFinder> steps = recorder.steps;
    if (!steps || recorder.isAtEdge.exchange(true))
        return true;
    if (recorder.profilers != nullptr && recorder.profilers->hasOptimized.exchange(false))
        steps->noteCompilation();
    try {
        work(*steps);
    } catch (const std::exception& error) {
        if (!hasRaised())
            ask("fail", "(s)", error.what());
    }
    recorder.isAtEdge = false;
    return !hasRaised();
}

} // namespace fusescope::hooks

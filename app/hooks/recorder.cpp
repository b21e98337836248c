// What Python tells the recorder, and asks of it.

#include "app/hooks/recorder.h"

#include "app/hooks/functions.h"

#include <dlfcn.h>

#include <array>

namespace fusescope::hooks {
namespace {

PyObject* setKeys(PyObject*, PyObject* arguments) {
    CallKeys& keys = recorder.keys;
    return PyArg_ParseTuple(shared(arguments).release(), "OOO", &keys.tensorType, &keys.hasOverrides,
                            &keys.keyPastOverrides) != 0
               ? none()
               : nullptr;
}

PyObject* keyOf(PyObject*, PyObject* arguments) {
    PyObject *name = nullptr, *args = nullptr, *kwargs = nullptr;
    return PyArg_ParseTuple(arguments, "OOO", &name, &args, &kwargs) != 0
               ? recorder.keys.ofCall(name, args, kwargs).release()
               : nullptr;
}

PyObject* setRecorder(PyObject*, PyObject* arguments) {
    if (PyArg_ParseTuple(shared(arguments).release(), "OOOOOOO", &recorder.python, &recorder.moduleCode,
                         &recorder.optimizerCode, &recorder.isGradEnabled, &recorder.isAside,
                         &recorder.callees, &recorder.inputs) == 0)
        return nullptr;
    if (void* preloaded = dlsym(RTLD_DEFAULT, "fusescopeProfilers")) {
        recorder.profilers = reinterpret_cast<Profilers* (*)()>(preloaded)();
        recorder.profilers->isLed = true;
    }
    return none();
}

/// Forgets the run. If it is on, the next thing that it hears starts another.
PyObject* restart(PyObject*, PyObject* isOn) {
    recorder.isOn = isOn == Py_True;
    recorder.calls.reset();
    recorder.steps.reset();
    recorder.caller = nullptr;
    recorder.isAtEdge = false;
    ++recorder.generation;
    return none();
}

/// Only for the benchmark, which sets a run's steps with the hooks beside its steps without.
PyObject* listen(PyObject*, PyObject* isOn) {
    recorder.isOn = isOn == Py_True;
    return none();
}

std::shared_ptr<CallLog>& callLogIn(PyObject* capsule) {
    return *static_cast<std::shared_ptr<CallLog>*>(PyCapsule_GetPointer(capsule, nullptr));
}

PyObject* beginRun(PyObject*, PyObject* arguments) {
    PyObject* calls = nullptr;
    const char* path = nullptr;
    StepFinder::Settings settings{.onStep = beginMemoryStep};
    if (PyArg_ParseTuple(arguments, "Oyklllll", &calls, &path, &recorder.mainThread, &settings.beganAt,
                         &settings.firstAsked, &settings.lastAsked, &settings.mostSteps,
                         &settings.mostOptimizerSteps) == 0)
        return nullptr;
    recorder.calls = callLogIn(calls);
    recorder.steps = std::make_shared<StepFinder>(path, settings, [](const StepFinder::Wish& wish) {
        const Owned timeline = ask("at_edge", "(iiii)", wish.step, static_cast<int>(wish.timeline),
                                   static_cast<int>(wish.graph), static_cast<int>(wish.isOver));
        return !timeline                   ? -1
               : timeline.get() == Py_None ? 0
                                           : static_cast<int>(PyLong_AsLong(timeline.get()));
    });
    return none();
}

PyObject* newCallLog(PyObject*, PyObject* path) {
    const char* bytes = PyBytes_AsString(path);
    return bytes != nullptr ? capsuleOf(std::make_shared<CallLog>(bytes)) : nullptr;
}

/// Its number, its record's address, and what keeps that mapped.
PyObject* describeSlot(const CallLog::Slot& slot) {
    return Py_BuildValue("(iNN)", slot.call, PyLong_FromVoidPtr(slot.record.get()), capsuleOf(slot));
}

PyObject* beginCall(PyObject*, PyObject* arguments) try {
    PyObject* calls = nullptr;
    Id inputs = 0;
    return PyArg_ParseTuple(arguments, "Oi", &calls, &inputs) != 0
               ? describeSlot(callLogIn(calls)->begin(inputs))
               : nullptr;
} catch (const std::exception& error) {
    PyErr_SetString(PyExc_OSError, error.what());
    return nullptr;
}

PyObject* currentCall(PyObject*, PyObject* calls) {
    return describeSlot(callLogIn(calls)->current());
}

/// A backward plan runs after its call has returned, and prolongs it.
PyObject* afterPlan(PyObject*, PyObject* arguments) {
    int groups = 0;
    int isBackward = 0;
    if (PyArg_ParseTuple(arguments, "ip", &groups, &isBackward) == 0)
        return nullptr;
    if (const auto record = recorder.calls ? recorder.calls->current().record : nullptr) {
        record->groupsRun += groups;
        record->end = isBackward != 0 && record->end != 0 ? sessions::unixNs() : record->end;
    }
    return none();
}

PyObject* markStep(PyObject*, PyObject* isByHand) {
    return withSteps([&](StepFinder& steps) { steps.afterMark(isByHand == Py_True); }) ? none() : nullptr;
}

template <void (StepFinder::*Note)()>
PyObject* note(PyObject*, PyObject*) {
    if (recorder.steps)
        (*recorder.steps.*Note)();
    return none();
}

PyObject* watchForSlowdowns(PyObject*, PyObject*) {
    StepFinder::watchForSlowdowns();
    return none();
}

PyObject* tellScriptRecorder(PyObject*, PyObject* isOn) {
    if (recorder.profilers != nullptr)
        recorder.profilers->isLeadersOn = isOn == Py_True;
    return none();
}

} // namespace

std::span<PyMethodDef> recorderFunctions() {
    static auto functions = std::to_array<PyMethodDef>({
        {"set_keys", setKeys, METH_VARARGS, nullptr},
        {"key_of", keyOf, METH_VARARGS, nullptr},
        {"set_recorder", setRecorder, METH_VARARGS, nullptr},
        {"restart", restart, METH_O, nullptr},
        {"listen", listen, METH_O, nullptr},
        {"begin_run", beginRun, METH_VARARGS, nullptr},
        {"new_call_log", newCallLog, METH_O, nullptr},
        {"begin_call", beginCall, METH_VARARGS, nullptr},
        {"current_call", currentCall, METH_O, nullptr},
        {"after_plan", afterPlan, METH_VARARGS, nullptr},
        {"mark_step", markStep, METH_O, nullptr},
        {"note_compilation", note<&StepFinder::noteCompilation>, METH_NOARGS, nullptr},
        {"note_new_optimizer", note<&StepFinder::noteNewOptimizer>, METH_NOARGS, nullptr},
        {"note_marks_to_come", note<&StepFinder::noteMarksToCome>, METH_NOARGS, nullptr},
        {"watch_for_slowdowns", watchForSlowdowns, METH_NOARGS, nullptr},
        {"note_loss", note<&StepFinder::noteLoss>, METH_NOARGS, nullptr},
        {"tell_script_recorder", tellScriptRecorder, METH_O, nullptr},
    });
    return functions;
}

} // namespace fusescope::hooks

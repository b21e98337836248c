// Hears a Python program's modules, compiled functions and optimizers, and makes calls and steps of them.
//
// Between two calls the model empties the processor's caches, and then even a few lines of Python take tens
// of microseconds. So python/fusescope/recorder.py is asked only about what is new, and at the edges of steps
// that have a timeline. It keeps its own faults to itself: whatever it raises is the program's, such as a
// signal handler's exception, and is passed on.

#include "app/hooks/functions.h"
#include "app/hooks/intercept.h"
#include "app/hooks/recorder.h"

#include <array>
#include <utility>

namespace fusescope::hooks {
namespace {

using Callee = StepFinder::Callee;

/// The fields of recorder.py's Callee.
enum CalleeField { Name, Row, Identity, Part, IsScript, Optimizers };

struct Thread {
    std::int64_t generation = 0;
    PyObject* moduleFrame =
        nullptr; ///< Of the outermost module's call. Its witness keeps this from dangling.
    std::int64_t seenAt = 0;
    PyObject* compiledFrame = nullptr; ///< Owned.
    PyObject* handled = nullptr;       ///< The exception that was being handled as the compiled call began.
    PyObject* optimizers = nullptr;    ///< Owned: a list of those that the compiled function has traced.
    std::uintptr_t stepped = 0;        ///< An optimizer that stepped inside a call, where no step can end.
    CallLog::Slot slot;
    int scripts = 0;

    bool isInCall() const { return moduleFrame != nullptr || compiledFrame != nullptr || scripts > 0; }
};

const std::shared_ptr<Thread>& sharedThread() {
    thread_local const auto own = std::make_shared<Thread>();
    if (own->generation != recorder.generation) {
        Py_DecRef(std::exchange(own->compiledFrame, nullptr));
        *own = {.generation = recorder.generation};
    }
    return own;
}

bool isOnStack(PyObject* wanted) {
    Owned frame = shared(currentFrame());
    while (frame && frame.get() != wanted)
        frame = callerOf(frame.get());
    return frame != nullptr;
}

/// Python's None for what begins no step, and null if it raised.
Owned calleeOf(PyObject* key, const char* meet, PyObject* object) {
    Owned known = lookUp(recorder.callees, key);
    return known || hasRaised() ? std::move(known) : ask(meet, "(O)", object);
}

bool beginOutermost(Thread& own, PyObject* callee, PyObject* args, PyObject* kwargs) {
    const Owned isAside = call(recorder.isAside);
    if (isAside.get() != Py_False || recorder.caller != nullptr)
        return isAside != nullptr;
    Callee heard{static_cast<std::int32_t>(PyLong_AsLong(PyTuple_GetItem(callee, Row))),
                 PyLong_AsUnsignedLong(PyTuple_GetItem(callee, Identity)),
                 PyLong_AsUnsignedLong(PyTuple_GetItem(callee, Part)),
                 PyTuple_GetItem(callee, IsScript) == Py_True, call(recorder.isGradEnabled).get() == Py_True};
    if (!heard.hasGrad && args != nullptr && kwargs != nullptr) {
        const Owned key = recorder.keys.ofCall(Py_None, args, kwargs);
        if (!key)
            return false;
        heard.isOneToken = CallKeys::isOneToken(key.get());
    }
    if (!withSteps([&](StepFinder& steps) { steps.beforeCall(heard, PyThread_get_thread_ident()); }))
        return false;
    recorder.caller = &own;
    return true;
}

/// Where no exception could be passed on, an optimizer's step is left for `mayEndStep` to find.
bool endOutermost(Thread& own, bool mayEndStep) {
    if (own.isInCall())
        return true;
    const unsigned long thread = PyThread_get_thread_ident();
    if (const void* expected = &own; recorder.caller.compare_exchange_strong(expected, nullptr))
        if (!withSteps([&](StepFinder& steps) { steps.afterCall(thread == recorder.mainThread); }))
            return false;
    const std::uintptr_t optimizer = mayEndStep ? std::exchange(own.stepped, 0) : 0;
    return optimizer == 0 || withSteps([&](StepFinder& steps) { steps.afterOptimizer(optimizer, thread); });
}

/// Lives among a frame's locals, and so tells when that call is over with no hook at its end.
class Witness {
public:
    Witness(std::shared_ptr<Thread> thread, PyObject* frame) : thread_(std::move(thread)), frame_(frame) {}
    Witness(Witness&&) = default;
    ~Witness() {
        if (!thread_ || thread_->moduleFrame != frame_)
            return;
        thread_->moduleFrame = nullptr;
        const ExceptionAside aside;
        endOutermost(*thread_, false);
    }

private:
    std::shared_ptr<Thread> thread_;
    PyObject* frame_;
};

/// A traceback that is kept, as Dynamo keeps some, holds the frame of a call that is over. Looking for that
/// frame takes a while, so it is done only now and then.
const std::shared_ptr<Thread>& checkedThread() {
    constexpr std::int64_t trustedNs = 8'000'000;
    const std::shared_ptr<Thread>& own = sharedThread();
    if (const std::int64_t now = own->moduleFrame != nullptr ? sessions::unixNs() : 0;
        now != 0 && (now - own->seenAt > trustedNs || (recorder.steps && recorder.steps->hasCompiled()))) {
        own->seenAt = now;
        own->moduleFrame = isOnStack(own->moduleFrame) ? own->moduleFrame : nullptr;
    }
    return own;
}

bool beforeModule() {
    const std::shared_ptr<Thread>& own = checkedThread();
    PyObject* frame = own->isInCall() ? nullptr : currentFrame();
    if (frame == nullptr || attribute(frame, words.code).get() != recorder.moduleCode)
        return true;
    if (!endOutermost(*own, true))
        return false;
    const Owned locals = attribute(frame, words.locals);
    const Owned module = item(locals.get(), words.self);
    const Owned callee =
        module ? calleeOf(Owned(PyLong_FromVoidPtr(module.get())).get(), "meet_module", module.get())
               : nullptr;
    if (!callee || callee.get() == Py_None)
        return callee != nullptr;
    const Owned args = item(locals.get(), words.args); // Before PyTorch 2.0 it has another name.
    const Owned kwargs = item(args ? locals.get() : nullptr, words.kwargs);
    if (!forgetException() || !beginOutermost(*own, callee.get(), args.get(), kwargs.get()))
        return false;
    own->moduleFrame = frame;
    own->seenAt = sessions::unixNs();
    return PyObject_SetItem(locals.get(), words.witness, Owned(capsuleOf(Witness(own, frame))).get()) == 0;
}

/// Each call of a module first asks whether TorchScript is tracing.
PyObject* onTracingState(const BuiltInCall& asked) {
    Owned state(asked.proceed());
    return (state.get() != Py_None && state.get() != Py_False) || !recorder.isOn || beforeModule()
               ? state.release()
               : nullptr;
}

/// Borrowed, and only to be compared.
PyObject* handledException() {
    PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
    PyErr_GetExcInfo(&type, &value, &traceback);
    for (PyObject* each : {type, value, traceback})
        Py_DecRef(each);
    return value == Py_None ? nullptr : value;
}

bool beginCompiled(Thread& own, PyObject* frame) {
    if (const Owned code = attribute(frame, words.code); code.get() != recorder.wrapperCode) {
        const Owned isWrapper = ask("is_wrapper", "(O)", code.get());
        if (isWrapper.get() != Py_True)
            return isWrapper != nullptr;
        recorder.wrapperCode = shared(code.get()).release();
    }
    const Owned locals = attribute(frame, words.locals);
    const Owned function = item(locals.get(), words.function);
    const Owned args = item(function ? locals.get() : nullptr, words.args);
    const Owned kwargs = item(args ? locals.get() : nullptr, words.kwargs);
    if (!kwargs)
        return forgetException();
    const Owned callee =
        calleeOf(Owned(PyLong_FromVoidPtr(function.get())).get(), "meet_function", function.get());
    if (!callee || callee.get() == Py_None)
        return callee != nullptr;
    const Owned key = recorder.keys.ofCall(PyTuple_GetItem(callee.get(), Name), args.get(), kwargs.get());
    Owned row = lookUp(recorder.inputs, key.get());
    if (!row && key)
        row = forgetException() ? ask("describe", "(OOO)", key.get(), args.get(), kwargs.get()) : nullptr;
    if (!row || (!own.isInCall() && !beginOutermost(own, callee.get(), args.get(), kwargs.get())))
        return false;
    const std::shared_ptr<CallLog> calls = recorder.calls;
    if (!calls || row.get() == Py_None)
        return true;
    try {
        own.slot = calls->begin(static_cast<Id>(PyLong_AsLong(row.get())));
    } catch (const std::exception& error) {
        return ask("fail", "(s)", error.what()) != nullptr;
    }
    recorder.steps->countCall();
    own.compiledFrame = shared(frame).release();
    own.handled = handledException();
    own.optimizers = shared(PyTuple_GetItem(callee.get(), Optimizers)).release();
    return true;
}

bool endCompiled(Thread& own, PyObject* error) {
    own.slot.record->end = sessions::unixNs();
    const Owned frame(std::exchange(own.compiledFrame, nullptr));
    const Owned optimizers(std::exchange(own.optimizers, nullptr));
    if (PyList_Size(optimizers.get()) > 0)
        own.stepped = PyLong_AsUnsignedLong(PyList_GetItem(optimizers.get(), 0));
    if (error != nullptr && !ask("note_error", "(iO)", own.slot.call, error))
        return false;
    return endOutermost(own, error == nullptr);
}

bool crossCompiled() {
    Thread& own = *checkedThread();
    PyObject* frame = currentFrame();
    if (own.compiledFrame == frame)
        return frame == nullptr ||
               endCompiled(own, handledException() != own.handled ? handledException() : nullptr);
    // A compiled function inside another is no call of its own. But a signal may have kept one from its end.
    if (own.compiledFrame != nullptr && isOnStack(own.compiledFrame))
        return true;
    return (own.compiledFrame == nullptr || endCompiled(own, nullptr)) && endOutermost(own, true) &&
           beginCompiled(own, frame);
}

/// Each function that torch.compile returns makes this setting on its way in and takes it back on its way
/// out, while Dynamo is not looking.
PyObject* onGuardSetting(const BuiltInCall& setting) {
    const bool isLeaving = recorder.isOn && sharedThread()->compiledFrame == currentFrame();
    if (recorder.isOn && !isLeaving && !crossCompiled())
        return nullptr;
    Owned before(setting.proceed());
    return before && (!isLeaving || crossCompiled()) ? before.release() : nullptr;
}

bool afterRange() {
    constexpr int farthest = 4; // The op's own __call__ and record_function.__exit__ come first.
    Owned frame = shared(currentFrame());
    for (int depth = 0; frame && attribute(frame.get(), words.code).get() != recorder.optimizerCode; ++depth)
        frame = depth < farthest ? callerOf(frame.get()) : nullptr;
    const Owned optimizer = item(attribute(frame.get(), words.locals).get(), words.self);
    if (!optimizer)
        return forgetException();
    const Owned isAside = call(recorder.isAside);
    if (isAside.get() != Py_False)
        return isAside != nullptr;
    sharedThread()->seenAt = 0; // This is rare enough to be sure.
    Thread& own = *checkedThread();
    own.stepped = reinterpret_cast<std::uintptr_t>(optimizer.get());
    return endOutermost(own, true);
}

/// Each optimizer's step ends a range for the profiler, whether one is running or not.
PyObject* onRangeEnd(const BuiltInCall& ending) {
    Owned result(ending.proceed());
    return result && (!recorder.isOn || afterRange()) ? result.release() : nullptr;
}

/// TorchScript, or the replay of a CUDA graph: what runs as a whole, and is no module.
bool enterOpaque(PyObject* function, bool isScript) {
    Thread& own = *checkedThread();
    if (recorder.isOn && !own.isInCall()) {
        const Owned name = isScript ? attribute(function, words.name) : shared(Py_None);
        const Owned callee = name ? calleeOf(name.get(), "meet_opaque", name.get()) : nullptr;
        if (!callee || !endOutermost(own, true) ||
            (callee.get() != Py_None && !beginOutermost(own, callee.get(), nullptr, nullptr)))
            return false;
    }
    if (++sharedThread()->scripts == 1 && isScript && recorder.steps)
        recorder.steps->countCall();
    return true;
}

void leaveOpaque() {
    Thread& own = *sharedThread();
    own.scripts = std::max(own.scripts - 1, 0);
    const ExceptionAside aside;
    endOutermost(own, false);
}

template <bool IsScript>
PyObject* onOpaque(const BuiltInCall& run) {
    if (!recorder.isOn)
        return run.proceed();
    if (!enterOpaque(run.firstArgument(), IsScript))
        return nullptr;
    PyObject* result = run.proceed();
    leaveOpaque();
    return result;
}

/// os._exit() and exec, before which nothing of atexit's runs.
PyObject* onExit(const BuiltInCall& leaving) {
    return !recorder.steps || ask("before_exit", "()") ? leaving.proceed() : nullptr;
}

PyObject* interceptByName(PyObject*, PyObject* arguments) {
    const char* name = nullptr;
    PyObject* function = nullptr;
    if (PyArg_ParseTuple(arguments, "sO", &name, &function) == 0)
        return nullptr;
    static const std::map<std::string_view, bool (*)(PyObject*)> hooks{
        {"modules", intercept<onTracingState>},
        {"compiled functions", intercept<onGuardSetting>},
        {"optimizers", intercept<onRangeEnd>},
        {"script functions", intercept<onOpaque<true>, 0>},
        {"script methods", intercept<onOpaque<true>, 1>},
        {"CUDA graphs", intercept<onOpaque<false>>},
        {"os._exit", intercept<onExit, 0>},
        {"os.execv", intercept<onExit, 1>},
        {"os.execve", intercept<onExit, 2>}};
    return hooks.at(name)(function) ? none() : nullptr;
}

/// Dynamo has traced an optimizer's step, which from now on runs with no range of its own.
PyObject* noteOptimizer(PyObject*, PyObject* identity) {
    PyObject* optimizers = sharedThread()->optimizers;
    return optimizers == nullptr || PyList_Insert(optimizers, 0, identity) == 0 ? none() : nullptr;
}

} // namespace

bool isInCompiledCall() {
    return sharedThread()->compiledFrame != nullptr;
}

bool hasOwner(PyObject* code) {
    return code == recorder.moduleCode || code == recorder.optimizerCode;
}

std::span<PyMethodDef> hookFunctions() {
    static auto functions = std::to_array<PyMethodDef>({
        {"intercept", interceptByName, METH_VARARGS, nullptr},
        {"note_optimizer", noteOptimizer, METH_O, nullptr},
        {"enter_script",
         [](PyObject*, PyObject* function) { return enterOpaque(function, true) ? none() : nullptr; }, METH_O,
         nullptr},
        {"leave_script", [](PyObject*, PyObject*) { return leaveOpaque(), none(); }, METH_NOARGS, nullptr},
    });
    return functions;
}

} // namespace fusescope::hooks

// Records the settled calls of a Python program's compiled functions.
//
// Between two calls the model empties the processor's caches, and then even a few lines of Python take tens
// of microseconds. So python/fusescope/recorder.py has its two hooks wrapped by the functions here. Each does
// what its hook would do for an ordinary call, in the hook's own data, and leaves every other case to the
// hook.
//
// Python opens the shortcut for one thread, after a call that needed no care. That thread's next calls then
// reuse its Call object, which moves along calls.bin. The interpreter's lock is all that guards this.

#include "app/shortcut/python_api.h"
#include "sessions/log/call_record.h"

#include <ctime>

namespace fusescope {
namespace {

using namespace python;

/// python/fusescope/shortcut.py fills this in, in the same order, and keeps the objects alive.
struct Shortcut {
    PyObject* tensorType;
    PyObject* hasOverrides; ///< Whether reading a tensor's shape would run some of the program's code.
    PyObject* keyPastOverrides;
    PyObject* original; ///< PyTorch's function, whose place cross() takes.
    PyObject* cross;
    PyObject* afterPlan;
    PyObject* names; ///< Of compiled functions, by their ids.
    PyObject*
        openCalls;    ///< By thread: the wrapper's frame, the Call, and the exception that was being handled.
    PyObject* inputs; ///< Their rows, by keyOfCall().
    PyObject* wrapperCode;
    PyObject* threadKey; ///< The thread, as a key of openCalls.
    PyObject* call;
    sessions::CallRecord* record; ///< Of that call.
    std::int64_t number;          ///< Of that call.
    std::int64_t lastNumber;      ///< That it may move to.
    unsigned long thread;         ///< 0 while the shortcut is closed.
} shortcut;

/// These are made as ctypes loads the library, which it does under the interpreter's lock.
const struct Words {
    PyObject* args = PyUnicode_InternFromString("args");
    PyObject* code = PyUnicode_InternFromString("f_code");
    PyObject* dtype = PyUnicode_InternFromString("dtype");
    PyObject* function = PyUnicode_InternFromString("fn");
    PyObject* groups = PyUnicode_InternFromString("groups");
    PyObject* isBackward = PyUnicode_InternFromString("is_backward");
    PyObject* kwargs = PyUnicode_InternFromString("kwargs");
    PyObject* locals = PyUnicode_InternFromString("f_locals");
    PyObject* number = PyUnicode_InternFromString("number");
    PyObject* shape = PyUnicode_InternFromString("shape");
} words;

std::int64_t now() {
    timespec time{};
    ::clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool isOpenHere() {
    return shortcut.thread == PyThread_get_thread_ident();
}

/// False if it is one that must reach the program, such as KeyboardInterrupt.
bool forgetException() {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    return true;
}

Owned handledException() {
    PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
    PyErr_GetExcInfo(&type, &value, &traceback);
    Py_DecRef(type);
    Py_DecRef(traceback);
    return value ? Owned(value) : shared(&_Py_NoneStruct);
}

/// A tensor's shape and dtype, a bool itself, and the type of anything else.
Owned keyOfValue(PyObject* value) {
    Owned type(PyObject_Type(value));
    if (type.get() == &PyBool_Type)
        return shared(value);
    if (!PyType_IsSubtype(type.get(), shortcut.tensorType))
        return type;
    Owned key;
    if (call(shortcut.hasOverrides, value).get() != &_Py_FalseStruct)
        key = call(shortcut.keyPastOverrides, value);
    else if (const Owned shape = attribute(value, words.shape))
        if (const Owned dtype = attribute(value, words.dtype))
            key.reset(PyTuple_Pack(2, shape.get(), dtype.get()));
    // A nested tensor has no shape.
    return key || !forgetException() ? std::move(key) : std::move(type);
}

/// Calls with equal keys are described in the same words.
Owned keyOfCall(PyObject* name, PyObject* args, PyObject* kwargs) {
    const std::ptrdiff_t positional = PyTuple_Size(args), named = PyDict_Size(kwargs);
    Owned key(positional < 0 || named < 0 ? nullptr : PyTuple_New(1 + positional + 2 * named));
    std::ptrdiff_t size = 0, position = 0;
    const auto add = [&](Owned part) {
        return part && PyTuple_SetItem(key.get(), size++, part.release()) == 0;
    };
    bool isWhole = key && add(shared(name));
    for (std::ptrdiff_t index = 0; isWhole && index < positional; ++index)
        isWhole = add(keyOfValue(PyTuple_GetItem(args, index)));
    for (PyObject *word = nullptr, *value = nullptr;
         isWhole && PyDict_Next(kwargs, &position, &word, &value);)
        isWhole = add(shared(word)) && add(keyOfValue(value));
    return isWhole ? std::move(key) : nullptr;
}

/// 0 for a function or inputs that are new.
long inputsIn(PyObject* frame) {
    const Owned locals = attribute(frame, words.locals);
    const Owned function = item(locals.get(), words.function);
    const Owned name =
        lookUp(shortcut.names, Owned(function ? PyLong_FromVoidPtr(function.get()) : nullptr).get());
    const Owned args = item(name ? locals.get() : nullptr, words.args);
    const Owned kwargs = item(args ? locals.get() : nullptr, words.kwargs);
    const Owned key = kwargs ? keyOfCall(name.get(), args.get(), kwargs.get()) : nullptr;
    const Owned row = lookUp(shortcut.inputs, key.get());
    return row ? PyLong_AsLong(row.get()) : 0;
}

bool beginCall(PyObject* thread, PyObject* frame) {
    if (attribute(frame, words.code).get() != shortcut.wrapperCode)
        return false;
    const Owned latest = shared(shortcut.call);
    const long inputs = inputsIn(frame);
    const Owned opened(inputs > 0 ? PyTuple_Pack(3, frame, latest.get(), handledException().get()) : nullptr);
    // A collection of garbage may have let another thread run by now. Nothing below can start one.
    if (!opened || !isOpenHere() || shortcut.call != latest.get())
        return false;
    if (shortcut.number >= shortcut.lastNumber || shortcut.record->flags != 0)
        return false;
    const Owned number(PyLong_FromLong(shortcut.number + 1));
    if (!number || PyDict_SetItem(shortcut.openCalls, thread, opened.get()) != 0)
        return false;
    PyObject_SetAttr(latest.get(), words.number, number.get());
    ++shortcut.number;
    *++shortcut.record = {.start = now(), .inputs = static_cast<std::int32_t>(inputs)};
    return true;
}

bool endCall(PyObject* thread, PyObject* frame, PyObject* opened) {
    if (PyTuple_GetItem(opened, 0) != frame)
        return true; // A compiled function inside another is no call of its own.
    if (PyTuple_GetItem(opened, 2) != handledException().get())
        return false;
    shortcut.record->end = now();
    return PyDict_DelItem(shortcut.openCalls, thread) == 0;
}

bool crossQuickly() {
    PyObject* frame = PyEval_GetFrame();
    const Owned thread = shared(frame && isOpenHere() ? shortcut.threadKey : nullptr);
    const Owned opened = lookUp(shortcut.openCalls, thread.get());
    return opened ? endCall(thread.get(), frame, opened.get()) : thread && beginCall(thread.get(), frame);
}

PyObject* cross(PyObject*, PyObject* setting) {
    if (isOpenHere() && crossQuickly())
        return call(shortcut.original, setting).release();
    return forgetException() ? call(shortcut.cross, setting).release() : nullptr;
}

PyObject* afterPlan(PyObject*, PyObject* plan) {
    if (!isOpenHere())
        return call(shortcut.afterPlan, plan).release();
    const Owned groups = attribute(plan, words.groups);
    const Owned isBackward = attribute(groups ? plan : nullptr, words.isBackward);
    if (!isBackward)
        return nullptr;
    sessions::CallRecord& record = *shortcut.record;
    record.groupsRun += static_cast<std::int32_t>(PyLong_AsLong(groups.get()));
    if (record.end != 0 && PyLong_AsLong(isBackward.get()) != 0)
        record.end = now();
    return shared(&_Py_NoneStruct).release();
}

PyObject* keyOf(PyObject*, PyObject* arguments) {
    PyObject* kwargs = PyTuple_GetItem(arguments, 2);
    return kwargs ? keyOfCall(PyTuple_GetItem(arguments, 0), PyTuple_GetItem(arguments, 1), kwargs).release()
                  : nullptr;
}

} // namespace

extern "C" void* fusescopeShortcut() {
    return &shortcut;
}

extern "C" PyObject* fusescopeFunctions() {
    static PyMethodDef crossing{"cross", cross};
    static PyMethodDef afterAPlan{"after_plan", afterPlan};
    static PyMethodDef keying{"key_of", keyOf, PyMethodDef::takesTuple};
    const auto made = [](PyMethodDef& definition) {
        return Owned(PyCFunction_NewEx(&definition, nullptr, nullptr));
    };
    return PyTuple_Pack(3, made(crossing).get(), made(afterAPlan).get(), made(keying).get());
}

} // namespace fusescope

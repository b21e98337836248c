// Records the settled calls of a Python program's compiled functions.
//
// Between two calls the model empties the processor's caches, and then even a few lines of Python take tens
// of microseconds. So python/fusescope/recorder.py has its two hooks wrapped by the functions here. Each does
// what its hook would do for an ordinary call, in the hook's own data, and leaves every other case to the
// hook.
//
// Python opens the shortcut after a call that needed no care, and closes it before it begins a call itself.
// In between, each thread reuses the Call object of its last call, which moves along one page of calls.bin.
// The interpreter's lock is all that guards this.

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
    PyObject* names;     ///< Of compiled functions, by their ids.
    PyObject* openCalls; ///< By thread: the parts of an OpenCall.
    PyObject* inputs;    ///< Their rows, by keyOfCall().
    PyObject* wrapperCode;
    PyObject* log;
    PyObject* latestByThread;
    sessions::CallRecord* page;
    long firstNumber; ///< On the page.
    long latestNumber;
    long lastNumber; ///< That may be begun here.
    bool isOpen;
    unsigned long knownThread; ///< The one that `here` is about, or 0.
} shortcut;

/// The parts of recorder.py's tuple of that name.
enum OpenCall { Frame, Call, Handled, BegunInPython, Parts };

/// What was looked up for the thread that came last. It outlives Python, so it has no destructor.
struct Thread {
    PyObject* key;
    PyObject* call; ///< Borrowed from latestByThread.
    sessions::CallRecord* record;
} here;

/// These are made as ctypes loads the library, which it does under the interpreter's lock.
const struct Words {
    PyObject* args = PyUnicode_InternFromString("args");
    PyObject* code = PyUnicode_InternFromString("f_code");
    PyObject* dtype = PyUnicode_InternFromString("dtype");
    PyObject* function = PyUnicode_InternFromString("fn");
    PyObject* groups = PyUnicode_InternFromString("groups");
    PyObject* isBackward = PyUnicode_InternFromString("is_backward");
    PyObject* kwargs = PyUnicode_InternFromString("kwargs");
    PyObject* latest = PyUnicode_InternFromString("latest");
    PyObject* locals = PyUnicode_InternFromString("f_locals");
    PyObject* number = PyUnicode_InternFromString("number");
    PyObject* shape = PyUnicode_InternFromString("shape");
} words;

std::int64_t now() {
    timespec time{};
    ::clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// Whether this thread can take the shortcut. If so, `here` is about it until Python code next runs.
bool isOpenHere() {
    const unsigned long thread = PyThread_get_thread_ident();
    if (!shortcut.isOpen || shortcut.knownThread == thread)
        return shortcut.isOpen;
    Owned key(PyLong_FromUnsignedLong(thread));
    const Owned latest = lookUp(shortcut.latestByThread, key.get());
    const Owned number = attribute(latest.get(), words.number);
    const long index = number ? PyLong_AsLong(number.get()) - shortcut.firstNumber : -1;
    if (index < 0)
        return false;
    Py_DecRef(here.key);
    here = {key.release(), latest.get(), shortcut.page + index};
    shortcut.knownThread = thread;
    return true;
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

bool beginCall(PyObject* frame) {
    const Owned latest = shared(here.call);
    const long inputs = attribute(frame, words.code).get() == shortcut.wrapperCode ? inputsIn(frame) : 0;
    if (inputs <= 0)
        return false;
    const Owned opened(PyTuple_Pack(Parts, frame, latest.get(), handledException().get(), &_Py_FalseStruct));
    // A collection of garbage may have let another thread run by now. Nothing below can start one.
    if (!opened || !isOpenHere() || here.call != latest.get() || shortcut.latestNumber >= shortcut.lastNumber)
        return false;
    sessions::CallRecord* before = shortcut.page + (shortcut.latestNumber - shortcut.firstNumber);
    const Owned number(PyLong_FromLong(shortcut.latestNumber + 1));
    if (before->flags != 0 || !number || PyDict_SetItem(shortcut.openCalls, here.key, opened.get()) != 0)
        return false;
    PyObject_SetAttr(here.call, words.number, number.get());
    if (before != here.record)
        PyObject_SetAttr(shortcut.log, words.latest, here.call);
    ++shortcut.latestNumber;
    here.record = before + 1;
    *here.record = {.start = now(), .inputs = static_cast<std::int32_t>(inputs)};
    return true;
}

bool endCall(PyObject* frame, PyObject* opened) {
    if (PyTuple_GetItem(opened, Frame) != frame)
        return true; // A compiled function inside another is no call of its own.
    if (PyTuple_GetItem(opened, BegunInPython) != &_Py_FalseStruct ||
        PyTuple_GetItem(opened, Handled) != handledException().get())
        return false;
    here.record->end = now();
    return PyDict_DelItem(shortcut.openCalls, here.key) == 0;
}

bool crossQuickly() {
    PyObject* frame = PyEval_GetFrame();
    if (!frame || !isOpenHere())
        return false;
    const Owned opened = lookUp(shortcut.openCalls, here.key);
    return opened ? endCall(frame, opened.get()) : beginCall(frame);
}

PyObject* cross(PyObject*, PyObject* setting) {
    if (crossQuickly())
        return call(shortcut.original, setting).release();
    return forgetException() ? call(shortcut.cross, setting).release() : nullptr;
}

PyObject* afterPlan(PyObject*, PyObject* plan) {
    if (!isOpenHere())
        return forgetException() ? call(shortcut.afterPlan, plan).release() : nullptr;
    const Owned groups = attribute(plan, words.groups);
    const Owned isBackward = attribute(groups ? plan : nullptr, words.isBackward);
    if (!isBackward)
        return nullptr;
    sessions::CallRecord& record = *here.record;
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

// A rank that Gloo or NCCL aborts, or that its launcher terminates, dies without running any more Python.
// This holds the signal up for a moment, while the thread of python/fusescope/job_watch.py writes down where
// the rank was.

#include "app/hooks/functions.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace fusescope::hooks {
namespace {

struct LastWords {
    pid_t process = 0;
    int ask = -1;
    int answer = -1;
    struct sigaction beforeAbort {};
} lastWords;

void holdUp(int signal) {
    // That thread needs the interpreter's lock, which the one that is held up here may have.
    constexpr int longestWaitMs = 1000;
    const auto number = static_cast<char>(signal);
    pollfd answer{lastWords.answer, POLLIN, 0};
    if (::getpid() == lastWords.process && ::write(lastWords.ask, &number, 1) == 1)
        ::poll(&answer, 1, longestWaitMs);
    struct sigaction usual {};
    ::sigaction(signal, signal == SIGABRT ? &lastWords.beforeAbort : &usual, nullptr);
    ::raise(signal);
}

/// Takes the pipe that it writes the signal's number to, and the one that it then waits on.
PyObject* holdUpSignals(PyObject*, PyObject* arguments) {
    if (PyArg_ParseTuple(arguments, "ii", &lastWords.ask, &lastWords.answer) == 0)
        return nullptr;
    lastWords.process = ::getpid();
    struct sigaction holding {};
    holding.sa_handler = holdUp;
    if (struct sigaction before{};
        ::sigaction(SIGABRT, &holding, &before) == 0 && before.sa_handler != holdUp)
        lastWords.beforeAbort = before;
    // A program that handles this one itself decides whether it ends.
    if (struct sigaction before{};
        ::sigaction(SIGTERM, nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
        ::sigaction(SIGTERM, &holding, nullptr);
    return none();
}

} // namespace

std::span<PyMethodDef> signalFunctions() {
    static auto functions =
        std::to_array<PyMethodDef>({{"hold_up_signals", holdUpSignals, METH_VARARGS, nullptr}});
    return functions;
}

} // namespace fusescope::hooks

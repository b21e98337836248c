// Notes the eager ops of one step: the Python stack of each, the tensors that pass between them, and the
// forward op of each backward op. importers/eager_graph.cpp makes a graph of that.
//
// It listens as the profiler does. A dispatch mode would see more with less code, but under one PyTorch
// chooses other kernels and Dynamo compiles nothing.
//
// A tensor is known by the address of its TensorImpl, which a later tensor may have again. An op's result
// replaces what was known of its address. The tensors that no op returns are told apart by their types, but
// for those that autograd unpacks: inside a backward function only its own gradients and results are trusted.

#include "app/hooks/functions.h"
#include "app/hooks/stacks.h"
#include "app/record/libtorch_layouts.h"
#include "core/run/range_roles.h"

#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <utility>

namespace fusescope::hooks {
namespace {

using run::RangeRole;

constexpr std::size_t mostOps = 100'000;

struct Tensor {
    const void* address = nullptr;
    std::string type;
};

struct Op {
    std::string name;
    int frame = -1;
    int forward = -1;
    int flags = 0;
    std::vector<int> inputs;
    std::vector<int> outputs;
};

struct Tracer {
    std::mutex mutex; ///< The interpreter's lock is never waited for under it.
    std::int64_t generation = 0;
    Stacks stacks{true};
    std::vector<Op> ops;
    std::vector<Tensor> values;
    std::unordered_map<const void*, int> latest; ///< The value that each address last had.
    std::map<std::pair<std::uint64_t, std::int64_t>, int> forwardOps; ///< By thread and sequence number.
};
Tracer& tracer = *new Tracer;

struct Listener {
    std::int64_t generation = 0;
    const libtorch::Range* inside = nullptr; ///< The op or mark, within which nothing is heard.
    int op = -1;
    std::int64_t firstSequence = 0;
    int engines = 0; ///< A reentrant checkpoint has a backward pass inside another.
    int forward = -1;
    const libtorch::Range* backwardFunction = nullptr;
    std::set<const void*> trusted;
};

Listener& listener() {
    thread_local Listener own;
    if (own.generation != tracer.generation)
        own = {.generation = tracer.generation};
    return own;
}

struct Torch {
    template <class Function>
    static Function* named(const char* name) {
        return libtorch::symbol<Function>(name);
    }

    std::uint64_t (*thread)() = named<std::uint64_t()>("_ZN2at14RecordFunction15currentThreadIdEv");
    std::int64_t (*sequence)() = named<std::int64_t()>("_ZN2at15sequence_number4peekEv");
    bool (*hasGrad)() = named<bool()>("_ZN3c108GradMode10is_enabledEv");
    bool (*isTensorList)(const libtorch::Value*) =
        named<bool(const libtorch::Value*)>("_ZNK3c106IValue12isTensorListEv");
    std::shared_ptr<void> (*typeOf)(const void*) =
        named<std::shared_ptr<void>(const void*)>("_ZN3c1010TensorType6createERKN2at6TensorE");
    void (*print)(std::ostream&,
                  const void*) = named<void(std::ostream&, const void*)>("_ZN3c10lsERSoRKNS_4TypeE");
    const void* undefined = named<void>("_ZN3c1019UndefinedTensorImpl10_singletonE");
};

const Torch& torch() {
    static const Torch only;
    return only;
}

Tensor describe(const void* address) try {
    std::ostringstream text;
    torch().print(text, torch().typeOf(static_cast<const void*>(&address)).get());
    std::string type = text.str();
    constexpr std::string_view changing = "requires_grad=0, ";
    if (const std::size_t at = type.find("requires_grad="); at != std::string::npos)
        type.erase(at, changing.size());
    return {address, std::move(type)};
} catch (const std::exception&) { // Its sizes are symbolic.
    return {address, "Tensor"};
}

void addTensors(std::span<const libtorch::Value> values, std::vector<Tensor>& tensors) {
    for (const libtorch::Value& value : values)
        if (value.tag == libtorch::Value::tensorTag && value.payload != torch().undefined)
            tensors.push_back(describe(value.payload));
        else if (torch().isTensorList(&value))
            addTensors(static_cast<const libtorch::List*>(value.payload)->items, tensors);
}

int addValue(Tensor tensor) {
    const int row = tracer.latest[tensor.address] = static_cast<int>(tracer.values.size());
    tracer.values.push_back(std::move(tensor));
    return row;
}

void addInputs(const Listener& own, std::vector<Tensor> tensors, Op& op) {
    for (Tensor& tensor : tensors) {
        if (own.backwardFunction != nullptr && (op.flags & run::Recomputes) == 0 &&
            !own.trusted.contains(tensor.address))
            continue;
        const auto known = tracer.latest.find(tensor.address);
        op.inputs.push_back(known != tracer.latest.end() && tracer.values[known->second].type == tensor.type
                                ? known->second
                                : addValue(std::move(tensor)));
    }
}

void addOutputs(Listener& own, std::vector<Tensor> tensors, Op& op) {
    for (Tensor& tensor : tensors) {
        if (own.backwardFunction != nullptr)
            own.trusted.insert(tensor.address);
        op.outputs.push_back(addValue(std::move(tensor)));
    }
}

void beginBackwardFunction(Listener& own, const libtorch::Range& range) {
    own.backwardFunction = &range;
    own.trusted.clear();
    for (const libtorch::Value& gradient : std::span(range.firstInput, range.inputs))
        own.trusted.insert(gradient.payload);
    const std::lock_guard lock(tracer.mutex);
    const auto forward = tracer.forwardOps.find({range.forwardThread, range.sequence});
    own.forward = forward != tracer.forwardOps.end() ? forward->second : -1;
}

template <bool IsBackwardFunction>
std::unique_ptr<libtorch::Context> begun(const libtorch::Range& range) {
    Listener& own = listener();
    if (own.inside != nullptr)
        return nullptr;
    const char* name = libtorch::nameOf(range);
    const RangeRole role = run::roleOfRange(name);
    own.engines += role == RangeRole::Engine ? 1 : 0;
    if (IsBackwardFunction)
        beginBackwardFunction(own, range);
    if (run::hidesOps(role)) {
        own.inside = &range;
        own.op = -1;
        own.firstSequence = torch().sequence();
    }
    if (!run::isListed(role) || tracer.ops.size() >= mostOps)
        return nullptr;
    const bool recomputes = own.engines > 0 && !IsBackwardFunction && torch().hasGrad();
    Op op{name, own.forward < 0 || recomputes ? tracer.stacks.innermostFrame() : -1, own.forward,
          (own.engines > 0 ? run::InBackward : 0) | (recomputes ? run::Recomputes : 0) |
              (own.engines == 0 && isInCompiledCall() ? run::InCompiledCall : 0)};
    std::vector<Tensor> inputs;
    if (role == RangeRole::Op)
        addTensors({range.firstInput, range.inputs}, inputs);
    const std::lock_guard lock(tracer.mutex);
    addInputs(own, std::move(inputs), op);
    const auto row = static_cast<int>(tracer.ops.size());
    own.op = own.inside != nullptr ? row : -1;
    if (role == RangeRole::Function && !IsBackwardFunction && range.sequence >= 0)
        tracer.forwardOps[{torch().thread(), range.sequence}] = row;
    tracer.ops.push_back(std::move(op));
    return nullptr;
}

void ended(const libtorch::Range& range, libtorch::Context* /*context*/) {
    Listener& own = listener();
    if (own.backwardFunction == &range)
        own.backwardFunction = nullptr;
    if (own.inside == nullptr && own.engines > 0 &&
        run::roleOfRange(libtorch::nameOf(range)) == RangeRole::Engine) {
        --own.engines;
        own.forward = -1;
    }
    if (own.inside != &range)
        return;
    std::vector<Tensor> outputs;
    addTensors(range.outputs, outputs);
    own.inside = nullptr;
    const std::lock_guard lock(tracer.mutex);
    if (own.op < 0 && own.engines > 0) // A compiled backward graph makes its results with no op.
        tracer.latest.clear();
    if (own.op < 0 || own.generation != tracer.generation)
        return;
    addOutputs(own, std::move(outputs), tracer.ops[own.op]);
    for (std::int64_t number = own.firstSequence; number < torch().sequence(); ++number)
        tracer.forwardOps[{torch().thread(), number}] = own.op;
}

std::vector<Tensor> tensorsAt(PyObject* addresses) {
    std::vector<Tensor> tensors;
    for (Py_ssize_t at = 0; at < PyList_Size(addresses); ++at)
        tensors.push_back(describe(PyLong_AsVoidPtr(PyList_GetItem(addresses, at))));
    return tensors;
}

/// Just after a compiled graph has run, with the addresses of what it was given and gave.
PyObject* noteGraph(PyObject*, PyObject* arguments) {
    PyObject *given = nullptr, *made = nullptr;
    if (PyArg_ParseTuple(arguments, "OO", &given, &made) == 0)
        return nullptr;
    std::vector<Tensor> inputs = tensorsAt(given);
    std::vector<Tensor> outputs = tensorsAt(made);
    const std::lock_guard lock(tracer.mutex);
    if (Listener& own = listener(); own.op >= 0 && own.inside == nullptr) {
        addInputs(own, std::move(inputs), tracer.ops[own.op]);
        addOutputs(own, std::move(outputs), tracer.ops[own.op]);
    }
    return none();
}

thread_local std::vector<std::uint64_t> callbacks;

PyObject* startTracing(PyObject*, PyObject*) {
    using libtorch::Callback;
    for (Callback callback : {Callback{begun<false>, ended}, Callback{begun<true>, ended}}) {
        callback.scopes.at(callbacks.size() % 2 == 0 ? Callback::Function : Callback::BackwardFunction) =
            true;
        callback.needsInputs = callback.needsOutputs = true;
        callbacks.push_back(libtorch::addCallback(callback));
    }
    return none();
}

/// On the thread that started it. Returns the frames, the ops and the values.
PyObject* stopTracing(PyObject*, PyObject*) {
    for (const std::uint64_t callback : std::exchange(callbacks, {}))
        libtorch::removeCallback(callback);
    std::unique_lock lock(tracer.mutex);
    ++tracer.generation;
    const auto ops = std::exchange(tracer.ops, {});
    const auto values = std::exchange(tracer.values, {});
    tracer.latest.clear();
    tracer.forwardOps.clear();
    lock.unlock();
    PyObject* frames = tracer.stacks.list();
    tracer.stacks.clear();
    return Py_BuildValue("(NNN)", frames,
                         listOf(ops,
                                [](const Op& op) {
                                    return Py_BuildValue("(siiiNN)", op.name.c_str(), op.frame, op.forward,
                                                         op.flags, listOf(op.inputs, PyLong_FromLong),
                                                         listOf(op.outputs, PyLong_FromLong));
                                }),
                         listOf(values, [](const Tensor& value) {
                             return Py_BuildValue("(ks)", reinterpret_cast<std::uintptr_t>(value.address),
                                                  value.type.c_str());
                         }));
}

} // namespace

std::span<PyMethodDef> tracerFunctions() {
    static auto functions = std::to_array<PyMethodDef>({{"start_tracing", startTracing, METH_NOARGS, nullptr},
                                                        {"stop_tracing", stopTracing, METH_NOARGS, nullptr},
                                                        {"note_graph", noteGraph, METH_VARARGS, nullptr}});
    return functions;
}

} // namespace fusescope::hooks

#include "app/hooks/stacks.h"

#include "app/hooks/functions.h"

#include <utility>
#include <vector>

namespace fusescope::hooks {

int Stacks::rowOf(const Frame& frame) {
    const auto [row, isNew] = frames_.try_emplace(frame, static_cast<int>(frames_.size()));
    if (isNew) {
        Py_IncRef(frame.code);
        Py_IncRef(frame.owner);
    }
    return row->second;
}

int Stacks::innermostFrame() {
    if (PyGILState_GetThisThreadState() == nullptr)
        return -1;
    const PyGILState_STATE state = PyGILState_Ensure();
    int row = -1;
    {
        const ExceptionAside aside;
        std::vector<Frame> stack;
        for (Owned frame = shared(currentFrame()); frame; frame = callerOf(frame.get())) {
            const Owned code = attribute(frame.get(), words.code);
            const Owned line = attribute(frame.get(), words.line);
            const Owned owner = withOwners_ && hasOwner(code.get())
                                    ? item(attribute(frame.get(), words.locals).get(), words.self)
                                    : nullptr;
            stack.push_back(
                {-1, code.get(), line.get() == Py_None ? 0 : PyLong_AsLong(line.get()), owner.get()});
            PyErr_Clear();
        }
        for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame)
            row = rowOf({row, frame->code, frame->line, frame->owner});
    }
    PyGILState_Release(state);
    return row;
}

PyObject* Stacks::list() const {
    std::vector<Frame> frames(frames_.size());
    for (const auto& [frame, row] : frames_)
        frames[row] = frame;
    return listOf(frames, [](const Frame& frame) {
        return Py_BuildValue("(iOlO)", frame.caller, frame.code, frame.line,
                             frame.owner != nullptr ? frame.owner : Py_None);
    });
}

void Stacks::clear() {
    for (const auto& entry : std::exchange(frames_, {})) {
        Py_DecRef(entry.first.code);
        Py_DecRef(entry.first.owner);
    }
}

} // namespace fusescope::hooks

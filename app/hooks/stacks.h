#pragma once

#include "app/hooks/python_api.h"

#include <map>

namespace fusescope::hooks {

template <class Rows, class Convert>
PyObject* listOf(const Rows& rows, Convert convert) {
    PyObject* list = PyList_New(0);
    for (const auto& row : rows)
        PyList_Append(list, Owned(convert(row)).get());
    return list;
}

/// Python stacks as a tree of frames, for Places.of_frames in python/fusescope/places.py. The interpreter's
/// lock guards it.
class Stacks {
public:
    /// With owners, each frame of a module or an optimizer keeps that alive until clear().
    explicit Stacks(bool withOwners) : withOwners_(withOwners) {}

    /// Takes the lock. -1 on a thread that runs no Python.
    int innermostFrame();
    /// Each frame's caller, code, line and owner. A caller comes before what it calls.
    PyObject* list() const;
    void clear();

private:
    struct Frame {
        int caller = -1;
        PyObject* code = nullptr;
        long line = 0;
        PyObject* owner = nullptr;
        auto operator<=>(const Frame&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
    };

    int rowOf(const Frame& frame);

    bool withOwners_;
    std::map<Frame, int> frames_; ///< With a reference to each code and owner.
};

} // namespace fusescope::hooks

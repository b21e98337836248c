// Qt is not built with ThreadSanitizer, which so cannot see that a job or a queued call comes after whoever
// handed it over. These take the place of Qt 6.4's two functions for that, and add an ordering that it can
// see.

#include <QObject>

#include <array>
#include <atomic>
#include <dlfcn.h>
#include <functional>
#include <memory>

#define START_JOB "_ZN11QThreadPool5startESt8functionIFvvEEi"
#define INVOKE                                                                                               \
    "_ZN11QMetaObject16invokeMethodImplEP7QObjectPN9QtPrivate15QSlotObjectBaseEN2Qt14ConnectionTypeEPv"

using Slot = QtPrivate::QSlotObjectBase;

void startJob(void* pool, std::function<void()> job, int priority) __asm__(START_JOB);
bool invoke(QObject* receiver, Slot* slot, Qt::ConnectionType type, void* result) __asm__(INVOKE);

namespace {

/// Its own allocation is the first thing that the other thread touches, so the ordering lives outside it.
std::atomic<int>& orderingOf(const void* handed) {
    static std::array<std::atomic<int>, 4093> orderings;
    return orderings[reinterpret_cast<std::uintptr_t>(handed) % orderings.size()];
}

class HandedSlot : public Slot {
public:
    explicit HandedSlot(Slot* inner) : Slot(dispatch), inner_(inner) { ++orderingOf(this); }

private:
    static void dispatch(int operation, Slot* base, QObject* receiver, void** arguments, bool* /*equal*/) {
        orderingOf(base).load();
        auto* self = static_cast<HandedSlot*>(base);
        if (operation == Call) {
            self->inner_->call(receiver, arguments);
        } else if (operation == Destroy) {
            self->inner_->destroyIfLastRef();
            delete self;
        }
    }

    Slot* inner_;
};

} // namespace

void startJob(void* pool, std::function<void()> job, int priority) {
    static auto* const original = reinterpret_cast<decltype(&startJob)>(dlsym(RTLD_NEXT, START_JOB));
    auto* handed = new std::function<void()>(std::move(job));
    // Small enough for std::function to hold in place, so that nothing watched is read before the ordering.
    const auto run = [handed] {
        orderingOf(handed).load();
        (*std::unique_ptr<std::function<void()>>(handed))();
    };
    ++orderingOf(handed);
    original(pool, run, priority);
}

bool invoke(QObject* receiver, Slot* slot, Qt::ConnectionType type, void* result) {
    static auto* const original = reinterpret_cast<decltype(&invoke)>(dlsym(RTLD_NEXT, INVOKE));
    return original(receiver, new HandedSlot(slot), type, result);
}

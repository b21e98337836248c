#pragma once

#include <QCoreApplication>
#include <QThreadPool>

#include <future>
#include <memory>

namespace fusescope::ui {

/// Jobs may wait for an index that another is building, so even two cores get several threads.
inline QThreadPool& backgroundJobs() {
    QThreadPool& pool = *QThreadPool::globalInstance();
    pool.setMaxThreadCount(std::max(pool.maxThreadCount(), 4));
    return pool;
}

/// Work off the UI thread, of which only the latest is answered, and none once this is destroyed.
class LatestJob {
public:
    /// `work` must own all that it reads. `done` gets its result on the UI thread; `quick` work is done at
    /// once, which spares a frame with nothing in it. What `work` throws is thrown on the UI thread.
    template <class Work, class Done>
    void start(bool quick, const Work& work, const Done& done) {
        cancel();
        if (quick)
            return done(work());
        ticket_ = std::make_shared<bool>();
        backgroundJobs().start([this, ticket = std::weak_ptr(ticket_), work, done] {
            if (ticket.expired())
                return;
            std::packaged_task<decltype(work())()> task(work);
            const auto result = std::make_shared<std::future<decltype(work())>>(task.get_future());
            task();
            QMetaObject::invokeMethod(QCoreApplication::instance(), [this, ticket, result, done] {
                if (ticket.expired())
                    return;
                cancel();
                done(result->get());
            });
        });
    }

    void cancel() { ticket_.reset(); }
    bool isBusy() const { return ticket_ != nullptr; }

private:
    std::shared_ptr<bool> ticket_;
};

} // namespace fusescope::ui

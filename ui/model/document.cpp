#include "ui/model/document.h"

#include "core/analysis/facts/times.h"
#include "core/support/error.h"
#include "ui/model/plain_text.h"

namespace fusescope::ui {

Document::Document(std::shared_ptr<const sessions::Session> shared, std::size_t position, QString path)
    : session_(std::move(shared)), position_(position), path_(std::move(path)) {}

DocumentPtr Document::create(std::vector<run::Run> runs, QString path) {
    auto shared = std::make_shared<const sessions::Session>(sessions::Session{std::move(runs)});
    return DocumentPtr(new Document(std::move(shared), 0, std::move(path)));
}

DocumentPtr Document::create(run::Run run) {
    std::vector<run::Run> runs;
    runs.push_back(std::move(run));
    return create(std::move(runs));
}

std::shared_ptr<const analysis::Overview> Document::buildOverview() const {
    std::call_once(job_->built, [&] { job_->value = std::make_shared<const analysis::Job>(runs()); });
    return std::make_shared<const analysis::Overview>(run(), job_->value);
}

DocumentPtr Document::with(run::Run added) const {
    auto grown = std::make_shared<sessions::Session>(*session_);
    grown->runs.push_back(std::move(added));
    std::shared_ptr<Document> document(new Document(grown, runs().size(), path_));
    document->grownFrom_ = session_;
    return document;
}

bool Document::continues(const Document& earlier) const {
    return session_ == earlier.session_ || grownFrom_.lock() == earlier.session_;
}

DocumentPtr Document::withRun(std::size_t position) const {
    std::shared_ptr<Document> document(new Document(session_, position, path_));
    document->grownFrom_ = grownFrom_;
    document->job_ = job_;
    return document;
}

Document::Slot& Document::slot(std::type_index type) const {
    const std::scoped_lock lock(mutex_);
    return indexes_[type];
}

QString Document::environment(const std::string& key) const {
    return QString::fromStdString(run::fact(run(), key));
}

QString Document::timesLabel() const {
    return QString::fromStdString(analysis::timesLabel(run()));
}

QString Document::timesExplanation() const {
    return QString::fromStdString(analysis::timesExplanation(run()));
}

} // namespace fusescope::ui

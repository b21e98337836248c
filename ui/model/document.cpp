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

DocumentPtr Document::create(sessions::SessionInPart read, QString path, const Document* earlier) {
    std::shared_ptr<Document> document(
        new Document(std::make_shared<const sessions::Session>(std::move(read.session)), 0, std::move(path)));
    document->excerpts_ = std::make_shared<const Excerpts>(std::move(read.excerpts));
    if (earlier != nullptr)
        document->grownFrom_ = earlier->session_;
    // Damage shows here, where it can be reported, and not when another run is chosen.
    for (const auto& [position, excerpt] : *document->excerpts_)
        const reports::StoredOverview checked(excerpt, document->runs()[position]);
    return document;
}

sessions::Session Document::wholeSession() const {
    if (isWhole())
        return *session_;
    sessions::Session whole = sessions::readSession(toPath(path_));
    for (const auto& [position, excerpt] : *excerpts_)
        if (whole.runs.size() != runs().size() ||
            whole.runs[position].trace.events.size() != excerpt.wholeEvents)
            throw UserError(path_.toStdString() +
                            " has changed since it was opened, and only a part of it had been read.");
    return whole;
}

const sessions::Excerpt* Document::excerpt() const {
    const auto found = excerpts_->find(position_);
    return found == excerpts_->end() ? nullptr : &found->second;
}

std::shared_ptr<const analysis::Overview> Document::buildOverview() const {
    auto overview = std::make_shared<analysis::Overview>(run(), isWhole() ? std::span(runs())
                                                                          : std::span<const run::Run>());
    if (const sessions::Excerpt* part = excerpt()) {
        overview->findings = reports::StoredOverview(*part, run()).findings;
        for (ir::GroupId id = 1; id <= overview->groups.size(); ++id)
            overview->groups[id].neverRan = false;
    }
    return overview;
}

DocumentPtr Document::with(run::Run added) const {
    auto grown = std::make_shared<sessions::Session>(wholeSession());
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
    document->excerpts_ = excerpts_;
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

#include "ui/model/notes.h"

#include "importers/output.h"

namespace fusescope::ui {

using run::Note;

Notes::Notes(Selection& selection, QObject* parent) : QObject(parent), selection_(selection) {
    connect(&selection, &Selection::documentChanged, this, &Notes::followDocument);
}

void Notes::followDocument() {
    const DocumentPtr previous = std::exchange(document_, selection_.document());
    if (!previous || !document_ || !document_->continues(*previous)) {
        edited_.clear();
        known_ = document_ ? importers::notesIn(document_->session()) : std::set<std::string>();
        savedRevision_ = ++revision_;
    }
    emit changed();
}

std::vector<Note> Notes::shown() const {
    if (!document_)
        return {};
    const auto found = edited_.find(document_->runPosition());
    const Table<Note>& saved = document_->run().notes;
    return found != edited_.end() ? found->second : std::vector(saved.begin(), saved.end());
}

void Notes::setShown(std::vector<Note> notes) {
    if (notes == shown())
        return;
    for (const Note& note : notes)
        known_.insert(note.text);
    edited_[document_->runPosition()] = std::move(notes);
    ++revision_;
    emit changed();
}

void Notes::setLocked(bool locked) {
    if (std::exchange(locked_, locked) != locked)
        emit changed();
}

void Notes::markSaved(int revision) {
    savedRevision_ = std::max(savedRevision_, revision);
    emit changed();
}

std::function<sessions::Session()> Notes::snapshot() const {
    const TimeRange range = selection_.range().value_or(TimeRange());
    const run::SavedSelection selected{selection_.plan(), selection_.node(), selection_.eventId(),
                                       selection_.call(), range.start,       range.end};
    return [document = document_, edited = edited_, selected] {
        sessions::Session session = document->session();
        for (const auto& [position, notes] : edited) {
            session.runs[position].notes = {};
            for (const Note& note : notes)
                session.runs[position].notes.add(note);
        }
        for (run::Run& run : session.runs)
            run.selections = {};
        session.runs[document->runPosition()].selections.add(selected);
        return session;
    };
}

DocumentPtr atSavedRun(DocumentPtr document) {
    for (std::size_t position = 1; position < document->runs().size(); ++position)
        if (!document->runs()[position].selections.empty())
            return document->withRun(position);
    return document;
}

bool restoreSelection(Selection& selection) {
    const auto& selections = selection.document()->run().selections;
    const run::SavedSelection saved = selections.empty() ? run::SavedSelection() : selections[1];
    const bool hasRange = saved.start < saved.end;
    if (!saved.node && !saved.event && !saved.call && !hasRange && saved.plan <= 1)
        return false;
    selection.selectPlan(saved.plan);
    selection.selectCall(saved.call);
    if (saved.event)
        selection.selectEvent(saved.event);
    else if (saved.node)
        selection.selectNode(saved.node);
    if (hasRange)
        selection.selectRange(TimeRange{saved.start, saved.end});
    return true;
}

} // namespace fusescope::ui

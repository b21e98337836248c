#pragma once

#include "ui/model/document.h"

/// Events in words. All of it is plain text unless it says otherwise.
namespace fusescope::ui {

/// What is written on its slice: a kernel's short name, a group's kernel, a node's kind and module.
QString eventLabel(const Document& document, const run::Event& event);

struct Fact {
    QString name;
    QString value;
    run::EventId event = 0; ///< The one that the value names.
};

std::vector<Fact> describeEvent(const Document& document, run::EventId id);
std::vector<Fact> describeCall(const Document& document, run::CallId id);
/// Rich text: a heading over a table. Values longer than `longest` characters are cut short.
QString factsAsHtml(const QString& heading, const std::vector<Fact>& facts, int longest);

} // namespace fusescope::ui

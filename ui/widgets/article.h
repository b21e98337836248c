#pragma once

#include "core/support/table.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QStringList>

namespace fusescope::ui {

/// Rich text whose markup is all ours: plain text becomes Html only by being escaped.
class Html {
public:
    Html() = default;
    Html(const QString& text) : markup_(escaped(text)) {} // NOLINT(google-explicit-constructor)
    Html(const std::string& text) : Html(qs(text)) {}     // NOLINT(google-explicit-constructor)
    Html(const char* text) : Html(QString(text)) {}       // NOLINT(google-explicit-constructor)

    static Html fromMarkup(QString markup);
    const QString& markup() const { return markup_; }
    bool isEmpty() const { return markup_.isEmpty(); }
    Html& operator+=(const Html& more);
    friend Html operator+(Html first, const Html& second) { return first += second; }

private:
    QString markup_;
};

/// What a link leads to.
enum class Target {
    Node,
    Event,
    Call,
    Plan,
    Pass,
    Source,
    Finding,
    Verify,
    Try,
    RunAgain,
    RunBefore,
    Launches,
    Tab ///< Its id is a LinkedTab.
};
enum class LinkedTab { Job, Memory, StartUp, Roofline, Estimate };

namespace html {
Html link(Target target, Id id, const Html& text);
/// A link that does something, and looks it.
Html button(Target target, Id id, const QString& text);
Html code(const Html& text);
Html strong(const Html& text);
Html colored(const Html& text, const QColor& color);
Html muted(const Html& text);
/// Followed by a space.
Html icon(Role role);
Html icon(const QString& name);
/// At most `limit` of them, and then how many more there are.
Html list(const std::vector<Html>& items, const Html& separator, std::size_t limit = 12);
} // namespace html

/// A page of headings, paragraphs and tables, for a ArticleView.
class Article {
public:
    void title(const Html& text, const Html& subtitle = {});
    void section(const QString& heading);
    void paragraph(const Html& text);
    void codeBlock(const Html& text);
    /// A labelled value. Consecutive ones line up; an empty one is left out.
    void field(const Html& label, const Html& value);
    void table(const std::vector<Html>& header, const std::vector<std::vector<Html>>& rows);
    void rule();

    QString markup() const;

private:
    void append(const QString& block);

    QString body_;
    QString fields_;
};

} // namespace fusescope::ui

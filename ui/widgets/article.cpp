#include "ui/widgets/article.h"

#include "core/support/text.h"

namespace fusescope::ui {
namespace {

Html wrapped(const QString& before, const Html& text, const QString& after) {
    return text.isEmpty() ? Html() : Html::fromMarkup(before + text.markup() + after);
}

Html image(const QString& url) {
    return Html::fromMarkup("<img src='" + url +
                            "' width='15' height='15' style='vertical-align:middle'>&nbsp;");
}

QString tableRow(const std::vector<Html>& cells) {
    QString row = "<tr>";
    for (const Html& cell : cells)
        row += "<td style='padding:2px 12px 2px 0'>" + cell.markup() + "</td>";
    return row + "</tr>";
}

QString tableOf(const QString& rows) {
    return rows.isEmpty() ? QString() : "<table cellspacing='0' style='margin-top:3px'>" + rows + "</table>";
}

} // namespace

Html Html::fromMarkup(QString markup) {
    Html result;
    result.markup_ = std::move(markup);
    return result;
}

Html& Html::operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
}

Html html::link(Target target, Id id, const Html& text) {
    const QString address = QString("go:%1/%2").arg(static_cast<int>(target)).arg(id);
    return wrapped("<a href='" + address +
                       "' style='text-decoration:none; color:" + theme().colors().accent.name() + "'>",
                   text, "</a>");
}

Html html::button(Target target, Id id, const QString& text) {
    const QChar space = QChar::Nbsp;
    return link(
        target, id,
        wrapped("<span style='font-weight:600; background-color:" + theme().colors().related.name() + "'>",
                QString(2, space) + QString(text).replace(' ', space) + QString(2, space), "</span>"));
}

Html html::code(const Html& text) {
    const QFont font = Theme::codeFont();
    return wrapped(QString("<span style='font-family:\"%1\"; font-size:%2pt; white-space:pre-wrap'>")
                       .arg(font.family())
                       .arg(font.pointSizeF()),
                   text, "</span>");
}

Html html::strong(const Html& text) {
    return wrapped("<span style='font-weight:600'>", text, "</span>");
}

Html html::colored(const Html& text, const QColor& color) {
    return wrapped("<span style='color:" + color.name() + "'>", text, "</span>");
}

Html html::muted(const Html& text) {
    return colored(text, theme().colors().muted);
}

Html html::icon(Role role) {
    return image("role:" + QString::number(static_cast<int>(role)));
}

Html html::icon(const QString& name) {
    return image("icon:" + name);
}

Html html::list(const std::vector<Html>& items, const Html& separator, std::size_t limit) {
    Html result;
    for (std::size_t at = 0; at < std::min(items.size(), limit); ++at)
        result += at ? separator + items[at] : items[at];
    if (items.size() > limit)
        result += separator +
                  muted("and " + formatCount(static_cast<std::int64_t>(items.size() - limit)) + " more");
    return result;
}

void Article::title(const Html& text, const Html& subtitle) {
    append("<p style='margin:0; font-size:12pt; font-weight:600'>" + text.markup() + "</p>");
    append(wrapped("<p style='margin:2px 0 4px 0'>", html::muted(subtitle), "</p>").markup());
}

void Article::section(const QString& heading) {
    append("<p style='margin:14px 0 0 0; font-size:8pt; font-weight:600'>" +
           html::muted(heading.toUpper()).markup() + "</p>");
}

void Article::paragraph(const Html& text) {
    append(wrapped("<p style='margin:4px 0 0 0; line-height:112%'>", text, "</p>").markup());
}

void Article::codeBlock(const Html& text) {
    append(wrapped("<table width='100%' cellspacing='0' cellpadding='6' style='margin-top:5px' bgcolor='" +
                       theme().colors().window.name() + "'><tr><td>",
                   html::code(text), "</td></tr></table>")
               .markup());
}

void Article::field(const Html& label, const Html& value) {
    if (!value.isEmpty())
        fields_ += tableRow({wrapped("<nobr>", html::muted(label), "</nobr>"), value});
}

void Article::table(const std::vector<Html>& header, const std::vector<std::vector<Html>>& rows) {
    std::vector<Html> labels;
    labels.reserve(header.size());
    for (const Html& label : header)
        labels.push_back(html::muted(label));
    QString all = tableRow(labels);
    for (const auto& row : rows)
        all += tableRow(row);
    append(tableOf(all));
}

void Article::rule() {
    append("<table width='100%' cellspacing='0' style='margin-top:10px; margin-bottom:8px'><tr>"
           "<td style='font-size:1px; border-bottom:1px solid " +
           theme().colors().border.name() + "'></td></tr></table>");
}

void Article::append(const QString& block) {
    body_ += tableOf(std::exchange(fields_, {})) + block;
}

QString Article::markup() const {
    return body_ + tableOf(fields_);
}

} // namespace fusescope::ui

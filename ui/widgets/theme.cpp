#include "ui/widgets/theme.h"

#include "core/ir/kinds.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QIconEngine>
#include <QPainter>
#include <QPalette>
#include <QSvgRenderer>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace fusescope::ui {
namespace {

constexpr Colors lightColors() {
    return {.window = QColor(0xf3, 0xf4, 0xf7),
            .base = QColor(0xff, 0xff, 0xff),
            .canvas = QColor(0xfb, 0xfb, 0xfd),
            .raised = QColor(0xea, 0xed, 0xf2),
            .border = QColor(0xd8, 0xdc, 0xe4),
            .edge = QColor(0x8d, 0x96, 0xa6),
            .text = QColor(0x1c, 0x22, 0x2e),
            .muted = QColor(0x62, 0x6c, 0x7e),
            .accent = QColor(0x25, 0x63, 0xeb),
            .related = QColor(0xdd, 0xe8, 0xfe),
            .added = QColor(0x15, 0x80, 0x3d),
            .removed = QColor(0xd0, 0x2f, 0x3a),
            .changed = QColor(0xa8, 0x62, 0x00),
            .compile = QColor(0x0b, 0x84, 0xb8),
            .keyword = QColor(0x93, 0x33, 0xc4),
            .type = QColor(0x0d, 0x77, 0x80),
            .literal = QColor(0xb4, 0x53, 0x09),
            .function = QColor(0x1d, 0x56, 0xd0)};
}

constexpr Colors darkColors() {
    return {.window = QColor(0x15, 0x17, 0x1c),
            .base = QColor(0x1d, 0x20, 0x27),
            .canvas = QColor(0x19, 0x1b, 0x21),
            .raised = QColor(0x2a, 0x2e, 0x38),
            .border = QColor(0x32, 0x37, 0x43),
            .edge = QColor(0x6d, 0x77, 0x89),
            .text = QColor(0xe3, 0xe6, 0xed),
            .muted = QColor(0x97, 0xa0, 0xb1),
            .accent = QColor(0x6a, 0xa1, 0xff),
            .related = QColor(0x25, 0x38, 0x5c),
            .added = QColor(0x56, 0xd0, 0x82),
            .removed = QColor(0xff, 0x7b, 0x82),
            .changed = QColor(0xf0, 0xb4, 0x4c),
            .compile = QColor(0x4c, 0xbf, 0xee),
            .keyword = QColor(0xd0, 0x9b, 0xf7),
            .type = QColor(0x5c, 0xcf, 0xd0),
            .literal = QColor(0xf2, 0xb0, 0x70),
            .function = QColor(0x86, 0xb4, 0xff)};
}

/// Paints on demand, so that an icon is sharp at any scale and follows the theme.
class PaintedIcon : public QIconEngine {
public:
    using Paint = std::function<void(QPainter&, const QRectF&)>;
    explicit PaintedIcon(Paint draw) : draw_(std::move(draw)) {}

    QIconEngine* clone() const override { return new PaintedIcon(draw_); }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State) override {
        const double side = std::min(rect.width(), rect.height());
        QRectF square(0, 0, side, side);
        square.moveCenter(QRectF(rect).center());
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setOpacity(mode == QIcon::Disabled ? 0.35 : 1);
        draw_(*painter, square);
        painter->restore();
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap result(size);
        result.fill(Qt::transparent);
        QPainter painter(&result);
        paint(&painter, result.rect(), mode, state);
        return result;
    }

private:
    Paint draw_;
};

QByteArray resource(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

QPalette paletteOf(const Colors& colors) {
    QPalette palette(colors.base, colors.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText,
                            QPalette::HighlightedText, QPalette::ToolTipText}) {
        palette.setColor(role, colors.text);
        palette.setColor(QPalette::Disabled, role, blend(colors.window, colors.muted, 0.6));
    }
    palette.setColor(QPalette::Base, colors.base);
    palette.setColor(QPalette::AlternateBase, colors.canvas);
    palette.setColor(QPalette::ToolTipBase, colors.base);
    palette.setColor(QPalette::PlaceholderText, colors.muted);
    palette.setColor(QPalette::Highlight, colors.related);
    palette.setColor(QPalette::Link, colors.accent);
    palette.setColor(QPalette::Mid, colors.border);
    return palette;
}

QString styleSheetOf(const Colors& colors) {
    QString sheet = QString::fromUtf8(resource(":/theme.qss"));
    const std::initializer_list<std::pair<const char*, QColor>> names = {
        {"@window", colors.window},
        {"@base", colors.base},
        {"@raised", colors.raised},
        {"@border", colors.border},
        {"@edge", colors.edge},
        {"@text", colors.text},
        {"@muted", colors.muted},
        {"@accent", colors.accent},
        {"@related", colors.related},
        {"@removed", colors.removed},
        {"@errorTint", blend(colors.base, colors.removed, 0.12)},
        {"@warningTint", blend(colors.base, colors.changed, 0.13)}};
    for (const auto& [name, color] : names)
        sheet.replace(name, color.name());
    return sheet;
}

QFont preferredFont(const QString& family, QFontDatabase::SystemFont otherwise, double points) {
    QFont font = QFontDatabase::hasFamily(family) ? QFont(family) : QFontDatabase::systemFont(otherwise);
    font.setPointSizeF(points);
    return font;
}

QPainterPath polygon(const QPolygonF& corners) {
    QPainterPath path;
    path.addPolygon(corners);
    path.closeSubpath();
    return path;
}

} // namespace

Theme& theme() {
    static Theme instance;
    return instance;
}

QColor blend(const QColor& under, const QColor& over, double opacity) {
    const auto mix = [opacity](int from, int to) {
        return static_cast<int>(std::lround(from + (to - from) * opacity));
    };
    return {mix(under.red(), over.red()), mix(under.green(), over.green()), mix(under.blue(), over.blue())};
}

void Theme::apply(bool dark) {
    dark_ = dark;
    if (qApp->styleSheet().isEmpty())
        QApplication::setStyle("Fusion");
    QApplication::setFont(font());
    QApplication::setPalette(paletteOf(colors()));
    qApp->setStyleSheet(styleSheetOf(colors()));
    emit changed();
}

const Colors& Theme::colors() const {
    static constexpr Colors light = lightColors();
    static constexpr Colors dark = darkColors();
    return dark_ ? dark : light;
}

RoleColors Theme::colors(Role role) const {
    static constexpr std::array<QRgb, 6> light{0x7c879b, 0xd08700, 0xdc4a5e, 0x0f9d76, 0x8b5cf6, 0xc2409b};
    static constexpr std::array<QRgb, 6> dark{0x7f8aa0, 0xe9b040, 0xf4788a, 0x35c79d, 0xab8dfa, 0xee86cd};
    const QColor stroke((dark_ ? dark : light).at(static_cast<std::size_t>(role)));
    const Colors& all = colors();
    if (role == Role::Op)
        return {blend(all.base, stroke, dark_ ? 0.16 : 0.07), stroke, all.text};
    return {blend(all.base, stroke, dark_ ? 0.22 : 0.15), stroke, blend(stroke, all.text, 0.4)};
}

QColor Theme::heat(double share) const {
    const double level = std::clamp(share, 0.0, 1.0);
    const QColor hue = blend(QColor(0xfb, 0xbf, 0x24), QColor(0xef, 0x44, 0x23), level);
    return blend(colors().base, hue, std::sqrt(level) * (dark_ ? 0.62 : 0.7));
}

QFont Theme::font() {
    static const QFont font = preferredFont("Inter", QFontDatabase::GeneralFont, 9.5);
    return font;
}

QFont Theme::codeFont() {
    static const QFont font = [] {
        QFont code = preferredFont("JetBrains Mono", QFontDatabase::FixedFont, 9);
        code.setStyleStrategy(QFont::PreferNoShaping); // Ligatures would redraw "->" and "<<<".
        return code;
    }();
    return font;
}

Role Theme::roleOf(std::string_view kind) {
    if (ir::isGuard(kind))
        return Role::Guard;
    if (ir::isFusionGroup(kind))
        return Role::Group;
    if (ir::isFallback(kind))
        return Role::Fallback;
    return ir::isProfile(kind) ? Role::Profile : Role::Op;
}

QString Theme::name(Role role) {
    static constexpr std::array names{"Op", "Guard", "Fallback", "Fusion group", "Profile", "Graph break"};
    return names.at(static_cast<std::size_t>(role));
}

QPainterPath Theme::shape(Role role, const QRectF& box) {
    const double left = box.left(), right = box.right(), top = box.top(), bottom = box.bottom();
    const double side = std::min(box.width(), box.height());
    const double slant = std::min(side * 0.36, 10.0);
    const double cut = std::min(side * 0.28, 7.0);
    const double middle = box.center().y();
    if (role == Role::Guard)
        return polygon({{left, middle},
                        {left + slant, top},
                        {right - slant, top},
                        {right, middle},
                        {right - slant, bottom},
                        {left + slant, bottom}});
    if (role == Role::Fallback)
        return polygon({{left + slant, top}, {right, top}, {right - slant, bottom}, {left, bottom}});
    if (role == Role::Break)
        return polygon({{left, top},
                        {right, top},
                        {right - slant, middle},
                        {right, bottom},
                        {left, bottom},
                        {left + slant, middle}});
    if (role == Role::Group)
        return polygon({{left + cut, top},
                        {right, top},
                        {right, bottom - cut},
                        {right - cut, bottom},
                        {left, bottom},
                        {left, top + cut}});
    const double radius = role == Role::Profile ? side / 2 : std::min(side * 0.2, 5.0);
    QPainterPath path;
    path.addRoundedRect(box, radius, radius);
    return path;
}

QIcon Theme::icon(Role role) const {
    return QIcon(new PaintedIcon([this, role](QPainter& painter, const QRectF& box) {
        const double unit = box.width() / 16;
        const double inset = (role == Role::Profile ? 4.5 : 3) * unit;
        const RoleColors look = colors(role);
        painter.setPen(QPen(look.stroke, 1.3 * unit, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
        painter.setBrush(role == Role::Op ? look.fill : blend(look.fill, look.stroke, 0.35));
        painter.drawPath(shape(role, box.adjusted(unit, inset, -unit, -inset)));
    }));
}

QIcon Theme::icon(const QString& name, QColor Colors::*color) {
    return QIcon(new PaintedIcon(
        [svg = resource(":/icons/" + name + ".svg"), color](QPainter& painter, const QRectF& box) {
            QByteArray tinted = svg;
            tinted.replace("#808898", (theme().colors().*color).name().toLatin1());
            QSvgRenderer(tinted).render(&painter, box);
        }));
}

} // namespace fusescope::ui

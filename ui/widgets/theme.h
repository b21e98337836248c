#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>
#include <QObject>
#include <QPainterPath>

#include <string_view>

namespace fusescope::ui {

/// The things that look the same wherever they appear.
enum class Role { Op, Guard, Fallback, Group, Profile, Break };

struct RoleColors {
    QColor fill;   ///< A tint, on which Colors::text is legible.
    QColor stroke; ///< The colour proper: outlines, glyphs and bars.
    QColor text;   ///< Legible on `fill` and on Colors::base.
};

struct Colors {
    QColor window; ///< Toolbars and the gaps between panels.
    QColor base;   ///< Lists and text.
    QColor canvas; ///< Behind graphs and tracks.
    QColor raised; ///< Hovered rows, chips and containers.
    QColor border; ///< Hairlines.
    QColor edge;   ///< Graph edges and arrows.
    QColor text;
    QColor muted;   ///< Secondary text.
    QColor accent;  ///< The selection's outline, and links.
    QColor related; ///< A tint behind what is selected or related to it.
    QColor added;
    QColor removed; ///< Also errors.
    QColor changed; ///< Also warnings.
    QColor compile; ///< The executor at work: passes and kernel compilation.
    QColor keyword; ///< From here on, source text.
    QColor type;
    QColor literal;
    QColor function;
};

/// Colours, fonts and shapes. Painters read it as they paint; whatever caches a colour follows `changed`.
class Theme : public QObject {
    Q_OBJECT

public:
    /// Restyles the whole application.
    void apply(bool dark);
    bool isDark() const { return dark_; }

    const Colors& colors() const;
    RoleColors colors(Role role) const;
    /// A tint for a cost from 0 (none) to 1 (the most), on which Colors::text is legible.
    QColor heat(double share) const;

    static QFont font();
    static QFont codeFont();

    /// The role of a node's kind. A fallback's call is `prim::CallFunction` like any other, so callers
    /// that know its place decide that one.
    static Role roleOf(std::string_view kind);
    static QString name(Role role);
    /// An op is a rounded box, a guard a hexagon, a fallback leans, a group has cut corners, a break is
    /// pinched, and
    /// a profile node is a pill.
    static QPainterPath shape(Role role, const QRectF& box);
    /// That shape in its colours.
    QIcon icon(Role role) const;
    /// resources/icons/NAME.svg, which follows the theme. `color` picks one of Colors.
    static QIcon icon(const QString& name, QColor Colors::*color = &Colors::text);

signals:
    void changed();

private:
    bool dark_ = false;
};

/// The application's one theme. Light until `apply` is called.
Theme& theme();

/// `over` laid on `under` with the given opacity.
QColor blend(const QColor& under, const QColor& over, double opacity);

} // namespace fusescope::ui

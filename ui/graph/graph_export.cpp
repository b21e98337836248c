#include "ui/graph/graph_export.h"

#include "core/layout/export.h"
#include "core/support/error.h"
#include "importers/output.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/painter_canvas.h"
#include "ui/model/plain_text.h"

#include <QBuffer>
#include <QFileDialog>
#include <QMessageBox>
#include <QPainter>

namespace fusescope::ui {
namespace {

QByteArray renderPng(const GraphView& view, const layout::Marks& marks) {
    constexpr double mostPixels = 32e6;
    constexpr double longestSide = 32000; // QPainter's limit.
    const auto fits = [](const QSizeF& size) {
        return size.width() * size.height() <= mostPixels &&
               std::max(size.width(), size.height()) <= longestSide;
    };
    QRectF area = toQt(view.scene()->bounds().grown(8));
    double zoom = fits(area.size() * 2) ? 2 : 1;
    if (!fits(area.size())) {
        area = view.camera().toScene(QRectF(view.rect()));
        zoom = view.camera().zoom * 2;
    }
    QImage image((area.size() * zoom).toSize(), QImage::Format_RGB32);
    image.fill(QColor(view.colors().canvas));
    QPainter painter(&image);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.scale(zoom, zoom);
    painter.translate(-area.topLeft());
    PainterCanvas canvas(painter);
    layout::draw(*view.scene(), marks, view.colors(), {toScene(area), zoom}, canvas);
    painter.end();
    QBuffer png;
    if (!image.save(&png, "PNG"))
        throw UserError("There is not enough memory for a PNG of this graph. Export it as SVG instead.");
    return png.data();
}

} // namespace

void exportGraph(const GraphView& view, GraphFormat format, const QString& path) {
    layout::Marks marks = view.picture().marks;
    marks.hovered = layout::noItem;
    importers::writeAtomically({toPath(path), format}, [&](std::ostream& out) {
        if (format == GraphFormat::Svg)
            layout::writeSvg(*view.scene(), marks, view.colors(), out);
        else if (format == GraphFormat::Dot)
            layout::writeDot(*view.scene(), view.colors(), out);
        else
            out << renderPng(view, marks).toStdString();
    });
}

void askAndExportGraph(GraphView& view, GraphFormat format) {
    const QString suffix = format == GraphFormat::Svg ? "svg" : format == GraphFormat::Png ? "png" : "dot";
    QFileDialog dialog(&view, GraphView::tr("Export Graph"), {},
                       QStringLiteral("%1 (*.%2)").arg(suffix.toUpper(), suffix));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(suffix);
    dialog.selectFile(QFileInfo(qs(view.picture().document->run().name)).completeBaseName() + "." + suffix);
    if (dialog.exec() != QDialog::Accepted || !view.scene())
        return;
    try {
        exportGraph(view, format, dialog.selectedFiles().constFirst());
    } catch (const UserError& error) {
        QMessageBox message(QMessageBox::Warning, dialog.windowTitle(), qs(error.what()), QMessageBox::Ok,
                            &view);
        message.setTextFormat(Qt::PlainText);
        message.exec();
    }
}

} // namespace fusescope::ui

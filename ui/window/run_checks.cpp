#include "ui/window/run_checks.h"

#include "core/run/variant.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"
#include "ui/window/field_label.h"
#include "ui/window/loader.h"

#include <QCheckBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>

namespace fusescope::ui {
namespace {

bool fits(const run::Change& change, bool isPython) try {
    run::Variant(change.name).requireFits(isPython);
    return true;
} catch (const UserError&) {
    return false;
}

/// As a shell would read it: people paste paths with quotes around them, and type "~".
std::filesystem::path pathIn(const QLineEdit& field) {
    QString text = field.isEnabled() ? field.text().trimmed() : QString();
    if (text.size() > 1 && text.front() == text.back() && QString("'\"").contains(text.front()))
        text = text.mid(1, text.size() - 2);
    return toPath(text.startsWith("~/") ? QDir::homePath() + text.mid(1) : text);
}

} // namespace

RunChecks::RunChecks(const run::Request& request, QObject* parent)
    : QObject(parent), variants_(new QLineEdit(qs(join(request.variants, ", ")))),
      verify_(new QCheckBox("Verify against an unoptimized run")),
      expect_(new QLineEdit(qs(request.expect.string()))),
      saveIo_(new QLineEdit(qs(request.saveIo.string()))) {
    verify_->setObjectName("Verify");
    verify_->setChecked(request.verify != false);
    verify_->setToolTip(
        "Compare outputs and gradients after the timed calls, and name what is to blame for a difference");
    variants_->setPlaceholderText("To compare, such as default, frozen+fp16");
    variants_->setToolTip("Each is timed beside the unoptimized model. A comparison gives each one's largest "
                          "error, so it takes no other check.");
    variants_->setClearButtonEnabled(true);
    expect_->setPlaceholderText("Saved outputs: .npy, .pt or a folder");
    saveIo_->setPlaceholderText("A folder, for .npy files");
    saveIo_->setToolTip("The first call's inputs and outputs, for another runtime");
    for (QLineEdit* field : {variants_, expect_, saveIo_})
        connect(field, &QLineEdit::textChanged, this, &RunChecks::edited);
    for (QLineEdit* field : {expect_, saveIo_}) {
        QAction* choose = field->addAction(Theme::icon("open", &Colors::muted), QLineEdit::TrailingPosition);
        choose->setText("Browse");
        connect(choose, &QAction::triggered, this, [this, field] { browse(field); });
    }
    connect(verify_, &QCheckBox::toggled, this, &RunChecks::edited);
}

void RunChecks::addRowsTo(QGridLayout& grid, bool isPython) {
    if (isPython)
        variants_->setPlaceholderText("To compare, such as script, compile, compile+bf16");
    const int row = grid.rowCount() + 1;
    grid.setRowMinimumHeight(row - 1, 4);
    grid.addWidget(plainLabel("Check"), row, 0);
    grid.addWidget(verify_, row, 1, 1, 3);
    grid.addWidget(labelFor(expect_, "E&xpect"), row + 1, 0);
    grid.addWidget(expect_, row + 1, 1);
    grid.addWidget(labelFor(saveIo_, "Save I/&O"), row + 1, 2);
    grid.addWidget(saveIo_, row + 1, 3);
    auto* add = new QPushButton("Add variant");
    add->setMenu(variantsMenu(add, isPython));
    add->setAutoDefault(false);
    add->setStyleSheet("::menu-indicator { image: none; width: 0 }");
    auto* choice = new QHBoxLayout;
    choice->setSpacing(6);
    choice->addWidget(variants_, 1);
    choice->addWidget(add);
    grid.addWidget(labelFor(variants_, "&Variants"), row + 2, 0);
    grid.addLayout(choice, row + 2, 1, 1, 3);
}

QMenu* RunChecks::variantsMenu(QWidget* button, bool isPython) {
    auto* menu = new QMenu(button);
    const auto offer = [&](std::string_view variant, const std::string& summary) {
        menu->addAction(qs(concat(variant, '\t', summary)), this, [this, name = qs(variant)] {
            const QString before = variants_->text().trimmed();
            const bool joins = before.isEmpty() || before.endsWith('+') || before.endsWith(',');
            variants_->setText(before + (joins ? "" : ", ") + name);
        });
    };
    // The baseline is always there, so it is not offered.
    for (const run::Compiler& compiler : run::allCompilers())
        if (isPython && compiler.name != "eager")
            offer(compiler.name, std::string(compiler.summary));
    for (const run::Change& change : run::allChanges())
        if (change.name != "unoptimized" && fits(change, isPython))
            offer(change.name, concat(change.summary, change.needsGpu ? " (needs a GPU)" : ""));
    return menu;
}

void RunChecks::browse(QLineEdit* field) {
    auto* dialog = fileDialog(field->window(), field->objectName(), field->text());
    dialog->setFileMode(field == saveIo_ ? QFileDialog::Directory : QFileDialog::ExistingFile);
    connect(dialog, &QFileDialog::fileSelected, field, &QLineEdit::setText);
    dialog->open();
}

QString RunChecks::apply(run::Request& request) {
    const std::string variants = variants_->text().trimmed().toStdString();
    for (QWidget* check : std::initializer_list<QWidget*>{verify_, expect_, saveIo_})
        check->setEnabled(variants.empty());
    QString fault;
    try {
        request.variants = variants.empty() ? std::vector<std::string>() : run::parseVariants(variants);
    } catch (const UserError& error) {
        fault = error.what();
    }
    setStyleProperty(variants_, "invalid", !fault.isEmpty());
    if (verify_->isEnabled() && !verify_->isChecked())
        request.verify = false;
    else if (!verify_->isEnabled() || request.verify == false)
        request.verify.reset();
    request.expect = pathIn(*expect_);
    request.saveIo = pathIn(*saveIo_);
    std::error_code ignored;
    const bool isMissing = request.remote.empty() && !request.expect.empty() &&
                           !std::filesystem::exists(request.expect, ignored);
    setStyleProperty(expect_, "invalid", isMissing);
    return isMissing ? qs(concat("Expect: ", request.expect.string(), " does not exist.")) : fault;
}

} // namespace fusescope::ui

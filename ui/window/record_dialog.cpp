#include "ui/window/record_dialog.h"

#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"
#include "ui/window/gpu_combo.h"

#include <QAction>
#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QSettings>

namespace fusescope::ui {

RecordDialog::RecordDialog(QWidget* parent)
    : QDialog(parent), text_(new QLineEdit(QSettings().value("record/command").toString())),
      folder_(new QLineEdit(QSettings().value("record/folder", QDir::currentPath()).toString())),
      device_(narrowCombo("Plans")), gpu_(gpuCombo()),
      noValues_(new QCheckBox("Without values: any size runs, and what it writes is discarded")),
      verify_(new QCheckBox("Check compiled calls against &eager PyTorch, and find the first NaN")) {
    setWindowTitle("Record a command");
    text_->setObjectName("Command");
    text_->setPlaceholderText("python train.py --epochs 1");
    text_->setFont(Theme::codeFont());
    folder_->setObjectName("Folder");
    connect(folder_->addAction(Theme::icon("open", &Colors::muted), QLineEdit::TrailingPosition),
            &QAction::triggered, this, [this] {
                QFileDialog* dialog = fileDialog(this, "The folder to start in", folder_->text());
                dialog->setFileMode(QFileDialog::Directory);
                connect(dialog, &QFileDialog::fileSelected, folder_, &QLineEdit::setText);
                dialog->open();
            });
    device_->addItem("Those of the device that it runs on", "auto");
    device_->addItem("Preview: a virtual GPU's", "preview");
    device_->setCurrentIndex(std::max(device_->findData(QSettings().value("record/device")), 0));
    gpu_->setCurrentIndex(std::max(gpu_->findData(QSettings().value("record/gpu")), 0));
    noValues_->setChecked(QSettings().value("record/noValues").toBool());
    verify_->setChecked(QSettings().value("record/verify").toBool());
    const auto offerPreviewOptions = [this] {
        gpu_->setEnabled(device_->currentData() == "preview");
        noValues_->setEnabled(gpu_->isEnabled());
        verify_->setEnabled(!noValues_->isEnabled() || !noValues_->isChecked());
    };
    offerPreviewOptions();
    connect(device_, &QComboBox::currentIndexChanged, this, offerPreviewOptions);
    connect(noValues_, &QCheckBox::toggled, this, offerPreviewOptions);

    QPushButton* record = primaryButton("Record");
    auto* cancel = new QPushButton("Cancel");
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(cancel);
    buttons->addWidget(record);
    QLabel* hint = mutedLabel("It runs unchanged, in a shell. Every torch.compile and TorchScript call in it "
                              "is recorded, until it ends or you stop it.");
    hint->setWordWrap(true);
    auto* form = new QFormLayout(this);
    form->setContentsMargins(16, 16, 16, 14);
    form->setSpacing(10);
    form->addRow("&Command", text_);
    form->addRow("&Folder", folder_);
    form->addRow("&Plans", device_);
    form->addRow("&GPU", gpu_);
    form->addRow("", noValues_);
    form->addRow("", verify_);
    form->addRow(hint);
    form->addRow(buttons);
    record->setDefault(true);

    const auto check = [this, record] {
        const bool hasFolder = QDir(folder_->text()).exists();
        setStyleProperty(folder_, "invalid", !hasFolder);
        record->setEnabled(hasFolder && !text_->text().trimmed().isEmpty());
    };
    check();
    connect(text_, &QLineEdit::textChanged, this, check);
    connect(folder_, &QLineEdit::textChanged, this, check);
    connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
    connect(record, &QPushButton::clicked, this, [this] {
        QSettings saved;
        saved.setValue("record/command", text_->text());
        saved.setValue("record/folder", folder_->text());
        saved.setValue("record/device", device_->currentData());
        saved.setValue("record/gpu", gpu_->currentData());
        saved.setValue("record/noValues", noValues_->isChecked());
        saved.setValue("record/verify", verify_->isChecked());
        accept();
    });
    resizeWithinScreen(*this, {620, 320});
}

RecordedCommand RecordDialog::command() const {
    capture::RecordOptions options{device_->currentData().toString().toStdString()};
    if (options.device == "preview")
        options.gpu = {.name = gpu_->currentData().toString().toStdString(),
                       .noValues = noValues_->isChecked()};
    options.verify = verify_->isEnabled() && verify_->isChecked();
    return {text_->text(), folder_->text(), options};
}

} // namespace fusescope::ui

#include "ui/window/record_dialog.h"

#include "core/analysis/trial.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"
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
      verify_(new QCheckBox("Check compiled calls against &eager PyTorch, and find the first NaN")),
      keepCaches_(new QCheckBox("Let PyTorch's c&aches hit, to time its start-up")) {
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
    hint_ = mutedLabel("It runs unchanged, in a shell. Every torch.compile and TorchScript call in it "
                       "is recorded, until it ends or you stop it.");
    hint_->setWordWrap(true);
    auto* form = new QFormLayout(this);
    form->setContentsMargins(16, 16, 16, 14);
    form->setSpacing(10);
    form->addRow("&Command", text_);
    form->addRow("&Folder", folder_);
    form->addRow("&Plans", device_);
    form->addRow("&GPU", gpu_);
    form->addRow("", noValues_);
    form->addRow("", verify_);
    form->addRow("", keepCaches_);
    form->addRow(hint_);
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

void RecordDialog::prepareTry(const run::Run& run, const run::Setting& setting) {
    const run::Setup& setup = run.setup;
    tried_ = setting;
    for (const run::Setting& earlier : {run::Setting("--mode", setup.mode), {"--dynamic", setup.dynamic}})
        if (!earlier.second.empty())
            overrides_.add(earlier);
    for (const std::string& config : setup.config)
        overrides_.add({"--set", config});
    overrides_.add(setting);
    if (!text_->text().contains(qs(run.name)))
        text_->setText(qs("python " + shellQuote(run.name)));
    device_->setCurrentIndex(device_->findData(run.device == run::Device::Preview ? "preview" : "auto"));
    gpu_->setCurrentIndex(std::max(gpu_->findData(qs(setup.virtualGpu)), 0));
    noValues_->setChecked(setup.noValues);
    verify_->setChecked(setup.asksToVerify);
    setWindowTitle(qs("Record again with " + analysis::settingInWords(setting)));
    hint_->setTextFormat(Qt::PlainText);
    hint_->setText(
        qs(concat("Give the command that ", run.name, " was recorded with. It runs again in full, with ",
                  analysis::settingInWords(setting), " and no edit.")));
}

RecordedCommand RecordDialog::command() const {
    capture::RecordOptions options{device_->currentData().toString().toStdString()};
    if (options.device == "preview")
        options.gpu = {.name = gpu_->currentData().toString().toStdString(),
                       .noValues = noValues_->isChecked()};
    options.verify = verify_->isEnabled() && verify_->isChecked();
    options.keepCaches = keepCaches_->isChecked();
    options.overrides = overrides_;
    return {text_->text(), folder_->text(), options, tried_};
}

} // namespace fusescope::ui

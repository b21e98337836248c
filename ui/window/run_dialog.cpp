#include "ui/window/run_dialog.h"

#include "capture/interface/capture.h"
#include "core/inputs/spec.h"
#include "core/run/options.h"
#include "core/support/text.h"
#include "importers/file_kind.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/keyboard_focus.h"
#include "ui/widgets/theme.h"
#include "ui/window/field_label.h"
#include "ui/window/gpu_combo.h"
#include "ui/window/input_sets.h"
#include "ui/window/run_checks.h"

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QGuiApplication>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSpinBox>

namespace fusescope::ui {
namespace {

constexpr int checksRow = 9; ///< Below the most rows that the settings take.

/// Entries are a value and its label. The first stands for the option's default.
QComboBox* choices(const QString& name, std::initializer_list<std::pair<const char*, const char*>> entries) {
    QComboBox* combo = narrowCombo(name);
    for (const auto& [value, label] : entries)
        combo->addItem(label, value);
    return combo;
}

QLineEdit* textField(const QString& placeholder) {
    auto* field = new QLineEdit;
    field->setPlaceholderText(placeholder);
    return field;
}

QSpinBox* countField(const QString& forDefault) {
    auto* field = new QSpinBox;
    field->setRange(0, 1'000'000);
    field->setSpecialValueText(forDefault);
    return field;
}

void showValues(QWidget* widget, const run::Option::Values& values) {
    const QString text = qs(join(values, ":"));
    if (auto* combo = qobject_cast<QComboBox*>(widget); combo && !values.empty()) {
        if (combo->findData(text) < 0)
            combo->addItem(text, text);
        combo->setCurrentIndex(combo->findData(text));
    } else if (auto* line = qobject_cast<QLineEdit*>(widget)) {
        line->setText(text);
    } else if (auto* count = qobject_cast<QSpinBox*>(widget)) {
        count->setValue(text.toInt());
    } else if (auto* box = qobject_cast<QCheckBox*>(widget)) {
        box->setChecked(!values.empty());
    }
}

run::Option::Values valuesIn(const QWidget* widget, const run::Option& option) {
    if (const auto* box = qobject_cast<const QCheckBox*>(widget))
        return run::Option::Values(box->isChecked() ? 1 : 0);
    // A combo box's data, a line's text or a count.
    const QVariant count = widget->property("value");
    const QString text =
        count.isValid() ? (count == 0 ? "" : count.toString())
                        : widget->property("currentData").toString() + widget->property("text").toString();
    run::Option::Values values;
    for (const QString& value : option.repeats ? text.split(':') : QStringList{text})
        if (!value.trimmed().isEmpty())
            values.push_back(value.trimmed().toStdString());
    return values;
}

/// A model that is only on another machine is judged by its name.
bool isPythonModel(const run::Target& target) try {
    return importers::identify(target.text()) != importers::FileKind::TorchScript;
} catch (const UserError&) {
    return !target.entry.empty() || target.path.ends_with(".py") || target.path.ends_with(".pt2");
}

} // namespace

RunDialog::RunDialog(run::Request request, Table<run::Method> methods, QWidget* parent)
    : QDialog(parent), request_(std::move(request)), methods_(std::move(methods)),
      method_(narrowCombo("Method")),
      entry_(textField("Its only module class, or a name such as Net(width=64)")),
      isPython_(isPythonModel(request_.settings.target)), inputs_(new InputSets),
      checks_(new RunChecks(request_, this)), fault_(plainLabel()), command_(new QPlainTextEdit),
      run_(primaryButton("Run")) {
    setWindowTitle("Run " + qs(request_.settings.target.title()));
    fill();
    arrange();
    connect(method_, &QComboBox::activated, this, [this] { showMethod({}); });
    connect(entry_, &QLineEdit::textChanged, this, &RunDialog::collect);
    connect(inputs_, &InputSets::edited, this, &RunDialog::collect);
    connect(checks_, &RunChecks::edited, this, &RunDialog::collect);
    for (const Field& field : fields_) {
        if (auto* combo = qobject_cast<QComboBox*>(field.widget))
            connect(combo, &QComboBox::currentIndexChanged, this, &RunDialog::collect);
        else if (auto* line = qobject_cast<QLineEdit*>(field.widget))
            connect(line, &QLineEdit::textChanged, this, &RunDialog::collect);
        else if (auto* count = qobject_cast<QSpinBox*>(field.widget))
            connect(count, &QSpinBox::valueChanged, this, &RunDialog::collect);
        else if (auto* box = qobject_cast<QCheckBox*>(field.widget))
            connect(box, &QCheckBox::toggled, this, &RunDialog::collect);
    }
    showMethod(std::vector(request_.inputs));
    if (auto* first = inputs_->findChild<QLineEdit*>())
        first->setFocus();
}

void RunDialog::fill() {
    const run::Settings& settings = request_.settings;
    for (const run::Method& method : methods_)
        method_->addItem(qs(method.name));
    method_->setCurrentIndex(
        std::max(method_->findText(settings.method.empty() ? "forward" : qs(settings.method)), 0));
    method_->setEnabled(!methods_.empty());
    entry_->setText(qs(settings.target.entry));
    fields_ = {
        {"--device", "&Device",
         choices("Device", {{"", "Auto: the GPU if there is one"},
                            {"cuda", "CUDA: run on the GPU"},
                            {"preview", "Preview: a virtual GPU"},
                            {"cpu", "CPU: the CPU's own plan"}})},
        {"--gpu", "&GPU", gpuCombo(), "The GPU that preview stands for"},
        {"--runs", "&Calls per set", countField("Until the plan settles")},
        {"--frontend", "Co&mpiler",
         choices(
             "Compiler",
             {{"", "torch.compile"}, {"script", "TorchScript: script"}, {"trace", "TorchScript: trace"}})},
        {"--backend", "&Backend", textField("inductor")},
        {"--mode", "Mod&e",
         choices("Mode", {{"", "default"},
                          {"reduce-overhead", "reduce-overhead: CUDA graphs"},
                          {"max-autotune", "max-autotune"},
                          {"max-autotune-no-cudagraphs", "max-autotune-no-cudagraphs"}})},
        {"--dynamic", "&Sizes",
         choices("Sizes", {{"", "Symbolic once they change"},
                           {"true", "Symbolic from the start"},
                           {"false", "Always fixed"}})},
        {"--strategy", "&Strategy", textField("static:2,dynamic:10"),
         "How many times the executor specializes on exact shapes, then on dynamic ones"},
        {"--profiled-runs", "&Profiled runs", countField("PyTorch's default")},
        {"--executor", "&Executor",
         choices("Executor",
                 {{"", "Profiling: today's design"}, {"bailout", "Bailouts: PyTorch 1.5's design"}})},
        {"--arch", "&Architecture",
         choices("Architecture", {{"", "The GPU's, or else sm_90"},
                                  {"sm_75", "sm_75: T4, RTX 20"},
                                  {"sm_80", "sm_80: A100"},
                                  {"sm_86", "sm_86: A10, RTX 30"},
                                  {"sm_89", "sm_89: L4, RTX 40"},
                                  {"sm_90", "sm_90: H100, H200"},
                                  {"sm_100", "sm_100: B200"},
                                  {"sm_120", "sm_120: RTX 50"}}),
         "What each group's PTX, registers and spills are compiled for. No GPU is needed."},
        {"--load-library", "&Libraries", textField("Custom operators: a.so:b.so")},
        {"--backward", "", new QCheckBox("Run backward too"),
         "Grad mode on, and a backward pass from the sum of the outputs after each call"},
        {"--no-values", "", new QCheckBox("Preview without values"),
         "No large tensor is computed, so a model of any size runs"},
        {"--fullgraph", "", new QCheckBox("A graph break is an error")},
        {"--remote", "&Host", textField("This machine, or me@gpu1 over ssh"),
         "The model and other files are sent there over your own ssh, and the session comes back"},
        {"--launcher", "La&uncher", textField("A scheduler, such as srun -G1"),
         "A scheduler's command that capture is started through, here or on the host"},
        {"--remote-fusescope", "&Fusescope", textField("If it is not on the PATH there")},
    };
    for (const Field& field : fields_) {
        showValues(field.widget, run::captureOption(field.flag).get(request_));
        field.widget->setToolTip(field.tip);
    }
}

QLayout* RunDialog::arrangeSettings() {
    grid_ = new QGridLayout;
    grid_->setHorizontalSpacing(10);
    grid_->setVerticalSpacing(6);
    for (Field& field : fields_)
        if (!field.label.isEmpty())
            field.caption = labelFor(field.widget, field.label);
    grid_->setRowMinimumHeight(checksRow - 1, 0);
    checks_->addRowsTo(*grid_, isPython_);
    grid_->setColumnStretch(1, 5);
    grid_->setColumnStretch(3, 4);
    return grid_;
}

/// The options that decide this come earlier among the fields, so they have been read by the time it is
/// asked.
bool RunDialog::applies(const Field& field) const {
    if (field.flag == "--remote-fusescope")
        return !request_.remote.empty() || !request_.launcher.empty();
    if (field.flag == "--gpu" || field.flag == "--no-values")
        return request_.settings.device == "auto" || request_.settings.device == "preview";
    const std::string& frontend = request_.settings.frontend;
    const bool compiles = isPython_ && (frontend.empty() || frontend == "compile");
    const run::Frontend only = run::captureOption(field.flag).frontend;
    return field.flag == "--frontend"
               ? isPython_
               : only == run::Frontend::None || (only == run::Frontend::Compile) == compiles;
}

/// Two to a row, without those that do not apply.
void RunDialog::placeFields() {
    for (int at = 0; const Field& field : fields_) {
        at = field.flag == "--remote" ? 2 * (checksRow + 4) : at;
        for (QWidget* widget : {field.caption, field.widget}) {
            if (widget == nullptr)
                continue;
            grid_->removeWidget(widget);
            grid_->addWidget(widget, at / 2, at % 2 * 2 + (widget == field.widget ? 1 : 0));
            widget->setVisible(applies(field));
        }
        at += applies(field) ? 1 : 0;
    }
}

void RunDialog::arrange() {
    auto* methodRow = new QHBoxLayout;
    const run::Target& target = request_.settings.target;
    const bool isNamed = target.isModule() || target.path.ends_with(".py");
    QWidget* subject = isNamed ? static_cast<QWidget*>(entry_) : method_;
    methodRow->addWidget(isNamed ? labelFor(entry_, "Model") : plainLabel("Method"));
    methodRow->addWidget(subject, 1);
    QWidget* unused = isNamed ? static_cast<QWidget*>(method_) : entry_;
    unused->setParent(this);
    unused->hide();
    auto* scroller = new QScrollArea;
    scroller->setWidgetResizable(true);
    scroller->setWidget(inputs_);
    scroller->setFocusPolicy(Qt::NoFocus);
    fault_->setObjectName("Settings fault");
    fault_->setProperty("error", true);
    fault_->setWordWrap(true);
    command_->setObjectName("Command line");
    command_->setAccessibleName("The same from a terminal");
    command_->setReadOnly(true);
    command_->setFont(Theme::codeFont());
    command_->setFixedHeight(3 * command_->fontMetrics().height() + 12);

    auto* copy = new QPushButton("Copy command");
    auto* cancel = new QPushButton("Cancel");
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(copy);
    buttons->addStretch();
    buttons->addWidget(cancel);
    buttons->addWidget(run_);
    connect(copy, &QPushButton::clicked, this,
            [this] { QGuiApplication::clipboard()->setText(command_->toPlainText()); });
    connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
    connect(run_, &QPushButton::clicked, this, &QDialog::accept);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 16, 16, 14);
    layout->setSpacing(10);
    layout->addLayout(methodRow);
    layout->addWidget(scroller, 1);
    layout->addLayout(arrangeSettings());
    layout->addWidget(fault_);
    layout->addWidget(mutedLabel("The same from a terminal"));
    layout->addWidget(command_);
    layout->addLayout(buttons);
    run_->setDefault(true);
    const auto arguments =
        methods_.empty() ? 1 : std::ssize(methods_[method_->currentIndex() + 1].parameters);
    resizeWithinScreen(*this, {740, 560 + 32 * static_cast<int>(std::min<std::ptrdiff_t>(arguments, 4))});
}

void RunDialog::showMethod(const std::vector<std::string>& specs) {
    inputs_->reset(methods_.empty() ? std::nullopt : std::optional(methods_[method_->currentIndex() + 1]),
                   specs);
    orderTabStops({method_, inputs_, fields_.front().widget});
}

void RunDialog::collect() {
    run::Settings& settings = request_.settings;
    fault_->clear();
    for (const Field& field : fields_) {
        const run::Option& option = run::captureOption(field.flag);
        QString fault;
        try {
            option.set(request_, applies(field) ? valuesIn(field.widget, option) : run::Option::Values());
            if (field.flag == "--remote")
                capture::checkDestination({.remote = request_.remote});
        } catch (const UserError& error) {
            fault = QString(field.label).remove('&') + ": " + QString(error.what()).section('\n', 0, 0);
            fault_->setText(fault);
        }
        setStyleProperty(field.widget, "invalid", !fault.isEmpty());
    }
    placeFields();
    if (const QString fault = checks_->apply(request_); !fault.isEmpty())
        fault_->setText(fault);
    else if (!request_.variants.empty() && settings.executor != "profiling")
        fault_->setText("Variants are compared on the profiling executor.");
    const bool faulty = !fault_->text().isEmpty();
    fault_->setVisible(faulty);
    run_->setEnabled(!faulty && inputs_->isValid());
    if (!run_->isEnabled())
        return;
    settings.target.entry = entry_->text().trimmed().toStdString();
    if (!methods_.empty() && !isPython_)
        settings.method = method_->currentText() == "forward" ? "" : method_->currentText().toStdString();
    request_.inputs = inputs_->specs();
    request_.output = settings.target.stem() + ".fscope";
    command_->setPlainText(qs(run::commandLine(request_)));
}

} // namespace fusescope::ui

#include "ui/window/run_dialog.h"

#include "core/inputs/spec.h"
#include "core/inputs/strategy.h"
#include "core/support/text.h"
#include "ui/plain_text.h"
#include "ui/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/keyboard_focus.h"
#include "ui/window/field_label.h"
#include "ui/window/input_sets.h"
#include "ui/window/run_checks.h"
#include "ui/window/run_place.h"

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

/// Entries are a value and its label. A `current` value that is not among them is added.
void offer(QComboBox* combo, std::initializer_list<std::pair<const char*, const char*>> entries,
           const std::string& current) {
    for (const auto& [value, label] : entries)
        combo->addItem(label, value);
    if (combo->findData(qs(current)) < 0)
        combo->addItem(qs(current), qs(current));
    combo->setCurrentIndex(combo->findData(qs(current)));
}

std::string valueOf(const QComboBox* combo) {
    return combo->currentData().toString().toStdString();
}

} // namespace

RunDialog::RunDialog(sessions::CaptureRequest request, Table<profiler::Method> methods, QWidget* parent)
    : QDialog(parent), request_(std::move(request)), methods_(std::move(methods)),
      method_(narrowCombo("Method")), inputs_(new InputSets), device_(narrowCombo("Device")),
      executor_(narrowCombo("Executor")), architecture_(narrowCombo("Architecture")),
      strategy_(new QLineEdit), libraries_(new QLineEdit), runs_(new QSpinBox), profiledRuns_(new QSpinBox),
      backward_(new QCheckBox("Run backward too")), checks_(new RunChecks(request_, this)),
      place_(new RunPlace(request_, this)), fault_(plainLabel()), command_(new QPlainTextEdit),
      run_(primaryButton("Run")) {
    setWindowTitle("Run " + qs(request_.settings.model).section('/', -1));
    fill();
    arrange();
    connect(method_, &QComboBox::activated, this, [this] { showMethod({}); });
    connect(inputs_, &InputSets::edited, this, &RunDialog::collect);
    connect(checks_, &RunChecks::edited, this, &RunDialog::collect);
    connect(place_, &RunPlace::edited, this, &RunDialog::collect);
    connect(backward_, &QCheckBox::toggled, this, &RunDialog::collect);
    for (QComboBox* combo : {device_, executor_, architecture_})
        connect(combo, &QComboBox::currentIndexChanged, this, &RunDialog::collect);
    for (QLineEdit* field : {strategy_, libraries_})
        connect(field, &QLineEdit::textChanged, this, &RunDialog::collect);
    for (QSpinBox* count : {runs_, profiledRuns_})
        connect(count, &QSpinBox::valueChanged, this, &RunDialog::collect);
    showMethod(std::vector(request_.inputs));
    if (auto* first = inputs_->findChild<QLineEdit*>())
        first->setFocus();
}

void RunDialog::fill() {
    const inputs::CaptureSettings& settings = request_.settings;
    for (const profiler::Method& method : methods_)
        method_->addItem(qs(method.name));
    method_->setCurrentIndex(
        std::max(method_->findText(settings.method.empty() ? "forward" : qs(settings.method)), 0));
    method_->setEnabled(!methods_.empty());
    offer(device_,
          {{"auto", "Auto: the GPU if there is one"},
           {"cuda", "CUDA: run on the GPU"},
           {"preview", "Preview: the GPU's plan, on the CPU"},
           {"cpu", "CPU: the CPU's own plan"}},
          settings.device);
    offer(executor_,
          {{"profiling", "Profiling: today's design"}, {"bailout", "Bailouts: PyTorch 1.5's design"}},
          settings.executor);
    offer(architecture_,
          {{"", "The GPU's, or else sm_90"},
           {"sm_75", "sm_75: T4, RTX 20"},
           {"sm_80", "sm_80: A100"},
           {"sm_86", "sm_86: A10, RTX 30"},
           {"sm_89", "sm_89: L4, RTX 40"},
           {"sm_90", "sm_90: H100, H200"},
           {"sm_100", "sm_100: B200"},
           {"sm_120", "sm_120: RTX 50"}},
          settings.architecture);
    architecture_->setToolTip(
        "What each group's PTX, registers and spills are compiled for. No GPU is needed.");
    strategy_->setText(qs(inputs::printStrategy(settings.strategy)));
    strategy_->setPlaceholderText("static:2,dynamic:10");
    strategy_->setToolTip("How many times the executor specializes on exact shapes, then on dynamic ones");
    libraries_->setText(qs(join(settings.libraries, ":")));
    libraries_->setPlaceholderText("Custom operators: a.so:b.so");
    runs_->setRange(0, std::max(100'000, request_.runs.value_or(0)));
    runs_->setSpecialValueText("Until the plan settles");
    runs_->setValue(request_.runs.value_or(0));
    profiledRuns_->setRange(0, std::max(100, settings.profiledRuns));
    profiledRuns_->setSpecialValueText("PyTorch's default");
    profiledRuns_->setValue(settings.profiledRuns);
    backward_->setChecked(settings.backward);
    backward_->setToolTip("Grad mode on, and a backward pass from the sum of the outputs after each call");
}

QLayout* RunDialog::arrangeSettings() {
    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(10);
    grid->setVerticalSpacing(6);
    const std::initializer_list<std::pair<QString, QWidget*>> rows = {
        {"&Device", device_},      {"&Calls per set", runs_},
        {"&Strategy", strategy_},  {"&Profiled runs", profiledRuns_},
        {"&Executor", executor_},  {"&Architecture", architecture_},
        {"&Libraries", libraries_}};
    int at = 0;
    for (const auto& [text, field] : rows) {
        grid->addWidget(labelFor(field, text), at / 2, at % 2 * 2);
        grid->addWidget(field, at / 2, at % 2 * 2 + 1);
        ++at;
    }
    grid->addWidget(backward_, at / 2, 3);
    checks_->addRowsTo(*grid);
    place_->addRowsTo(*grid);
    grid->setColumnStretch(1, 5);
    grid->setColumnStretch(3, 4);
    return grid;
}

void RunDialog::arrange() {
    auto* methodRow = new QHBoxLayout;
    methodRow->addWidget(plainLabel("Method"));
    methodRow->addWidget(method_, 1);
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
    orderTabStops({method_, inputs_, device_});
}

void RunDialog::collect() {
    inputs::CaptureSettings& settings = request_.settings;
    fault_->clear();
    try {
        const std::string strategy = strategy_->text().trimmed().toStdString();
        settings.strategy =
            strategy.empty() ? std::vector<inputs::StrategyStep>() : inputs::parseStrategy(strategy);
    } catch (const inputs::SpecError& error) {
        fault_->setText("Strategy: " + qs(error.reason));
    }
    setStyleProperty(strategy_, "invalid", !fault_->text().isEmpty());
    if (const QString fault = place_->apply(request_); !fault.isEmpty())
        fault_->setText(fault);
    if (const QString fault = checks_->apply(request_); !fault.isEmpty())
        fault_->setText(fault);
    else if (!request_.variants.empty() && valueOf(executor_) != "profiling")
        fault_->setText("Variants are compared on the profiling executor.");
    const bool faulty = !fault_->text().isEmpty();
    fault_->setVisible(faulty);
    run_->setEnabled(!faulty && inputs_->isValid());
    if (!run_->isEnabled())
        return;
    if (!methods_.empty())
        settings.method = method_->currentText() == "forward" ? "" : method_->currentText().toStdString();
    settings.device = valueOf(device_);
    settings.executor = valueOf(executor_);
    settings.architecture = valueOf(architecture_);
    settings.profiledRuns = profiledRuns_->value();
    settings.backward = backward_->isChecked();
    settings.libraries.clear();
    for (const QString& library : libraries_->text().trimmed().split(':', Qt::SkipEmptyParts))
        settings.libraries.push_back(library.trimmed().toStdString());
    request_.inputs = inputs_->specs();
    request_.runs = runs_->value() > 0 ? std::optional(runs_->value()) : std::nullopt;
    request_.output = std::filesystem::path(settings.model).filename().replace_extension(".fscope");
    command_->setPlainText(qs(sessions::commandLine(request_)));
}

} // namespace fusescope::ui

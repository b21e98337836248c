#include "ui/window/run_bar.h"

#include "core/support/text.h"
#include "ui/compare/compare_view.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QComboBox>
#include <QLineEdit>
#include <QTimer>

namespace fusescope::ui {
namespace {

QLabel* chip(const QString& name) {
    QLabel* label = plainLabel();
    label->setObjectName(name);
    label->setProperty("chip", true);
    return label;
}

} // namespace

std::vector<std::string> splitInputSets(const QString& text) {
    QStringList pieces{QString()};
    QChar quote;
    bool escaping = false;
    for (const QChar each : text) {
        if (each == ';' && quote.isNull()) {
            pieces.append(QString());
            continue;
        }
        pieces.back() += each;
        if (quote.isNull() && (each == '"' || each == '\''))
            quote = each;
        else if (each == quote && !escaping)
            quote = QChar();
        escaping = each == '\\' && !escaping;
    }
    std::vector<std::string> specs;
    for (const QString& piece : pieces)
        if (!piece.trimmed().isEmpty())
            specs.push_back(piece.trimmed().toStdString());
    return specs;
}

RunBar::RunBar(Selection& selection, Opener& opener)
    : selection_(selection), opener_(opener), inputs_(new QLineEdit), runs_(narrowCombo("Run")),
      device_(chip("Times measured on")), executor_(chip("Executor design")) {
    inputs_->setObjectName("Inputs");
    inputs_->setAccessibleName("Inputs");
    inputs_->setPlaceholderText("Inputs, such as f32[8,128]");
    inputs_->setFont(Theme::codeFont());
    inputs_->setMaximumWidth(900);
    runs_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    executor_->setText("Bailouts: PyTorch 1.5's design");
    executor_->setToolTip(
        "Today's executor makes no prim::BailOut. This run used LibTorch's own older passes.");
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(2, 0, 2, 0);
    row->addWidget(inputs_, 10);
    for (QWidget* widget : std::initializer_list<QWidget*>{runs_, device_, executor_})
        row->addWidget(widget);
    row->addStretch(1);

    connect(&selection, &Selection::documentChanged, this, &RunBar::showDocument);
    connect(&opener, &Opener::changed, this, &RunBar::showInputs);
    connect(inputs_, &QLineEdit::returnPressed, this, [this] {
        if (opener_.request())
            opener_.run(request());
    });
    connect(runs_, &QComboBox::activated, this, [this](int run) {
        selection_.setDocument(selection_.document()->withRun(static_cast<std::size_t>(run)));
        // The workspace is about to take the keyboard from someone who is stepping through the runs.
        if (runs_->hasFocus())
            QTimer::singleShot(0, runs_, qOverload<>(&QWidget::setFocus));
    });
    showDocument();
    showInputs();
}

run::Request RunBar::request() const {
    run::Request request = opener_.request().value_or(run::Request());
    if (inputs_->isModified())
        request.inputs = splitInputSets(inputs_->text());
    return request;
}

void RunBar::showInputs() {
    const bool runnable = opener_.request().has_value();
    const bool recorded = !runnable && selection_.document();
    const QString text = qs(join(recorded ? inputsOf(selection_.document()->run()) : opener_.inputs(), "; "));
    // News of a capture must not undo what the user is typing meanwhile.
    const QString source = text + '\n' + qs(request().settings.target.path);
    if (std::exchange(shown_, source) != source) {
        inputs_->setText(text);
        inputs_->setCursorPosition(0);
    }
    setStyleProperty(inputs_, "readOnly", !runnable);
    inputs_->setVisible(runnable || !inputs_->text().isEmpty());
    const QString reason =
        opener_.inputsReason().isEmpty() ? "" : "Inferred. " + opener_.inputsReason() + "\n";
    inputs_->setToolTip(plainTooltip(
        runnable ? reason + "Enter runs the model with these inputs. Put “;” between sets that follow each "
                            "other. Sizes can vary from call to call: f32[N,80], N=1000..3000."
                 : "The inputs of this session's calls. Open the model to run it with others."));
}

void RunBar::showDocument() {
    const DocumentPtr& document = selection_.document();
    runs_->clear();
    runs_->setVisible(document && document->runs().size() > 1);
    device_->setVisible(document != nullptr);
    executor_->setVisible(document && document->run().setup.bailouts);
    if (!document)
        return;
    for (const run::Run& run : document->runs())
        runs_->addItem(runTitle(run));
    runs_->setCurrentIndex(static_cast<int>(document->runPosition()));
    device_->setText(document->timesLabel().left(60));
    device_->setToolTip(plainTooltip(document->timesExplanation()));
}

} // namespace fusescope::ui

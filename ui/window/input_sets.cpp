#include "ui/window/input_sets.h"

#include "core/inputs/spec.h"
#include "core/inputs/traffic.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QAction>
#include <QLineEdit>
#include <QToolButton>

namespace fusescope::ui {
namespace {

inputs::Slot slotOf(const run::Parameter& parameter) {
    return {parameter.name, parameter.type, !parameter.defaultValue.empty()};
}

bool varies(const std::string& spec) try {
    return inputs::Traffic(spec).varies();
} catch (const inputs::SpecError&) {
    return true;
}

bool isBlank(const std::vector<QString>& texts) {
    return std::all_of(texts.begin(), texts.end(), [](const QString& text) { return text.isEmpty(); });
}

} // namespace

InputSets::InputSets(QWidget* parent) : QWidget(parent), fault_(plainLabel()) {
    fault_->setObjectName("Input fault");
    fault_->setWordWrap(true);
    stack(this, {fault_})->setSpacing(6);
}

void InputSets::reset(std::optional<run::Method> method, const std::vector<std::string>& specs) {
    whole_ = !method || std::ranges::any_of(specs, varies);
    parameters_ = method && !whole_ ? method->parameters : std::vector<run::Parameter>{{.name = "Arguments"}};
    std::vector<Texts> sets;
    sets.reserve(specs.size() + 1);
    for (const std::string& spec : specs)
        sets.push_back(split(spec));
    if (sets.empty())
        sets.emplace_back(parameters_.size());
    build(sets);
}

InputSets::Texts InputSets::split(const std::string& spec) const {
    Texts set(parameters_.size());
    if (set.empty())
        return set;
    std::vector<inputs::Slot> wanted;
    std::transform(parameters_.begin(), parameters_.end(), std::back_inserter(wanted), slotOf);
    try {
        std::size_t position = 0;
        for (const inputs::Argument& argument :
             whole_ ? std::vector<inputs::Argument>() : inputs::bind(spec, wanted)) {
            while (!argument.name.empty() && position + 1 < set.size() &&
                   parameters_[position].name != argument.name)
                ++position;
            set.at(position++) = qs(inputs::print(argument.value));
        }
    } catch (const inputs::SpecError&) {
        set.front() = qs(spec); // Kept for the user to mend; validation says what is wrong.
    }
    if (whole_)
        set.front() = qs(spec);
    return set;
}

std::vector<InputSets::Texts> InputSets::texts() const {
    std::vector<Texts> sets;
    for (const auto& column : fields_) {
        sets.emplace_back();
        for (const QLineEdit* field : column)
            sets.back().push_back(field->text().trimmed());
    }
    return sets;
}

std::vector<std::string> InputSets::specs() const {
    std::vector<std::string> all;
    for (const Texts& set : texts()) {
        std::vector<std::string> arguments;
        for (std::size_t row = 0; row < set.size(); ++row) {
            std::string text = set[row].toStdString();
            if (text.ends_with(','))
                text.pop_back();
            if (!text.empty())
                arguments.push_back((arguments.size() < row ? parameters_[row].name + "=" : "") + text);
        }
        if (!arguments.empty())
            all.push_back(join(arguments, ", "));
    }
    return all;
}

void InputSets::build(const std::vector<Texts>& sets) {
    if (form_) {
        form_->hide();
        form_->deleteLater();
    }
    form_ = new QWidget;
    grid_ = new QGridLayout(form_);
    grid_->setContentsMargins(0, 0, 0, 0);
    grid_->setSpacing(6);
    static_cast<QVBoxLayout*>(layout())->insertWidget(0, form_);
    const int count = static_cast<int>(sets.size());
    fields_.assign(sets.size(), {});
    for (int set = 0; set < count; ++set) {
        addSetHeader(set, count);
        for (int row = 0; row < std::ssize(parameters_); ++row) {
            const run::Parameter& parameter = parameters_[row];
            auto* field = new QLineEdit(sets[set][row]);
            field->setObjectName(qs(concat(parameter.name, " in set ", set + 1)));
            field->setAccessibleName(field->objectName());
            field->setFont(Theme::codeFont());
            field->setMinimumWidth(130);
            field->setCursorPosition(0);
            field->setPlaceholderText(
                qs(parameter.defaultValue.empty() ? parameter.type : parameter.defaultValue));
            connect(field, &QLineEdit::textChanged, this, &InputSets::validate);
            grid_->addWidget(field, row + 1, set + 1);
            fields_[set].push_back(field);
        }
    }
    for (int row = 0; row < std::ssize(parameters_); ++row) {
        grid_->addWidget(plainLabel(qs(parameters_[row].name)), row + 1, 0);
        grid_->addWidget(mutedLabel(qs(parameters_[row].type)), row + 1, count + 1);
    }
    QAction* add = makeAction(form_, "Add a set", "plus");
    add->setToolTip("Call the model with other inputs afterwards, to see which guards fail");
    add->setEnabled(!parameters_.empty());
    grid_->addWidget(toolButton(add, Qt::ToolButtonTextBesideIcon), 0, count + 1, Qt::AlignRight);
    connect(add, &QAction::triggered, this, [this] {
        std::vector<Texts> more = texts();
        more.push_back(more.back());
        build(more);
        fields_.back().front()->setFocus();
    });
    if (!whole_ && !parameters_.empty())
        addVaryButton(count + 1);
    validate();
}

/// Sizes that vary are shared by the arguments, so a set then needs one field for them all.
void InputSets::addVaryButton(int column) {
    QAction* vary = makeAction(form_, "Vary sizes");
    vary->setToolTip("Draw other sizes for each call, as real traffic does");
    grid_->addWidget(toolButton(vary, Qt::ToolButtonTextOnly), grid_->rowCount(), column, Qt::AlignRight);
    connect(vary, &QAction::triggered, this, [this] {
        reset(std::nullopt, specs());
        fields_.front().front()->setFocus();
    });
}

void InputSets::addSetHeader(int set, int count) {
    auto* header = new QHBoxLayout;
    header->addWidget(
        mutedLabel(count == 1 ? "Inputs" : QString(set ? "Then set %1" : "Set %1").arg(set + 1)), 1);
    grid_->addLayout(header, 0, set + 1);
    grid_->setColumnStretch(set + 1, 1);
    if (count == 1)
        return;
    QAction* drop = makeAction(form_, QString("Remove set %1").arg(set + 1), "close");
    header->addWidget(toolButton(drop));
    connect(drop, &QAction::triggered, this, [this, set] {
        std::vector<Texts> fewer = texts();
        fewer.erase(fewer.begin() + set);
        build(fewer);
    });
}

QString InputSets::faultIn(const Texts& set, std::size_t row) const {
    if (set[row].isEmpty())
        return isBlank(set) || !parameters_[row].defaultValue.empty() ? "" : "it needs a value";
    try {
        if (whole_)
            inputs::parse(inputs::Traffic(set[row].toStdString()).largest());
        else
            inputs::bind(set[row].toStdString(), {slotOf(parameters_[row])});
    } catch (const inputs::SpecError& error) {
        const auto character =
            QString::fromUtf8(set[row].toUtf8().left(static_cast<qsizetype>(error.offset))).size() + 1;
        return qs(concat(error.reason, " (at character ", character, ")"));
    }
    return {};
}

void InputSets::validate() {
    const std::vector<Texts> sets = texts();
    QString first;
    for (std::size_t set = 0; set < sets.size(); ++set) {
        for (std::size_t row = 0; row < parameters_.size(); ++row) {
            const QString fault = faultIn(sets[set], row);
            setStyleProperty(fields_[set][row], "invalid", !fault.isEmpty());
            fields_[set][row]->setToolTip(plainTooltip(fault));
            if (first.isEmpty() && !fault.isEmpty())
                first = (sets.size() > 1 ? fields_[set][row]->objectName() : qs(parameters_[row].name)) +
                        ": " + fault;
        }
    }
    valid_ = first.isEmpty();
    const char* hint = parameters_.empty() ? "This method takes no arguments."
                       : whole_
                           ? "For example f32[8,3,224,224]; or f32[N,80], f32[N,4], N=1000..3000 for sizes "
                             "that vary together. Leave it empty to have them inferred."
                           : "For example f32[8,3,224,224], i64[1,128]:0..30522 or @batch.npy. Leave all "
                             "empty to have them inferred.";
    fault_->setText(valid_ ? hint : first);
    fault_->setProperty("muted", valid_);
    setStyleProperty(fault_, "error", !valid_);
    emit edited();
}

} // namespace fusescope::ui

#pragma once

#include "core/run/run.h"

#include <QWidget>

#include <optional>

class QGridLayout;
class QLabel;
class QLineEdit;

namespace fusescope::ui {

/// The run dialog's arguments: a row for each parameter and a column for each set of calls, checked as typed.
class InputSets : public QWidget {
    Q_OBJECT

public:
    explicit InputSets(QWidget* parent = nullptr);

    /// Without a method, as when the model did not load, each set is one field for a whole spec.
    void reset(std::optional<run::Method> method, const std::vector<std::string>& specs);
    /// One for each set that is not blank.
    std::vector<std::string> specs() const;
    bool isValid() const { return valid_; }

signals:
    void edited();

private:
    using Texts = std::vector<QString>; ///< One set's fields.

    Texts split(const std::string& spec) const;
    std::vector<Texts> texts() const;
    void build(const std::vector<Texts>& sets);
    void addSetHeader(int set, int count);
    void addVaryButton(int column);
    void validate();
    /// What is wrong with one field; empty if nothing is.
    QString faultIn(const Texts& set, std::size_t row) const;

    bool whole_ = true;
    std::vector<run::Parameter> parameters_;
    std::vector<std::vector<QLineEdit*>> fields_; ///< By set, then row.
    QWidget* form_ = nullptr;
    QGridLayout* grid_ = nullptr;
    QLabel* fault_;
    bool valid_ = true;
};

} // namespace fusescope::ui

#pragma once

#include "capture/interface/capture.h"

#include <QWidget>

class QVBoxLayout;

namespace fusescope::ui {

/// What the window shows with nothing open.
class Welcome : public QWidget {
    Q_OBJECT

public:
    explicit Welcome(const std::vector<capture::Example>& examples);

signals:
    void browseRequested();
    void recordRequested();
    void pasteRequested();
    void fileChosen(const QString& path);
    void exampleChosen(const fusescope::run::Request& request);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* arrangeExamples(const std::vector<capture::Example>& examples);

    QVBoxLayout* column_;
    QWidget* recent_;
};

} // namespace fusescope::ui

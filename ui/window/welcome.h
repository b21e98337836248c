#pragma once

#include "sessions/examples.h"

#include <QWidget>

class QVBoxLayout;

namespace fusescope::ui {

/// What the window shows with nothing open.
class Welcome : public QWidget {
    Q_OBJECT

public:
    explicit Welcome(const std::vector<sessions::Example>& examples);

signals:
    void browseRequested();
    void pasteRequested();
    void fileChosen(const QString& path);
    void exampleChosen(const fusescope::sessions::CaptureRequest& request);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* arrangeExamples(const std::vector<sessions::Example>& examples);

    QVBoxLayout* column_;
    QWidget* recent_;
};

} // namespace fusescope::ui

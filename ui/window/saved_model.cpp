#include "ui/window/saved_model.h"

#include "capture/interface/capture.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"

#include <QMessageBox>
#include <QPushButton>
#include <filesystem>
#include <functional>
#include <string>

namespace fusescope::ui {

void askToRunSavedModel(const DocumentPtr& document, const std::filesystem::path& folder, Banner& banner,
                        const std::function<void(const run::Request&)>& agreed) {
    run::Request request = capture::requestOf(document->run()).value_or(run::Request());
    const run::Settings& settings = request.settings;
    if (!capture::findModel(request, document->run(), toPath(document->path()), folder))
        return banner.tell(
            Banner::Tone::Error,
            document->environment("model_path") +
                " is not there, and the session came without it. Put the model beside the session.");
    std::string text = concat("This runs code that the session names. Do it only if you trust it.\n\nModel: ",
                              settings.target.text());
    for (const auto& library : settings.libraries)
        text += "\nLibrary: " + std::string(library);
    if (!settings.backend.empty())
        text += "\nBackend: " + settings.backend;
    auto* question = new QMessageBox(QMessageBox::NoIcon, "Run the session's model", qs(text),
                                     QMessageBox::NoButton, banner.window());
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    const QPushButton* yes = question->addButton("Run the model", QMessageBox::AcceptRole);
    question->setDefaultButton(question->addButton("Cancel", QMessageBox::RejectRole));
    QObject::connect(
        yes, &QPushButton::clicked, &banner, [agreed, request] { agreed(request); }, Qt::QueuedConnection);
    question->open();
}

} // namespace fusescope::ui

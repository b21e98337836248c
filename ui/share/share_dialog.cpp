#include "ui/share/share_dialog.h"

#include "core/support/text.h"
#include "importers/output.h"
#include "reports/reproducer/reproducer.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileInfo>
#include <QGuiApplication>
#include <QHeaderView>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTreeWidget>

namespace fusescope::ui {
namespace {

using reports::BundleEntry;

constexpr std::size_t previewBytes = 50'000;

bool isText(const BundleEntry& entry) {
    return entry.file.empty() && !entry.write;
}

QCheckBox* checkBox(const QString& text, const QString& tip) {
    auto* box = new QCheckBox(text);
    box->setToolTip(tip);
    return box;
}

} // namespace

struct ShareDialog::Export {
    std::string fileName;
    importers::OutputKind kind = importers::OutputKind::Bundle;
    std::vector<BundleEntry> entries;
    std::vector<reports::ContentsRow> contents;
    std::int64_t bytes = 0;
    std::string error;

    bool isZip() const { return kind == importers::OutputKind::Bundle; }
};

ShareDialog::Export ShareDialog::make(sessions::Session session, const reports::Format& format,
                                      const reports::ExportOptions& options, std::size_t position) {
    reports::withhold(session, options);
    const run::Run& run = session.runs[position];
    const std::string stem = format.kind == importers::OutputKind::Reproducer
                                 ? concat("repro_group_", options.group)
                             : run.redacted ? "redacted"
                                            : QFileInfo(qs(run.name)).baseName().toStdString();
    Export made{concat(stem, format.suffix), format.kind, entriesOf(format, session, options)};
    if (!made.isZip())
        made.entries[0].name = made.fileName;
    made.bytes = made.isZip() ? packedSize(made.entries) : made.entries[0].size();
    made.contents = contentsOf(made.entries);
    return made;
}

ShareDialog::ShareDialog(DocumentPtr document, std::function<sessions::Session()> snapshot, ir::GroupId group,
                         const char* format, QWidget* parent)
    : QDialog(parent), document_(std::move(document)), snapshot_(std::move(snapshot)), group_(group),
      form_(narrowCombo("What to export")),
      redact_(checkBox("&Redact names, paths, source and constants",
                       "Modules, classes and variables get aliases. Shapes, PyTorch's ops and times stay.")),
      keepNotes_(checkBox("Keep my &notes as written",
                          "Redaction cannot tell what a note gives away, so it leaves notes out.")),
      wholeSources_(checkBox("Include &whole Python files",
                             "Otherwise only the functions that the session points into are shared.")),
      model_(checkBox("Include the &model",
                      "Its file, with code and weights, so that repro.py can replay the calls.")),
      inputs_(checkBox("Include &input values", "The files that inputs were read from. Random inputs need "
                                                "none: repro.py makes them from the seed.")),
      contents_(columnTree("What will be shared", {"File", "Holds", "Size"})), preview_(new QPlainTextEdit),
      total_(plainLabel()), copy_(new QPushButton("Copy text")), export_(primaryButton("Export…")) {
    setWindowTitle("Export for a bug report");
    form_->addItem("A bundle: one zip with everything, which Fusescope opens", "bundle");
    form_->addItem("A summary in Markdown", "markdown");
    if (group_ != 0)
        form_->addItem(QString("A reproducer of fusion group %1, with no weights").arg(group_), "reproducer");
    form_->addItem("A web page, for readers who will install nothing", "html");
    form_->addItem("The session alone", "session");
    form_->setCurrentIndex(std::max(form_->findData(format), 0));
    arrange();
    connect(form_, &QComboBox::currentIndexChanged, this, &ShareDialog::refresh);
    for (const QCheckBox* box : {redact_, keepNotes_, wholeSources_, model_, inputs_})
        connect(box, &QCheckBox::clicked, this, &ShareDialog::refresh);
    connect(contents_, &QTreeWidget::currentItemChanged, this, &ShareDialog::preview);
    connect(copy_, &QPushButton::clicked, this, [this] {
        const int shown = contents_->currentItem()->data(0, Qt::UserRole).toInt();
        QGuiApplication::clipboard()->setText(qs(made_->entries[shown].bytes));
    });
    refresh();
}

void ShareDialog::arrange() {
    contents_->header()->setSectionResizeMode(0, QHeaderView::ResizeToContents);
    contents_->header()->setSectionResizeMode(1, QHeaderView::Stretch);
    contents_->headerItem()->setTextAlignment(1, Qt::AlignLeft | Qt::AlignVCenter);
    preview_->setAccessibleName("Contents of the file");
    preview_->setReadOnly(true);
    preview_->setFont(Theme::codeFont());
    total_->setObjectName("Size of the export");
    total_->setWordWrap(true);
    copy_->setToolTip("Copies the file that is shown");
    copy_->setAutoDefault(false);

    auto* options = new QGridLayout;
    options->addWidget(redact_, 0, 0, Qt::AlignLeft);
    options->addWidget(keepNotes_, 1, 0, Qt::AlignLeft);
    options->addWidget(model_, 0, 1, Qt::AlignLeft);
    options->addWidget(inputs_, 1, 1, Qt::AlignLeft);
    options->addWidget(wholeSources_, 2, 1, Qt::AlignLeft);
    auto* buttons = new QDialogButtonBox;
    buttons->addButton(copy_, QDialogButtonBox::ActionRole);
    buttons->addButton("Cancel", QDialogButtonBox::RejectRole);
    buttons->addButton(export_, QDialogButtonBox::AcceptRole);
    export_->setDefault(true);
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    auto* foot = new QHBoxLayout;
    foot->addWidget(total_, 1);
    foot->addWidget(buttons);

    auto* layout = new QVBoxLayout(this);
    layout->setSpacing(10);
    layout->addWidget(form_);
    layout->addLayout(options);
    layout->addWidget(contents_);
    layout->addWidget(preview_, 1);
    layout->addLayout(foot);
    resizeWithinScreen(*this, {760, 640});
}

void ShareDialog::refresh() {
    const reports::Format& format = reports::exportFormat(form_->currentData().toString().toStdString());
    const bool mayAttach = format.kind == importers::OutputKind::Bundle && !redact_->isChecked();
    keepNotes_->setEnabled(redact_->isChecked() && format.kind != importers::OutputKind::Reproducer);
    wholeSources_->setEnabled(!redact_->isChecked() && format.holdsSource());
    model_->setEnabled(mayAttach && !document_->run().setup.modelPath.empty());
    inputs_->setEnabled(mayAttach && !reports::inputFiles(document_->run()).empty());
    for (QCheckBox* box : {keepNotes_, wholeSources_, model_, inputs_})
        box->setChecked(box->isChecked() && box->isEnabled());
    const std::size_t position = document_->runPosition();
    const reports::ExportOptions options{format.holdsEveryRun ? 0 : static_cast<int>(position) + 1,
                                         group_,
                                         redact_->isChecked(),
                                         keepNotes_->isChecked(),
                                         wholeSources_->isChecked(),
                                         model_->isChecked(),
                                         inputs_->isChecked(),
                                         toPath(document_->path()).parent_path()};
    made_.reset();
    list();
    job_.start(
        false,
        [snapshot = snapshot_, &format, options, position] {
            try {
                return make(snapshot(), format, options, position);
            } catch (const std::exception& error) {
                return Export{.error = error.what()};
            }
        },
        [this](Export made) {
            made_ = std::make_shared<const Export>(std::move(made));
            list();
        });
}

void ShareDialog::list() {
    contents_->clear();
    const bool isReady = made_ && made_->error.empty();
    export_->setEnabled(isReady);
    setStyleProperty(total_, "error", made_ && !isReady);
    total_->setText(!made_    ? "Preparing…"
                    : isReady ? qs(concat(made_->fileName, ": ", formatBytes(made_->bytes)))
                              : qs(made_->error));
    for (std::size_t at = 0; isReady && at < made_->contents.size(); ++at) {
        const reports::ContentsRow& file = made_->contents[at];
        const QString about = qs(made_->entries[file.first].about);
        auto* row = new QTreeWidgetItem(contents_, {qs(file.name), about, qs(formatBytes(file.bytes))});
        row->setTextAlignment(2, Qt::AlignRight | Qt::AlignVCenter);
        row->setToolTip(1, plainTooltip(about));
        row->setData(0, Qt::UserRole, static_cast<int>(file.first));
    }
    if (isReady)
        contents_->setFixedHeight(contents_->header()->sizeHint().height() + 4 +
                                  std::min(contents_->topLevelItemCount(), 11) *
                                      contents_->sizeHintForRow(0));
    contents_->setCurrentItem(contents_->topLevelItem(0));
    preview();
}

void ShareDialog::preview() {
    const QTreeWidgetItem* row = made_ ? contents_->currentItem() : nullptr;
    const BundleEntry* entry = row ? &made_->entries[row->data(0, Qt::UserRole).toInt()] : nullptr;
    const std::string_view text = entry && isText(*entry) ? std::string_view(entry->bytes) : "";
    copy_->setEnabled(!text.empty());
    preview_->setPlaceholderText(!entry         ? ""
                                 : entry->write ? "This file is too large to show."
                                                : "This file is not text.");
    preview_->setPlainText(qs(text.substr(0, previewBytes)) + (text.size() > previewBytes ? "\n…" : ""));
}

QString ShareDialog::fileName() const {
    return qs(made_->fileName);
}

std::function<void(const std::filesystem::path&)>
ShareDialog::writer(std::set<std::string> notesKnown) const {
    return [made = made_, source = toPath(document_->path()),
            notes = std::move(notesKnown)](const std::filesystem::path& path) {
        importers::writeAtomically({path, made->kind, {source}, notes}, [&made](std::ostream& out) {
            if (made->isZip())
                reports::writeBundle(made->entries, out);
            else
                made->entries[0].copyTo(out);
        });
    };
}

} // namespace fusescope::ui

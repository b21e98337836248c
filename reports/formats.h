#pragma once

#include "importers/output.h"
#include "reports/bundle_file.h"
#include <span>

namespace fusescope::reports {

/// What there is to choose. Each format heeds the part that concerns it.
struct ExportOptions {
    int run = 0; ///< From 1. 0: every run in the formats that hold several, and the first in the others.
    ir::GroupId group = 0; ///< A reproducer's. 0: the one to blame, or the only one.
    bool redact = false;
    bool keepNotes = false;
    bool wholeSources = false;
    bool withModel = false;
    bool withInputs = false;
    std::filesystem::path folder; ///< The session's, where the model and its inputs are also looked for.
    ir::GraphId graph = 0;        ///< These three are for a picture.
    std::optional<int> levels;
    bool plumbing = false;
};

/// One way to write a session for other people and tools. The command and the window both go by the table of
/// these.
struct Format {
    std::string_view name; ///< As --format takes it.
    std::string_view suffix;
    importers::OutputKind kind;
    bool holdsEveryRun;
    std::string_view holds; ///< What it gives away, for the list that is shown before sharing.
    /// Throws UserError. The session has been through withhold().
    void (*write)(const sessions::Session& session, const ExportOptions& options, std::ostream& out);

    bool holdsSource() const {
        return kind == importers::OutputKind::Bundle || kind == importers::OutputKind::Session ||
               kind == importers::OutputKind::Page;
    }
};

std::span<const Format> exportFormats();
const Format& exportFormat(std::string_view name);

/// Takes out of a session what these options do not share.
void withhold(sessions::Session& session, const ExportOptions& options);

/// What a bundle would hold, or the one file of another format.
std::vector<BundleEntry> entriesOf(const Format& format, const sessions::Session& session,
                                   const ExportOptions& options);

} // namespace fusescope::reports

#pragma once

#include "ui/model/document.h"
#include "ui/widgets/code_view.h"

namespace fusescope::ui {

/// The run's Python, one listing for each file, with time and fusion beside each line. A Document's index.
class SourceFiles {
public:
    struct File {
        QString name;
        QString path;
        ir::SourceKind kind = ir::SourceKind::Saved;
        std::vector<CodeLine> lines;
        std::map<int, int> rows; ///< By line number.
    };
    struct Place {
        int file = -1;
        int row = -1;                                   ///< -1 where the session does not hold the line.
        auto operator<=>(const Place&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
    };

    explicit SourceFiles(const Document& document);

    /// The user's own files come first.
    const std::vector<File>& files() const { return files_; }
    Place placeOf(ir::LocationId location) const;

private:
    void collect();
    void annotate(const Document& document);

    const ir::Program& program_;
    std::vector<File> files_;
    std::vector<int> fileOf_; ///< By SourceId.
};

} // namespace fusescope::ui

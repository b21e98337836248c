#pragma once

#include "reports/bundle_file.h"
#include "sessions/session.h"

/// What goes into a bundle for a bug report. Everything here throws UserError.
namespace fusescope::reports {

BundleEntry sessionEntryOf(const sessions::Session& session);

/// The whole session, and what people read of one of its runs. No weights and no input values.
std::vector<BundleEntry> bundleEntries(const sessions::Session& session, const run::Run& run);

/// The model that was captured: at its recorded path or else in `folder`, and with the recorded hash.
BundleEntry modelEntry(const run::Run& run, const std::filesystem::path& folder);

/// The files that the calls' inputs were read from; none where all were made from the seed. A relative path
/// is looked for in the current folder, then in `folder`, then beside the model.
std::vector<BundleEntry> inputEntries(const run::Run& run, const std::filesystem::path& folder);

/// For listing a bundle. Entries of one kind, such as the kernels, share a row.
struct ContentsRow {
    std::size_t first = 0; ///< Of the entries.
    std::string name;
    std::int64_t bytes = 0; ///< Unpacked.
};
std::vector<ContentsRow> contentsOf(const std::vector<BundleEntry>& entries);

} // namespace fusescope::reports

#pragma once

#include "core/profiler/memory_log.h"
#include "core/run/run.h"

#include <cstdio>

namespace fusescope::importers {

/// A temporary file with no name, which therefore cannot be left behind. Everything here throws UserError.
class ScratchFile {
public:
    ScratchFile();
    /// Returns where the bytes begin. It may not be called while another thread reads.
    std::int64_t append(const void* bytes, std::size_t size);
    void read(std::int64_t at, void* bytes, std::size_t size) const;

private:
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
    std::int64_t size_ = 0;
};

/// Makes a table of rows that come one by one. With a file, they wait there and take no memory.
template <class Row>
class Spool {
public:
    explicit Spool(std::shared_ptr<ScratchFile> file) : file_(std::move(file)) {}

    void add(const Row& row) {
        if (!file_) {
            held_.add(row);
            return;
        }
        page_.push_back(row);
        if (std::ssize(page_) == run::pageRows)
            writePage();
    }

    run::LongTable<Row> finish() && {
        if (!page_.empty())
            writePage();
        if (places_.empty())
            return std::move(held_);
        return {rows_, std::move(stretches_),
                [file = file_, places = std::move(places_), rows = rows_](Id page) {
                    std::vector<Row> read(std::min(run::pageRows, rows - page * run::pageRows));
                    file->read(places[page], read.data(), read.size() * sizeof(Row));
                    return read;
                }};
    }

private:
    void writePage() {
        places_.push_back(file_->append(page_.data(), page_.size() * sizeof(Row)));
        stretches_.push_back(run::stretchOf(page_));
        rows_ += static_cast<Id>(page_.size());
        page_.clear();
    }

    std::shared_ptr<ScratchFile> file_;
    run::LongTable<Row> held_;
    std::vector<Row> page_;
    std::vector<std::int64_t> places_;
    std::vector<run::Stretch> stretches_;
    Id rows_ = 0;
};

struct OpRecords;

/// A run whose events and memory samples are not in its trace yet, since they may be too many to hold.
struct StreamedRun {
    run::Run run;
    std::int64_t mostRows = 0;
    /// Gives the rows in the order of their ids, once, and may add to the run's other tables. Returns its
    /// blocks of memory.
    std::function<profiler::MemoryLog(run::Run&, Spool<run::Event>&, Spool<run::MemorySample>&)> pour;
    std::shared_ptr<OpRecords> ops; ///< Only PyTorch's profiler has them.

    /// With its rows, which stay in `file` if there is one.
    run::Run finish(const std::shared_ptr<ScratchFile>& file = nullptr) &&;
};

} // namespace fusescope::importers

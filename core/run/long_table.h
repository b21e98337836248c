#pragma once

#include "core/support/table.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace fusescope::run {

inline constexpr Id pageRows = 4096;

/// The times and the calls that one page's rows reach. It tells which pages a question needs.
struct Stretch {
    std::int64_t start = INT64_MAX;
    std::int64_t end = INT64_MIN;
    Id firstCall = 0;
    Id lastCall = 0;

    bool meets(const Stretch& other) const {
        return start <= other.end && end >= other.start && firstCall <= other.lastCall &&
               lastCall >= other.firstCall;
    }
    bool operator==(const Stretch&) const = default;
};

template <class Row>
Stretch stretchOf(const std::vector<Row>& page) {
    Stretch stretch;
    for (const Row& row : page)
        row.widen(stretch);
    return stretch;
}

/// Keeps a page in memory until a few hundred others have been read, whichever tables they are of.
void keepRecentPage(std::shared_ptr<const void> page);

/// Rows addressed by Id, which may be too many to hold: events and memory samples. They are either all in
/// memory, or in a file from which pages are read as they are needed. Any thread may read. Reading from a
/// damaged file throws UserError.
template <class Row>
class LongTable {
public:
    using value_type = Row;
    using Page = std::vector<Row>;
    /// Points to a page's first row, and keeps the page in memory.
    using Rows = std::shared_ptr<const Row>;

    class Iterator {
    public:
        using value_type = Row;
        using difference_type = std::ptrdiff_t;
        using reference = const Row&;
        using pointer = const Row*;
        using iterator_category = std::input_iterator_tag;

        Iterator() = default;
        Iterator(const LongTable* table, Id at) : table_(table), at_(at) {}
        const Row& operator*() const {
            if (!rows_)
                rows_ = table_->page(at_ / pageRows);
            return rows_.get()[at_ % pageRows];
        }
        Iterator& operator++() {
            if (++at_ % pageRows == 0)
                rows_.reset();
            return *this;
        }
        void operator++(int) { ++*this; }
        bool operator==(const Iterator& other) const { return at_ == other.at_; }

    private:
        const LongTable* table_ = nullptr;
        Id at_ = 0;
        mutable Rows rows_;
    };

    LongTable() = default;
    /// `read` gives one page, from 0. Copies of the table share the file.
    LongTable(Id rows, std::vector<Stretch> stretches, std::function<Page(Id)> read)
        : size_(rows), file_(std::make_shared<File>()) {
        file_->loaded.resize(stretches.size());
        file_->stretches = std::move(stretches);
        file_->read = std::move(read);
    }

    /// This and change() bring the whole table into memory.
    Id add(const Row& row) {
        hold();
        if (size_ % pageRows == 0)
            held_.emplace_back().reserve(pageRows);
        held_.back().push_back(row);
        return ++size_;
    }
    Row& change(Id id) {
        hold();
        return held_[(id - 1) / pageRows][(id - 1) % pageRows];
    }
    // NOLINTNEXTLINE(readability-const-return-type): assigning to a copy would be a silent mistake.
    const Row operator[](Id id) const {
        const auto at = static_cast<std::size_t>(id - 1);
        return file_ ? page((id - 1) / pageRows).get()[at % pageRows] : held_[at / pageRows][at % pageRows];
    }

    bool has(Id id) const { return id >= 1 && id <= size_; }
    Id size() const { return size_; }
    bool empty() const { return size_ == 0; }
    Iterator begin() const { return {this, 0}; }
    Iterator end() const { return {this, size_}; }
    bool operator==(const LongTable& other) const {
        return size_ == other.size_ && std::equal(begin(), end(), other.begin());
    }

    bool isHeld() const { return !file_; }
    Id rowsOn(Id page) const { return std::min(pageRows, size_ - page * pageRows); }
    Rows page(Id number) const {
        if (!file_)
            return Rows(Rows(), held_[number].data());
        const std::scoped_lock lock(file_->mutex);
        std::shared_ptr<const Page> rows = file_->loaded[number].lock();
        if (!rows) {
            file_->loaded[number] = rows = std::make_shared<const Page>(file_->read(number));
            keepRecentPage(rows);
        }
        return {rows, rows->data()};
    }
    /// One for each page.
    std::vector<Stretch> stretches() const {
        std::vector<Stretch> all = file_ ? file_->stretches : std::vector<Stretch>();
        std::ranges::transform(held_, std::back_inserter(all), stretchOf<Row>);
        return all;
    }
    /// Visits `(id, row)` for the rows of each page whose stretch is wanted, in the order of their ids.
    template <class Wanted, class Visit>
    void forEachOnPages(const Wanted& isWanted, Visit visit) const {
        for (Id number = 0; const Stretch& stretch : stretches()) {
            const Rows rows = isWanted(stretch) ? page(number) : nullptr;
            for (Id at = 0; rows && at < rowsOn(number); ++at)
                visit(number * pageRows + at + 1, rows.get()[at]);
            ++number;
        }
    }

    void hold() {
        if (!file_)
            return;
        std::vector<Page> pages;
        for (Id number = 0; number < std::ssize(file_->stretches); ++number)
            pages.push_back(file_->read(number));
        held_ = std::move(pages);
        file_.reset();
    }

private:
    struct File {
        std::vector<Stretch> stretches;
        std::function<Page(Id)> read;
        std::mutex mutex;
        std::vector<std::weak_ptr<const Page>> loaded;
    };

    Id size_ = 0;
    std::vector<Page> held_;
    std::shared_ptr<File> file_;
};

} // namespace fusescope::run

#pragma once

#include <cstdint>
#include <deque>

namespace fusescope {

/// A row's number in its Table, from 1. Zero means "none".
using Id = std::int32_t;

/// Append-only rows addressed by Id. References to rows stay valid as it grows.
template <class Row>
class Table {
public:
    using value_type = Row;

    Id add(Row row) {
        rows_.push_back(std::move(row));
        return size();
    }
    const Row& operator[](Id id) const { return rows_[static_cast<std::size_t>(id - 1)]; }
    Row& operator[](Id id) { return rows_[static_cast<std::size_t>(id - 1)]; }
    Row& change(Id id) { return (*this)[id]; } ///< As a LongTable spells it.
    bool has(Id id) const { return id >= 1 && id <= size(); }
    Id size() const { return static_cast<Id>(rows_.size()); }
    bool empty() const { return rows_.empty(); }
    auto begin() const { return rows_.begin(); }
    auto end() const { return rows_.end(); }
    bool operator==(const Table&) const = default;

private:
    std::deque<Row> rows_;
};

} // namespace fusescope

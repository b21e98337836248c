#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

/// Reads what MappedRecords wrote. The records past the last have the start 0.
namespace fusescope::sessions {

/// Without reading them all.
template <class Record>
std::int64_t countRecords(const std::filesystem::path& path) {
    constexpr std::int64_t bytes = sizeof(Record);
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    std::int64_t low = 0;
    for (std::int64_t high = std::max<std::int64_t>(file.tellg(), 0) / bytes; low < high;) {
        const std::int64_t middle = (low + high) / 2;
        Record record;
        file.seekg(middle * bytes).read(reinterpret_cast<char*>(&record), bytes);
        record.start != 0 ? low = middle + 1 : high = middle;
    }
    return low;
}

template <class Record>
std::vector<Record> readRecords(const std::filesystem::path& path) {
    std::vector<Record> records(countRecords<Record>(path));
    std::ifstream(path, std::ios::binary)
        .read(reinterpret_cast<char*>(records.data()), std::ssize(records) * std::int64_t{sizeof(Record)});
    return records;
}

} // namespace fusescope::sessions

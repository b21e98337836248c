#pragma once

#include "tests/cupti/fake_cupti.h"

#include <map>
#include <mutex>
#include <random>
#include <set>

namespace fusescope::testing {

struct FakeCupti::State {
    struct Record {
        std::vector<std::uint8_t> bytes;
        std::shared_ptr<std::string> name; ///< Overwritten once delivered, so that a kept pointer shows.
    };

    struct Buffer {
        std::uint8_t* bytes = nullptr;
        std::size_t size = 0;
        std::size_t used = 0;
        std::vector<std::shared_ptr<std::string>> names;
    };

    void expect(bool condition, const std::string& violation) {
        if (!condition)
            violations.push_back(violation);
    }

    std::mutex mutex;
    std::mt19937 random;
    std::vector<std::string> violations;
    std::map<std::string, CUptiResult> failures;

    bool subscribed = false;
    bool systemThreadIds = false;
    bool owesForcedFlush = false;
    CUpti_TimestampCallbackFunc clock = nullptr;
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
    std::set<CUpti_ActivityKind> enabled;
    std::map<int, std::vector<std::uint64_t>> tokens; ///< By thread.

    std::uint32_t correlations = 0;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> streamEnds;
    std::vector<Record> records;
    std::vector<Buffer> withheld;
    std::size_t dropped = 0;
    int flushes = 0;
    bool unfinished = false;
};

} // namespace fusescope::testing

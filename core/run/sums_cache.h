#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace fusescope::run {

/// What the analysis has added up over a trace's events, in named parts. It is no fact: it takes no part in
/// comparisons, and can be thrown away at any time. Whoever changes a run that may have been analysed
/// assigns it an empty one. See core/analysis/sums/cache.h.
class SumsCache {
public:
    struct Part {
        std::shared_ptr<const void> value;
        std::string (*encode)(const void* value) = nullptr;
    };
    /// Gives a part's bytes if a session has them under that version of the analysis, and else nothing.
    using ReadStored = std::function<std::string(const std::string& version, const std::string& part)>;
    struct Contents {
        std::recursive_mutex mutex;
        std::string version;
        std::map<std::string, Part> parts;
        ReadStored readStored;
    };

    SumsCache() = default;
    /// For a run whose events are in a file. Adding those up is slow, so its copies share the cache.
    explicit SumsCache(ReadStored readStored) : isShared_(true) {
        contents_->readStored = std::move(readStored);
    }
    SumsCache(const SumsCache& other)
        : isShared_(other.isShared_), contents_(isShared_ ? other.contents_ : std::make_shared<Contents>()) {}
    SumsCache(SumsCache&&) noexcept = default;
    SumsCache& operator=(SumsCache other) noexcept {
        isShared_ = other.isShared_;
        contents_ = std::move(other.contents_);
        return *this;
    }
    ~SumsCache() = default;

    Contents& contents() const { return *contents_; }
    bool operator==(const SumsCache&) const { return true; }

private:
    bool isShared_ = false;
    std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
};

} // namespace fusescope::run

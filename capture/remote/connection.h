#pragma once

#include "capture/protocol/job.h"
#include "capture/remote/channel.h"
#include "core/support/child_process.h"

namespace fusescope::capture::remote {

/// The ssh or launcher process at whose other end `fusescope serve` runs. It is gone once this is.
class Connection : public Wire {
public:
    /// `onSaid` is given what ssh, the launcher and login scripts print.
    Connection(const run::Request& request, std::function<void(std::string_view)> onSaid);
    ~Connection() override;

    std::size_t writeSome(std::string_view bytes) override;
    std::optional<std::string> readLine() override;
    bool hasEnded() const override { return process_.exit().has_value(); }

    void noteSaid(std::string_view text);
    /// The server has answered, so ssh has no more questions for the user.
    void noteAnswered();
    bool isAnswered() const { return answered_; }
    /// Ctrl-C reached ssh, while that had the terminal.
    bool wasInterrupted() const;
    /// Why it ended, with what to do about it.
    std::string explain(const Dropped& dropped) const;

private:
    /// The controlling terminal, lent to ssh so that it can ask for a password or about a host's key.
    class Terminal {
    public:
        Terminal();
        ~Terminal();
        Terminal(const Terminal&) = delete;
        Terminal& operator=(const Terminal&) = delete;

        /// Then ssh would be stopped as soon as it asked anything.
        bool isInBackground() const { return descriptor_ >= 0 && !foreground_; }
        bool isLent() const { return lent_; }
        void lendTo(pid_t group);
        void takeBack();

    private:
        void giveTo(pid_t group) const;

        int descriptor_;
        bool foreground_;
        bool lent_ = false;
    };

    bool endsWithin(Clock::duration time);
    std::string explainSilence(int status) const;

    const run::Request& request_;
    std::function<void(std::string_view)> onSaid_;
    std::string lastSaid_;
    bool answered_ = false;
    Terminal terminal_;
    ChildProcess process_;
};

} // namespace fusescope::capture::remote

#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace fusescope {

/// Unlike a ChildProcess, what these start outlives this process.
enum class Spawned {
    InOurPlace, ///< With this process's standard streams, terminal and signals, as if the shell had started
                ///< it.
    Detached,   ///< With none of those.
};

/// `environment` adds to this process's. Throws std::system_error.
pid_t spawn(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
            Spawned how);

/// This process's environment and more, as `NAME=value`.
std::vector<std::string> environmentWith(const std::map<std::string, std::string>& added);
/// As exec takes them.
std::vector<char*> pointersTo(std::vector<std::string>& words);

} // namespace fusescope

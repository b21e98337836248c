#include "core/support/spawn.h"

#include "core/support/text.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

namespace fusescope {

std::vector<std::string> environmentWith(const std::map<std::string, std::string>& added) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry; ++entry)
        if (!added.contains(std::string(split(*entry, '=')[0])))
            entries.emplace_back(*entry);
    for (const auto& [name, value] : added)
        entries.push_back(concat(name, '=', value));
    return entries;
}

std::vector<char*> pointersTo(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index)
        pointers[index] = words[index].data();
    return pointers;
}

pid_t spawn(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
            Spawned how) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawn_file_actions_init(&files);
    sigset_t ignoredHere;
    ::sigemptyset(&ignoredHere);
    ::sigaddset(&ignoredHere, SIGXFSZ);
    ::posix_spawnattr_setsigdefault(&attributes, &ignoredHere);
    ::posix_spawnattr_setflags(&attributes,
                               POSIX_SPAWN_SETSIGDEF | (how == Spawned::Detached ? POSIX_SPAWN_SETSID : 0));
    for (int stream = 0; stream < 3 && how == Spawned::Detached; ++stream)
        ::posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    std::vector<std::string> entries = environmentWith(environment);
    pid_t process = 0;
    const int error = ::posix_spawnp(&process, command.at(0).c_str(), &files, &attributes,
                                     pointersTo(command).data(), pointersTo(entries).data());
    ::posix_spawn_file_actions_destroy(&files);
    ::posix_spawnattr_destroy(&attributes);
    if (error != 0)
        throw std::system_error(error, std::generic_category());
    return process;
}

} // namespace fusescope

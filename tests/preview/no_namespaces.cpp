// Preloaded, this makes the system refuse namespaces, as most containers do.

#include <cerrno>

extern "C" int unshare(int /*flags*/) {
    errno = EPERM;
    return -1;
}

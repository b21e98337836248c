#include "capture/local/discarded_writes.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <regex>
#include <set>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;

// These calls are newer than the headers that the wheel is built with. Their numbers are the same on every
// processor.
enum SystemCall : long { MountSetAttributes = 442, CreateRuleset = 444, AddRule = 445, RestrictSelf = 446 };

/// They hold devices and the kernel's settings, and none of the user's files but those in shared memory.
const std::array<fs::path, 2> notFiles{"/dev", "/proc"};
const fs::path sharedMemory = "/dev/shm";

bool setReadOnly(const fs::path& mount, bool isReadOnly, bool withThoseBelow) {
    constexpr unsigned recursive = 0x8000;
    const std::array<std::uint64_t, 4> setAndClear{isReadOnly ? 1U : 0U, isReadOnly ? 0U : 1U};
    return ::syscall(MountSetAttributes, AT_FDCWD, mount.c_str(), withThoseBelow ? recursive : 0,
                     &setAndClear, sizeof setAndClear) == 0;
}

bool enterMountNamespace() {
    if (::unshare(CLONE_NEWNS) != 0) {
        const std::string user = concat(::geteuid(), ' ', ::geteuid(), " 1");
        const std::string group = concat(::getegid(), ' ', ::getegid(), " 1");
        if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
            return false;
        std::ofstream("/proc/self/setgroups") << "deny";
        std::ofstream("/proc/self/uid_map") << user;
        std::ofstream("/proc/self/gid_map") << group;
    }
    return ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

/// A process cannot leave a user namespace in which it turns out to have no rights, so a child tries first.
bool canHaveMountNamespace() {
    const pid_t child = ::fork();
    if (child == 0)
        ::_exit(enterMountNamespace() && setReadOnly("/", true, true) ? 0 : 1);
    int status = 1;
    return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

/// An overlay would hide what is mounted below it, so a folder with such mounts gives way to its subfolders.
void findOverlayPlaces(const fs::path& folder, const std::set<std::string>& mounts,
                       std::vector<fs::path>& places) {
    static const std::set<fs::path> system{"/dev", "/proc", "/sys", "/run", "/boot"};
    const std::string prefix = folder / "";
    if (const auto below = mounts.upper_bound(prefix); below == mounts.end() || !below->starts_with(prefix))
        return places.push_back(folder);
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
        if (fs::is_directory(entry.symlink_status(ignored)) && !system.contains(entry.path()))
            findOverlayPlaces(entry.path(), mounts, places);
}

/// A name for it that still works once something is mounted over it, and that needs no quoting.
std::string pinned(const fs::path& folder) {
    return concat("/proc/self/fd/", ::open(folder.c_str(), O_PATH | O_CLOEXEC));
}

void useCopyOnWriteView(const std::vector<fs::path>& kept) {
    std::set<std::string> mounts;
    if (std::FILE* table = ::setmntent("/proc/self/mounts", "r")) {
        while (const mntent* entry = ::getmntent(table))
            mounts.insert(entry->mnt_dir);
        ::endmntent(table);
    }
    std::vector<fs::path> places{sharedMemory};
    findOverlayPlaces("/", mounts, places);
    const fs::path here = fs::current_path();
    std::vector<std::string> originals;
    std::ranges::transform(kept, std::back_inserter(originals), pinned);

    std::vector<fs::path> writable;
    for (const fs::path& place : places) {
        const fs::path layers =
            concat(originals.front(), "/discarded-", ::getpid(), '/', &place - places.data());
        fs::create_directories(layers / "upper");
        fs::create_directory(layers / "work");
        std::error_code ignored; // The view's top folder takes its permissions from this one.
        fs::permissions(layers / "upper", fs::status(place, ignored).permissions() | fs::perms::owner_all,
                        ignored);
        const std::string options =
            concat("lowerdir=", pinned(place), ",upperdir=", (layers / "upper").string(),
                   ",workdir=", (layers / "work").string());
        const auto mountWith = [&](const char* more) {
            return ::mount("overlay", place.c_str(), "overlay", 0, (options + more).c_str()) == 0;
        };
        // Only the first lets folders be renamed, and it needs root. With neither, the place stays read-only.
        if (mountWith(",redirect_dir=on") || mountWith(",userxattr"))
            writable.push_back(place);
        fs::permissions(layers / "work/work", fs::perms::owner_all, ignored); // So that it can be removed.
    }
    for (std::size_t at = 0; at < kept.size(); ++at)
        if (::mount(originals[at].c_str(), kept[at].c_str(), nullptr, MS_BIND, nullptr) == 0)
            writable.push_back(kept[at]);
    if (!setReadOnly("/", true, true))
        throw std::system_error(errno, std::generic_category(), "Making the files read-only");
    for (const fs::path& place : writable)
        setReadOnly(place, false, false);
    for (const fs::path& place : notFiles)
        for (const std::string& mount : mounts)
            if ((mount == place || mount.starts_with((place / "").string())) &&
                !mount.starts_with(sharedMemory.string()))
                setReadOnly(mount, false, false);
    fs::current_path(here);
}

/// Data loaders' workers and locks need it, but Landlock cannot tell their new files from the user's.
bool sharedMemoryHoldsNothingToKeep() {
    std::error_code ignored;
    return std::ranges::all_of(fs::directory_iterator(sharedMemory, ignored), [](const fs::path& entry) {
        const std::string name = entry.filename();
        return ::access(entry.c_str(), W_OK) != 0 || name.starts_with("sem.") || name.starts_with("__KMP_") ||
               std::regex_match(name, std::regex(R"(torch_\d+_\d+_\d+)"));
    });
}

bool refuseWrites(const std::vector<fs::path>& kept) {
    const long version = ::syscall(CreateRuleset, nullptr, 0, 1);
    // Writing, and removing or making any kind of file. Later versions add moving, and then truncating.
    const std::uint64_t changes = 0x1ff2 | (version >= 2 ? 0x2000 : 0) | (version >= 3 ? 0x4000 : 0);
    const long rules = ::syscall(CreateRuleset, &changes, sizeof changes, 0);
    std::vector<fs::path> allowed = kept;
    allowed.emplace_back("/proc");
    for (const fs::directory_entry& entry : fs::directory_iterator("/dev"))
        if (!entry.is_symlink() && (entry.path() != sharedMemory || sharedMemoryHoldsNothingToKeep()))
            allowed.push_back(entry);
    const std::uint64_t changesToContents = changes & 0x4002;
    for (const fs::path& place : allowed) {
        const struct [[gnu::packed]] {
            std::uint64_t access;
            std::int32_t place;
        } rule{fs::is_directory(place) ? changes : changesToContents,
               ::open(place.c_str(), O_PATH | O_CLOEXEC)};
        ::syscall(AddRule, rules, 1, &rule, 0);
    }
    return rules >= 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::syscall(RestrictSelf, rules, 0) == 0;
}

} // namespace

void discardWrites(const std::vector<fs::path>& kept) {
    if (canHaveMountNamespace() && enterMountNamespace())
        return useCopyOnWriteView(kept);
    if (!refuseWrites(kept))
        throw UserError("A run without values must not change your files, and this system offers no way to "
                        "ensure that. It needs Linux 5.13 or later, with user namespaces or Landlock.");
    ::setenv("TMPDIR", kept.front().c_str(), 1);
    std::cerr << "fusescope: Without values, the program may write only temporary files here. Saving a "
                 "checkpoint or a log fails with a permission error.\n";
}

} // namespace fusescope::capture

#include "tools/common/find_databases.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "env/core/format/log_scan.h"
#include "env/core/policy/pause.h"
#include "tools/common/wal_digits.h"
#include "tools/common/writers.h"

namespace prewal::tools {
namespace {

constexpr int kDirectoryFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

// What the names in a directory tell.
struct Listing {
  Words wals;         // Oldest first.
  Words inner_names;  // Of what may be a directory or a link, in order.
  std::string newest_options;
  bool has_lock = false;
  bool has_current = false;
};

bool IsLowerNumbered(const std::string& left, const std::string& right) {
  return left.size() != right.size() ? left.size() < right.size()
                                     : left < right;
}

Listing ListNames(int fd, const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(
      fdopendir(fcntl(fd, F_DUPFD_CLOEXEC, 0)), closedir);
  Check(stream ? 0 : errno, "list", path);
  Listing listing;
  Words names;
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == ".." || name == "lost+found") continue;
    if (entry->d_type != DT_REG) listing.inner_names.push_back(name);
    if (core::WalNumber(name)) listing.wals.push_back(name);
    if (name == "LOCK") listing.has_lock = true;
    if (name == core::kCurrentFileName) listing.has_current = true;
    names.push_back(name);
  }
  const core::Errno error = errno;
  Check(error, "list", path);
  listing.newest_options = core::NewestOptionsFile(names);
  std::sort(listing.wals.begin(), listing.wals.end(), IsLowerNumbered);
  std::sort(listing.inner_names.begin(), listing.inner_names.end());
  return listing;
}

// Whether it looks like a database with its WALs, or like a separate wal_dir.
bool LooksLikeLiveWals(const Listing& listing) {
  return !listing.wals.empty() &&
         (listing.has_lock ||
          (!listing.has_current && IsLikelyWalName(listing.wals.back())));
}

// The name of a WAL that has the size of a padded one, or empty.
std::string WalOfPaddedSize(int fd, const Listing& listing) {
  for (const std::string& name : listing.wals) {
    struct stat status {};
    if (fstatat(fd, name.c_str(), &status, 0) == 0 && S_ISREG(status.st_mode) &&
        core::MayBeMarked(status.st_size)) {
      return name;
    }
  }
  return "";
}

// One walk through a tree.
class DatabaseSearch {
 public:
  Findings Run(const std::string& path) {
    for (const Writer& writer : FindDatabaseWriters()) {
      writers_.emplace(writer.directory_id, writer.database.pid);
    }
    FoundDirectory top = {path, core::ScopedFd()};
    top.fd = core::ScopedFd(open(path.c_str(), kDirectoryFlags));
    const core::Errno error = top.fd.get() < 0 ? errno : 0;
    Check(error, "open", path);
    const Listing listing = Visit(&top, /*is_in_database=*/false);
    Classify(listing, /*is_copy=*/false, &top);
    FollowUpWalDirs(&top);

    // With no database below it, the user means this one, whatever it is.
    const bool is_parent =
        named_wal_dirs_.size() > named_wal_dirs_.count(path) ||
        std::any_of(
            findings_.directories.begin(), findings_.directories.end(),
            [](const FoundDirectory& found) { return found.holds_wals; });
    if (!listing.wals.empty() && (!is_parent || listing.has_current)) {
      top.holds_wals = true;
      top.is_vouched_for = top.is_vouched_for || !is_parent;
    }
    if (!top.holds_wals) NoteCopy(top, listing);
    for (const Copy& copy : copies_) {
      if (wal_dirs_.count(copy.id) == 0 &&
          (copy.looks_padded || !(is_parent || top.holds_wals))) {
        findings_.left_alone.push_back(copy.place);
      }
    }
    for (const auto& [link, target] : links_) NoteLink(link, target);
    if ((top.holds_wals &&
         (listing.has_current || LooksLikeLiveWals(listing))) ||
        (listing.has_lock && listing.has_current)) {
      findings_.blind_spot.clear();
    }
    findings_.directories.push_back(std::move(top));
    return std::move(findings_);
  }

 private:
  struct Copy {
    LeftAlone place;
    core::FileId id;
    bool looks_padded;
  };

  // Searches below `directory`, unless it was reached before.
  Listing Visit(FoundDirectory* directory, bool is_in_database) {
    struct stat status {};
    const int fd = directory->fd.get();
    Check(fstat(fd, &status) != 0 ? errno : 0, "examine", directory->path);
    directory->id = core::IdOf(status);
    if (!visited_.emplace(directory->id, directory->path).second) return {};
    Listing listing = ListNames(fd, directory->path);
    if (listing.has_lock && listing.has_current) {
      is_in_database = !listing.wals.empty();
    }
    for (const std::string& name : listing.inner_names) {
      VisitInner(*directory, name, is_in_database);
    }
    return listing;
  }

  void VisitInner(const FoundDirectory& parent, const std::string& name,
                  bool is_in_database) {
    FoundDirectory inner = {
        parent.path + (parent.path.back() == '/' ? "" : "/") + name,
        core::ScopedFd()};
    const int fd =
        openat(parent.fd.get(), name.c_str(), kDirectoryFlags | O_NOFOLLOW);
    if (fd < 0) {
      core::Errno error = errno;
      if (error == ENOTDIR || error == ELOOP) {
        struct stat target {};
        error = stat(inner.path.c_str(), &target) != 0 ? errno : 0;
        if (S_ISDIR(target.st_mode)) links_[inner.path] = core::IdOf(target);
        if (error != EACCES) return;
      }
      if (error == EACCES) {
        NoteBlindSpot(inner.path,
                      "it cannot be searched: " + core::ErrnoText(error));
      } else if (error != ENOENT) {
        Check(error, "open", inner.path);
      }
      return;
    }
    inner.fd = core::ScopedFd(fd);
    const Listing listing = Visit(&inner, is_in_database);
    // RocksDB moves old WALs to "archive", and its repair moves them to "lost".
    // A database that has its WALs beside it has no wal_dir inside it.
    Classify(listing, is_in_database || name == "archive" || name == "lost",
             &inner);
    if (!inner.holds_wals) NoteCopy(inner, listing);
    if (inner.holds_wals || core::HasPauseFile(fd) ||
        (listing.has_lock && listing.has_current)) {
      findings_.directories.push_back(std::move(inner));
    }
  }

  // `is_copy` tells what WALs with neither a LOCK nor a writer would be.
  void Classify(const Listing& listing, bool is_copy,
                FoundDirectory* directory) {
    if (const auto writer = writers_.find(directory->id);
        writer != writers_.end() && !listing.wals.empty()) {
      directory->writer = writer->second;
      directory->is_vouched_for = true;
    }
    directory->holds_wals =
        directory->is_vouched_for ||
        (LooksLikeLiveWals(listing) && (listing.has_lock || !is_copy));
    if (!listing.has_lock || !listing.has_current) return;
    struct stat status {};
    // A database that has been given a wal_dir keeps its last WAL from before.
    const std::string wal_dir = core::WalDirIn(
        StartOfFile(*directory, listing.newest_options, 1 << 16));
    if (listing.wals.empty() ||
        (wal_dir.rfind('/', 0) == 0 && stat(wal_dir.c_str(), &status) == 0 &&
         core::IdOf(status) != directory->id)) {
      named_wal_dirs_[directory->path] = wal_dir;
    }
  }

  // Finds the wal_dir of each database that has one, or says that it is
  // elsewhere.
  void FollowUpWalDirs(FoundDirectory* top) {
    for (const auto& [database, wal_dir] : named_wal_dirs_) {
      struct stat status {};
      // A relative path depends on where the database was started.
      if (wal_dir.rfind('/', 0) != 0 || stat(wal_dir.c_str(), &status) != 0 ||
          visited_.count(core::IdOf(status)) == 0) {
        findings_.left_alone.push_back(
            {database, wal_dir.empty()
                           ? "it has no WAL beside it, and may have a wal_dir"
                           : "its WALs are in its wal_dir, '" + wal_dir + "'"});
      } else if (visited_.at(core::IdOf(status)) != database) {
        wal_dirs_.insert(core::IdOf(status));
        VouchFor(core::IdOf(status), top);
      }
    }
  }

  void VouchFor(const core::FileId& id, FoundDirectory* top) {
    FoundDirectory* found = top->id == id ? top : nullptr;
    for (FoundDirectory& directory : findings_.directories) {
      if (directory.id == id) found = &directory;
    }
    if (found == nullptr) {
      const std::string& path = visited_.at(id);
      core::ScopedFd fd(open(path.c_str(), kDirectoryFlags | O_NOFOLLOW));
      struct stat status {};
      Check(fd.get() < 0 || fstat(fd.get(), &status) != 0 ? errno : 0, "open",
            path);
      Check(core::IdOf(status) == id ? 0 : ESTALE, "open", path);
      found = &findings_.directories.emplace_back(
          FoundDirectory{path, std::move(fd), id});
    }
    found->holds_wals = found->is_vouched_for = true;
  }

  void NoteCopy(const FoundDirectory& directory, const Listing& listing) {
    const std::string padded = WalOfPaddedSize(directory.fd.get(), listing);
    if (listing.wals.empty() || (padded.empty() && !listing.has_current)) {
      return;
    }
    std::string why = listing.has_current
                          ? "it has no LOCK, so it is a checkpoint or a copy"
                          : "no database that was found keeps its WALs there";
    if (!padded.empty()) why += "; " + padded + " looks padded";
    copies_.push_back({{directory.path, why}, directory.id, !padded.empty()});
  }

  void NoteLink(const std::string& path, const core::FileId& target) {
    if (visited_.count(target) > 0) return;
    const core::ScopedFd fd(open(path.c_str(), kDirectoryFlags));
    if (fd.get() >= 0 && LooksLikeLiveWals(ListNames(fd.get(), path))) {
      NoteBlindSpot(path, "it is a symbolic link to a directory with WALs");
    } else {
      findings_.left_alone.push_back({path, "it is a symbolic link"});
    }
  }

  void NoteBlindSpot(const std::string& path, const std::string& why) {
    findings_.left_alone.push_back({path, why});
    if (findings_.blind_spot.empty()) findings_.blind_spot = path + ": " + why;
  }

  Findings findings_;
  std::map<core::FileId, pid_t> writers_;
  std::map<core::FileId, std::string> visited_;
  std::map<std::string, core::FileId> links_;          // To directories.
  std::map<std::string, std::string> named_wal_dirs_;  // By database.
  std::set<core::FileId> wal_dirs_;                    // Those that are here.
  std::vector<Copy> copies_;
};

}  // namespace

Findings FindDatabases(const std::string& path) {
  return DatabaseSearch().Run(path);
}

std::string StartOfFile(const FoundDirectory& directory,
                        const std::string& name, size_t bytes) {
  const int parent = directory.fd.get();
  struct stat status {};
  if (fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode)) {
    return "";
  }
  const core::ScopedFd file(openat(
      parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string text(bytes, '\0');
  text.resize(std::max<ssize_t>(read(file.get(), text.data(), bytes), 0));
  return text;
}

void ReportLeftAlone(const std::vector<LeftAlone>& places, Words* lines,
                     Json* json) {
  Json& entries = (*json)["left_alone"] = Json::array();
  for (const LeftAlone& place : places) {
    lines->push_back(place.path + ": left alone: " + place.why);
    entries.push_back({{"path", place.path}, {"why", place.why}});
  }
}

std::string NoWalLine(const std::string& path) {
  return path + ": no WAL of a database was found in it or below it";
}

}  // namespace prewal::tools

#ifndef PREWAL_TESTS_POWER_CUT_SPARE_WITNESS_H_
#define PREWAL_TESTS_POWER_CUT_SPARE_WITNESS_H_

#include <cstdint>
#include <string>

namespace prewal::test {

// What a writer has seen of its last spare. It looks through its own
// descriptors, which works on every route and counts as no visit.
class SpareWitness {
 public:
  // How full the WAL that it was meant for was when someone came to read it.
  enum class Visit { kNone, kWhileEmpty, kLater };

  // The writer calls these just before what they name.
  void NoteSwitch();
  void NoteReader() { reader_ = LookAtWal(); }
  void NoteCheckpoint() { checkpoint_ = LookAtWal(); }

  // Whether the file at `path` was the spare.
  bool Recognizes(const std::string& path) const;

  uint64_t size_bytes() const { return size_bytes_; }
  bool was_half_ready() const { return was_half_ready_; }
  Visit reader() const { return reader_; }
  Visit checkpoint() const { return checkpoint_; }

 private:
  Visit LookAtWal() const;

  uint64_t inode_ = 0;
  uint64_t birth_nanos_ = 0;  // Inode numbers are used again.
  uint64_t size_bytes_ = 0;
  bool was_half_ready_ = false;
  Visit reader_ = Visit::kNone;
  Visit checkpoint_ = Visit::kNone;
};

}  // namespace prewal::test

#endif  // PREWAL_TESTS_POWER_CUT_SPARE_WITNESS_H_

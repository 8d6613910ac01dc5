/* Calls the hooks that some C library lacks, as a program does that finds them
 * by dlsym. Each NAME is a hook that this C library lacks, and must be among
 * those that were called. usage: probe NAME... */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define REQUIRE(condition) Require(condition, #condition)
/* Every argument and result of these functions fits a register. */
#define CALL(name, ...) ((long (*)())Find(name))(__VA_ARGS__)
#define CALL_INT(...) ((int)CALL(__VA_ARGS__))

static const char kRecord[] = "\x05\x2b\x28\x43\x00\x00\x01";

static char called[4096] = " ";

static void Require(int condition, const char* text) {
  if (condition) return;
  fprintf(stderr, "probe: not true: %s (%s), after%s\n", text, strerror(errno),
          called);
  exit(1);
}

static void* Find(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  Require(function != NULL, name);
  strcat(strcat(called, name), " ");
  return function;
}

static void CallOldAndLargeForms(int fd) {
  struct stat status;
  char text[4] = "";
  const char* const stats[][6] = {
      {"stat", "fstat", "__xstat", "__fxstat", "lstat", "__lxstat"},
      {"stat64", "fstat64", "__xstat64", "__fxstat64", "lstat64",
       "__lxstat64"}};
  for (int i = 0; i < 2; ++i) {
    const long size = 10 + 4 * i;
    REQUIRE(CALL_INT("ftruncate64", fd, size) == 0);
    REQUIRE(CALL_INT(stats[i][0], "file", &status) == 0 &&
            status.st_size == size);
    REQUIRE(CALL_INT("fallocate64", fd, 0, 0L, size + 1) == 0);
    REQUIRE(CALL_INT(stats[i][1], fd, &status) == 0 &&
            status.st_size == size + 1);
    REQUIRE(CALL_INT("posix_fallocate64", fd, 0L, size + 2) == 0);
    REQUIRE(CALL_INT(stats[i][2], 1, "file", &status) == 0 &&
            status.st_size == size + 2);
    REQUIRE(CALL("pwrite64", fd, "x", 1L, size + 2) == 1);
    REQUIRE(CALL_INT(stats[i][3], 1, fd, &status) == 0 &&
            status.st_size == size + 3);
    status.st_size = 0;
    REQUIRE(CALL_INT(stats[i][4], "file", &status) == 0 &&
            status.st_size == size + 3);
    status.st_size = 0;
    REQUIRE(CALL_INT(stats[i][5], 1, "file", &status) == 0 &&
            status.st_size == size + 3);
  }
  const char* const relative_stats[][2] = {{"fstatat", "__fxstatat"},
                                           {"fstatat64", "__fxstatat64"}};
  for (int i = 0; i < 2; ++i) {
    status.st_size = 0;
    REQUIRE(CALL_INT(relative_stats[i][0], AT_FDCWD, "file", &status, 0) == 0 &&
            status.st_size == 17);
    status.st_size = 0;
    REQUIRE(CALL_INT(relative_stats[i][1], 1, AT_FDCWD, "file", &status, 0) ==
                0 &&
            status.st_size == 17);
  }
  /* struct statx, which old headers lack. Its sixth word is the size. */
  long extended[32] = {0};
  REQUIRE(CALL_INT("statx", AT_FDCWD, "file", 0, 0x200, extended) == 0
              ? extended[5] == 17
              : errno == ENOSYS);
  REQUIRE(CALL_INT("stat", "missing", &status) == -1 && errno == ENOENT);
  REQUIRE(CALL_INT("fcntl64", fd, F_GETFD) == 0);
  REQUIRE(CALL_INT("posix_fadvise64", fd, 0L, 0L, POSIX_FADV_NORMAL) == 0);
  REQUIRE(CALL("pread64", fd, text, 1L, 1L) == 1 && text[0] == 'b');
  REQUIRE(CALL("__pread_chk", fd, text, 1L, 2L, sizeof text) == 1 &&
          text[0] == 'c');
  REQUIRE(CALL("__pread64_chk", fd, text, 1L, 3L, sizeof text) == 1 &&
          text[0] == 'd');
  REQUIRE(CALL("lseek64", fd, 1L, SEEK_SET) == 1);
  REQUIRE(CALL("__read_chk", fd, text, 1L, sizeof text) == 1 && text[0] == 'b');
  REQUIRE(CALL_INT("open64", "file", O_RDONLY) > fd);
  REQUIRE(CALL_INT("__open_2", "file", O_RDONLY) > fd);
  REQUIRE(CALL_INT("__open64_2", "file", O_RDONLY) > fd);
}

static void CallNewForms(int fd) {
  const char* const names[][2] = {{"pwritev2", "preadv2"},
                                  {"pwritev64v2", "preadv64v2"}};
  for (long i = 0; i < 2; ++i) {
    char letter = (char)('p' + i);
    struct iovec part = {&letter, 1};
    /* An emulator may lack them, as an old kernel does. */
    const long written = CALL(names[i][0], fd, &part, 1, i, 0);
    letter = 0;
    const long read_bytes = CALL(names[i][1], fd, &part, 1, i, 0);
    if (written == -1 && read_bytes == -1 && errno == ENOSYS) continue;
    REQUIRE(written == 1 && read_bytes == 1 && letter == 'p' + i);
    REQUIRE(CALL(names[i][1], fd, &part, 1, i, 1 << 30) == -1);
  }
  const int copy = open("copy", O_RDWR | O_CREAT, 0600);
  off_t from = 2;
  char text[3] = "";
  REQUIRE(CALL("copy_file_range", fd, &from, copy, NULL, 2L, 0) == 2);
  REQUIRE(pread(copy, text, 2, 0) == 2 && strcmp(text, "cd") == 0);
  REQUIRE(CALL_INT("close_range", copy, copy, 0) == 0
              ? fcntl(copy, F_GETFD) == -1
              : errno == ENOSYS);
  CALL("closefrom", fd + 1);
  REQUIRE(fcntl(fd, F_GETFD) == 0 && fcntl(fd + 1, F_GETFD) == -1);
}

/* It asks past the preload, which would hide the padding. */
static int IsPadded(int fd) {
  struct stat status;
  return syscall(SYS_fstat, fd, &status) == 0 && status.st_size >= 32768;
}

/* A reader in the writer's process sees no padding, and does not end it. */
static void ReadALiveWal(void) {
  const int fd =
      open("000001.log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  REQUIRE(write(fd, kRecord, 7) == 7 && fdatasync(fd) == 0);
  FILE* stream = fopen("000001.log", "r");
  char bytes[64];
  struct stat status;
  REQUIRE(fread(bytes, 1, sizeof bytes, stream) == 7 &&
          memcmp(bytes, kRecord, 7) == 0);
  REQUIRE(fstat(fileno(stream), &status) == 0 && status.st_size == 7);
  REQUIRE(IsPadded(fd));
  REQUIRE(fclose(stream) == 0 && close(fd) == 0);
}

static void* BlockInAHook(void* path) {
  open(path, O_WRONLY | O_CREAT, 0600);
  return NULL;
}

/* glibc unwinds the hook's frame, with another copy of the unwinder. */
static void CancelInAHook(void) {
  pthread_t thread;
  void* result = NULL;
  REQUIRE(mkfifo("000009.log", 0600) == 0);
  REQUIRE(pthread_create(&thread, NULL, BlockInAHook, "000009.log") == 0);
  REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
  REQUIRE(result == PTHREAD_CANCELED);
}

static void* FlushWhileCancelled(void* stream) {
  pthread_cancel(pthread_self());
  fflush_unlocked(stream);
  return NULL;
}

/* The preload relies on how a FILE begins: see env/preload/streams.cc. */
static void WriteAStream(void) {
  REQUIRE(close(open("LOCK", O_WRONLY | O_CREAT, 0600)) == 0);
  FILE* stream = fopen("000002.log", "w");
  for (int i = 0; i < 3; ++i) {
    REQUIRE(CALL("fwrite_unlocked", kRecord, 1L, 6L, stream) == 6);
    REQUIRE(fputc(kRecord[6], stream) == kRecord[6]);
    REQUIRE(fflush_unlocked(stream) == 0 && fdatasync(fileno(stream)) == 0);
    REQUIRE(IsPadded(fileno(stream)));
  }

  /* musl does not unlock a FILE whose thread is cancelled. */
  pthread_t thread;
  REQUIRE(CALL("fwrite_unlocked", kRecord, 1L, 7L, stream) == 7);
  REQUIRE(pthread_create(&thread, NULL, FlushWhileCancelled, stream) == 0 &&
          pthread_join(thread, NULL) == 0);
  if (ftrylockfile(stream) != 0) {
    fputs("probe: a cancelled thread has left a FILE locked\n", stderr);
    _exit(1); /* exit would wait for the lock. */
  }
  funlockfile(stream);

  struct rlimit usual;
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const struct rlimit low = {28, usual.rlim_max};
  REQUIRE(signal(SIGXFSZ, SIG_IGN) != SIG_ERR &&
          setrlimit(RLIMIT_FSIZE, &low) == 0);
  REQUIRE(CALL("fwrite_unlocked", kRecord, 1L, 7L, stream) == 7);
  const int flushed = fflush_unlocked(stream);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &usual) == 0);
  REQUIRE(flushed == EOF && ferror(stream) && !feof(stream));
  fpos_t position;
  REQUIRE(CALL("ftello64", stream) == 28 && !IsPadded(fileno(stream)));
  REQUIRE(CALL_INT("fgetpos64", stream, &position) == 0);
  REQUIRE(fclose(stream) == 0);
}

/* Pads the WAL that WriteAStream has left, as a crash would. */
static void ReadACrashedStream(void) {
  char bytes[64];
  REQUIRE(truncate("000002.log", 65536) == 0);
  FILE* stream = fopen("000002.log", "r");
  REQUIRE(CALL("__fread_chk", bytes, sizeof bytes, 1L, 7L, stream) == 7);
  REQUIRE(!feof(stream));
  REQUIRE(CALL("__fread_unlocked_chk", bytes, sizeof bytes, 1L, sizeof bytes,
               stream) == 21);
  REQUIRE(feof(stream) && !ferror(stream));
  REQUIRE(CALL_INT("fseeko64", stream, -7L, SEEK_END) == 0);
  REQUIRE(fread(bytes, 1, sizeof bytes, stream) == 7 &&
          memcmp(bytes, kRecord, 7) == 0);
  REQUIRE(CALL("freopen64", "file", "r", stream) == (long)stream);
  REQUIRE(fclose(stream) == 0);
  REQUIRE(fclose((FILE*)CALL("fopen64", "file", "r")) == 0);
}

int main(int argc, char** argv) {
  REQUIRE(dlerror() == NULL);
  const int fd = open("file", O_RDWR | O_CREAT, 0600);
  REQUIRE(write(fd, "abcd", 4) == 4);
  CallOldAndLargeForms(fd);
  CallNewForms(fd);
  ReadALiveWal();
  CancelInAHook();
  WriteAStream();
  ReadACrashedStream();
  for (int i = 1; i < argc; ++i) {
    char word[64];
    snprintf(word, sizeof word, " %s ", argv[i]);
    Require(strstr(called, word) != NULL, argv[i]);
  }
  return 0;
}

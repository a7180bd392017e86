/* Preloaded into each process of a build. Notes every path outside the workspace that the process asks for.
 *
 * A note is a link in the folder COMPAT_READS. Its name is a letter and the path's hash, and it points at the path, so
 * a path is noted once however many processes ask. The letter is `l` if a folder was listed, and otherwise `r`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char notes[PATH_MAX], workspace[PATH_MAX], bytecode[PATH_MAX];

static int starts(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static int folder_of(int at, char *folder) {
  char link[32];
  ssize_t size;
  if (at == AT_FDCWD) return getcwd(folder, PATH_MAX) != 0;
  snprintf(link, sizeof link, "/proc/self/fd/%d", at);
  size = readlink(link, folder, PATH_MAX - 1);
  if (size > 0) folder[size] = 0;
  return size > 0;
}

static void write_note(char kind, int at, const char *path) {
  char whole[2 * PATH_MAX] = "", name[PATH_MAX + 32];
  unsigned long long hash = 14695981039346656037ULL; /* FNV-1a */
  const char *letter;
  if (*path != '/') {
    if (!folder_of(at, whole)) return;
    strcat(whole, "/");
  }
  strncat(whole, path, PATH_MAX - 1);
  if (starts(whole, "/proc/") || starts(whole, bytecode)) return;
  if (starts(whole, workspace) && !strstr(whole, "/..")) return;
  for (letter = whole; *letter; letter++) hash = (hash ^ (unsigned char)*letter) * 1099511628211ULL;
  snprintf(name, sizeof name, "%s/%c%llx", notes, kind, hash);
  /* A list that lacks a path must not be believed, so the mark that says that it is whole goes. */
  if (symlink(whole, name) && errno != EEXIST && errno != ENAMETOOLONG) {
    snprintf(name, sizeof name, "%s/whole", notes);
    unlink(name);
  }
}

static void note(char kind, int at, const char *path) {
  int before = errno;
  if (*notes && path && *path) write_note(kind, at, path);
  errno = before;
}

__attribute__((constructor)) static void start(void) {
  char program[PATH_MAX] = "";
  if (!getenv("COMPAT_READS") || !getenv("COMPAT_WORKSPACE") || !getenv("COMPAT_BYTECODE")) return;
  snprintf(bytecode, sizeof bytecode, "%s/", getenv("COMPAT_BYTECODE"));
  snprintf(notes, sizeof notes, "%s", getenv("COMPAT_READS"));
  snprintf(workspace, sizeof workspace, "%s/", getenv("COMPAT_WORKSPACE"));
  if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) note('r', AT_FDCWD, program);
}

/* Under another name in C, so that the headers' own declarations do not matter. */
#define NOTED(type, name, kind, at, parameters, arguments)      \
  type noted_##name parameters __asm__(#name);                  \
  type noted_##name parameters {                                \
    static type(*real) parameters;                              \
    note(kind, at, path);                                       \
    if (!real) *(void **)&real = dlsym(RTLD_NEXT, #name);       \
    return real arguments;                                      \
  }
#define OPEN(name) NOTED(int, name, 'r', AT_FDCWD, (const char *path, int flags, int mode), (path, flags, mode))
#define OPEN_AT(name)                                                                                    \
  NOTED(int, name, flags & O_DIRECTORY ? 'l' : 'r', at, (int at, const char *path, int flags, int mode), \
        (at, path, flags, mode))
#define FOPEN(name) NOTED(void *, name, 'r', AT_FDCWD, (const char *path, const char *mode), (path, mode))
#define STAT(name) NOTED(int, name, 'r', AT_FDCWD, (const char *path, void *status), (path, status))
#define STAT_AT(name) \
  NOTED(int, name, 'r', at, (int at, const char *path, void *status, int flags), (at, path, status, flags))

OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2)
OPEN_AT(openat) OPEN_AT(openat64) OPEN_AT(__openat_2) OPEN_AT(__openat64_2)
FOPEN(fopen) FOPEN(fopen64)
NOTED(void *, opendir, 'l', AT_FDCWD, (const char *path), (path))
NOTED(int, access, 'r', AT_FDCWD, (const char *path, int mode), (path, mode))
NOTED(int, faccessat, 'r', at, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
#if !defined(__GLIBC__) || __GLIBC__ * 100 + __GLIBC_MINOR__ >= 233
STAT(stat) STAT(stat64) STAT(lstat) STAT(lstat64) STAT_AT(fstatat) STAT_AT(fstatat64)
NOTED(int, statx, 'r', at, (int at, const char *path, int flags, unsigned mask, void *status),
      (at, path, flags, mask, status))
#endif

/* Programs that were built on an older glibc call these, which dlsym does not find in a newer one. */
#ifdef SYS_newfstatat
#define OLD_STAT(name, flags)                                                \
  int noted_##name(int version, const char *path, void *status) __asm__(#name); \
  int noted_##name(int version, const char *path, void *status) {            \
    note('r', AT_FDCWD, path);                                               \
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, flags);           \
  }
OLD_STAT(__xstat, 0) OLD_STAT(__xstat64, 0)
OLD_STAT(__lxstat, AT_SYMLINK_NOFOLLOW) OLD_STAT(__lxstat64, AT_SYMLINK_NOFOLLOW)
#endif

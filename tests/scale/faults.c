/* An LD_PRELOAD library that makes system calls fail, for files whose path holds FAULT_PATH.
 *
 * FAULT is the kind, and the first FAULT_AFTER matching calls go through. "kill" ends the
 * process just before a change to the folder: a write, a rename or a removal.
 *
 * The kinds that start with "any-" count every operation: also making a file or a folder, and
 * locking. They kill the process, send it one SIGINT, or leave the disk full from there on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool is_chosen(const char *kind) {
    const char *chosen = getenv("FAULT");
    return chosen && !strcmp(chosen, kind);
}

static bool strikes_path(const char *kind, const char *path) {
    static long calls;
    return is_chosen(kind) && strstr(path, getenv("FAULT_PATH")) &&
           __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED) >= atol(getenv("FAULT_AFTER"));
}

static bool strikes(const char *kind, int fd) {
    if (!is_chosen(kind)) return false;
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strikes_path(kind, path);
}

static int fail(int error) {
    errno = error;
    return -1;
}

/* Counts an operation on a path or else a descriptor. True if the disk is full by now. */
static bool operation(const char *path, int fd) {
    static const char *const kinds[] = {"any-kill", "any-interrupt", "any-full"};
    static bool struck;
    for (int kind = 0; kind < 3; kind++) {
        if (!(path ? strikes_path(kinds[kind], path) : strikes(kinds[kind], fd))) continue;
        if (!__atomic_exchange_n(&struck, true, __ATOMIC_RELAXED)) {
            REAL(write)(STDOUT_FILENO, "struck ", 7);
            if (kind < 2) kill(getpid(), kind ? SIGINT : SIGKILL);
        }
        return kind == 2;
    }
    return false;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (flags & O_CREAT && operation(path, -1) && access(path, F_OK)) return fail(ENOSPC);
    return REAL(open64)(path, flags, mode);
}

int mkdir(const char *path, mode_t mode) {
    return operation(path, -1) && access(path, F_OK) ? fail(ENOSPC) : REAL(mkdir)(path, mode);
}

int rmdir(const char *path) {
    operation(path, -1);
    return REAL(rmdir)(path);
}

int flock(int fd, int how) {
    operation(NULL, fd);
    return REAL(flock)(fd, how);
}

ssize_t write(int fd, const void *data, size_t size) {
    if (operation(NULL, fd)) return fail(ENOSPC);
    if (strikes("full", fd)) return fail(ENOSPC);
    if (strikes("short", fd)) size = size / 3 + (size > 0);
    if (strikes("kill", fd)) {
        REAL(write)(fd, data, size / 2);
        kill(getpid(), SIGKILL);
    }
    return REAL(write)(fd, data, size);
}

/* Lowers `size`, or returns true if the read is to fail. */
static bool spoils_read(int fd, size_t *size) {
    while (strikes("stall", fd)) pause();
    if (strikes("short", fd)) *size = *size / 3 + (*size > 0);
    return strikes("read", fd);
}

ssize_t read(int fd, void *data, size_t size) {
    return spoils_read(fd, &size) ? fail(EIO) : REAL(read)(fd, data, size);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset) {
    return spoils_read(fd, &size) ? fail(EIO) : REAL(pread)(fd, data, size, offset);
}

int close(int fd) {
    bool fails = strikes("close", fd);
    int result = REAL(close)(fd);
    return fails ? fail(EIO) : result;
}

int fsync(int fd) { return strikes("fsync", fd) ? fail(EIO) : REAL(fsync)(fd); }

int rename(const char *from, const char *to) {
    if (operation(to, -1)) return fail(ENOSPC);
    if (strikes_path("kill", to)) kill(getpid(), SIGKILL);
    return REAL(rename)(from, to);
}

int unlink(const char *path) {
    operation(path, -1);
    if (strikes_path("kill", path)) kill(getpid(), SIGKILL);
    return REAL(unlink)(path);
}

/* Samples, by CPU time, whether the running thread holds the GIL. */
#define _XOPEN_SOURCE 700
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

int PyGILState_Check(void);

long samples, samples_with_gil;

static void sample(int number) {
    (void)number;
    __atomic_add_fetch(&samples, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&samples_with_gil, PyGILState_Check() != 0, __ATOMIC_RELAXED);
}

void set_sampling(int on) {
    struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
    struct timeval interval = {.tv_usec = on ? 997 : 0};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL);
}

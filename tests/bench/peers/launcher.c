// launcher REPORT OPEN_FILES PROGRAM...: runs the program, and writes its exit status and what it used to REPORT.
// OPEN_FILES is a hard limit, or 0 to leave that as it is. SIGTERM is passed on.
//
// A child's peak memory starts at its parent's, and even a bare Python is larger than actionlint. Hence C.

#include <err.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#ifdef __APPLE__
#define RSS_UNIT 1
#else
#include <sys/prctl.h>
#define RSS_UNIT 1024
#endif

extern char **environ;
static pid_t child;

static void pass_on(int number) { kill(child, number); }

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
  if (count < 4) errx(2, "usage: launcher REPORT OPEN_FILES PROGRAM...");
  rlim_t open_files = strtoul(words[2], NULL, 10);
  if (open_files && setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files, open_files})) err(1, "setrlimit");

#ifdef __linux__
  // What the program's children leave behind then comes here, and its time counts too.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif

  double start = now();
  if (posix_spawn(&child, words[3], NULL, NULL, words + 3, environ)) errx(1, "can't start %s", words[3]);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART}, NULL);
  int status;
  if (waitpid(child, &status, 0) < 0) err(1, "waitpid");
  double wall = now() - start;
  signal(SIGTERM, SIG_IGN);
  while (waitpid(-1, NULL, WNOHANG) > 0) continue;
  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);

  FILE *report = fopen(words[1], "w");
  if (!report) err(1, "%s", words[1]);
  fprintf(report, "%d %f %f %ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
          seconds(usage.ru_utime) + seconds(usage.ru_stime), wall, usage.ru_maxrss * RSS_UNIT);
  return fclose(report) != 0;
}

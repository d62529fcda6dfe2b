/* Prints the nanoseconds that one clock_gettime takes, on the clock that the SDK reads. */
#include <stdio.h>
#include <time.h>

int main(void) {
  struct timespec start, end;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (int call = 0; call < 10000000; call++) clock_gettime(CLOCK_BOOTTIME, &end);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / 1e7);
}

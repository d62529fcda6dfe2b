/* Preloaded, it prints how often threads that call hipLaunchKernel went to the allocator. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static _Atomic long allocations;
static __thread int is_launching __attribute__((tls_model("initial-exec")));

void *malloc(size_t size) { return allocations += is_launching, __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return allocations += is_launching, __libc_calloc(n, size); }
void *realloc(void *p, size_t size) { return allocations += is_launching, __libc_realloc(p, size); }

void hipLaunchKernel(const void *kernel, uint64_t tag, uint64_t stream) {
  void (*launch)(const void *, uint64_t, uint64_t) = dlsym(RTLD_NEXT, "hipLaunchKernel");
  is_launching = 1;
  launch(kernel, tag, stream);
  is_launching = 0;
}

__attribute__((destructor)) static void report(void) { printf("%ld\n", (long)allocations); }

/* A tool that asks for the same as the hooks do, and whose callbacks do nothing. */
#include "fake.h"

#include <dlfcn.h>

#define SDK(name) ((int (*)())dlsym(RTLD_DEFAULT, "rocprofiler_" #name))

static int nothing(void) { return 0; }

static int initialize(void *finalize_now, void *data) {
  uint64_t host = 0, gpu = 0;
  int32_t requests[] = {KERNEL_RECORD, COPY_RECORD};
  int (*listen)() = SDK(configure_callback_tracing_service);
  SDK(create_context)(&host);
  SDK(create_context)(&gpu);
  SDK(configure_external_correlation_id_request_service)(gpu, requests, 2L, nothing, NULL);
  listen(gpu, KERNEL_DISPATCH, NULL, 0L, nothing, NULL);
  listen(host, HIP_RUNTIME_API, NULL, 0L, nothing, NULL);
  if (*(uint32_t *)data > 10000) listen(host, HIP_STREAM, NULL, 0L, nothing, NULL);
  return SDK(start_context)(host) || SDK(start_context)(gpu);
}

void *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority, void *id) {
  static uint32_t kept;
  static void *result[] = {(void *)32, initialize, NULL, &kept};
  kept = version;
  ((const char **)id)[version >= 10000] = "idle";
  return result;
}

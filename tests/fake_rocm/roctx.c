/* librocprofiler-sdk-roctx. With -DOLD it is libroctx64, which reports to no SDK. */
#include "fake.h"

static __thread int depth;
static _Atomic uint64_t last_range;

static uint64_t call(int kind, int operation, const void *first, uint64_t second, uint64_t result) {
#ifndef OLD
  const struct fake_sdk *sdk = fake_register();
  struct callback_tracing_marker_api_data data = {sizeof data, {(uint64_t)first, second}};
  struct scope scope = {kind, operation, &data};
  if (sdk) sdk->enter(&scope);
  data.retval = result;
  if (sdk) sdk->exit(&scope);
#endif
  return result;
}

void roctxMarkA(const char *message) { call(MARKER_CORE_API, 0, message, 0, 0); }
int roctxRangePushA(const char *message) { return call(MARKER_CORE_API, 1, message, 0, depth++); }
int roctxRangePop(void) { return call(MARKER_CORE_API, 2, NULL, 0, depth ? --depth : -1); }
uint64_t roctxRangeStartA(const char *text) { return call(MARKER_CORE_API, 3, text, 0, ++last_range); }
void roctxRangeStop(uint64_t id) { call(MARKER_CORE_API, 4, (void *)id, 0, 0); }
int roctxProfilerPause(uint64_t tid) { return call(MARKER_CONTROL_API, 0, (void *)tid, 0, 0); }
int roctxProfilerResume(uint64_t tid) { return call(MARKER_CONTROL_API, 1, (void *)tid, 0, 0); }
int roctxNameOsThread(const char *name) { return call(MARKER_NAME_API, 0, name, 0, 0); }
int roctxNameHipStream(const char *name, uint64_t it) { return call(MARKER_NAME_API, 3, name, it, 0); }

/* librocprofiler-register: loads the SDK when HIP or ROCTx first starts, if a tool is named. */
#include "fake.h"

#include <dlfcn.h>
#include <fcntl.h>

int fake_log;
static const struct fake_sdk *sdk;

__attribute__((constructor)) static void open_log(void) {
  const char *path = getenv("FAKE_LOG");
  if (path) fake_log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

static void load_sdk(void) {
  const char *tools = getenv("ROCP_TOOL_LIBRARIES"), *name = getenv("ROCPROFILER_REGISTER_LIBRARY");
  if (!tools || !*tools) return;
  void *library = dlopen(name ? name : "librocprofiler-sdk.so", RTLD_LAZY | RTLD_GLOBAL);
  const struct fake_sdk *(*start)(void) = library ? dlsym(library, "fake_sdk_start") : NULL;
  if (!start) DIE("fake register: no SDK could be loaded\n");
  sdk = start();
}

const struct fake_sdk *fake_register(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_sdk);
  return sdk;
}

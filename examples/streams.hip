// Copies and kernels on three streams and the null stream.
//
//   hipcc -O2 examples/streams.hip -o streams -lroctx64
//   perfetto-rocm record -o streams.pftrace -- ./streams
#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                \
  if (hipError_t error = (call)) {                                 \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
    std::exit(1);                                                  \
  }

constexpr int STREAMS = 3, STEPS = 20, COUNT = 1 << 22, BLOCK = 256;
constexpr size_t BYTES = COUNT * sizeof(float);

// A kernel of its own for each stream, so that a trace shows at a glance whether they are mixed up.
template <int STREAM>
__global__ void add(float *values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += STREAM;
}

int main() {
  hipStream_t streams[STREAMS];
  float *host[STREAMS], *device[STREAMS];
  void (*kernels[STREAMS])(float *) = {add<1>, add<2>, add<3>};
  for (int index = 0; index < STREAMS; index++) {
    CHECK(hipStreamCreate(&streams[index]));
    CHECK(hipHostMalloc(&host[index], BYTES));
    CHECK(hipMalloc(&device[index], BYTES));
    for (int value = 0; value < COUNT; value++) host[index][value] = 0;
  }
  for (int step = 0; step < STEPS; step++) {
    roctxRangePushA("step");
    for (int index = 0; index < STREAMS; index++) {
      hipStream_t stream = streams[index];
      CHECK(hipMemcpyAsync(device[index], host[index], BYTES, hipMemcpyHostToDevice, stream));
      hipLaunchKernelGGL(kernels[index], dim3(COUNT / BLOCK), dim3(BLOCK), 0, stream, device[index]);
      CHECK(hipMemcpyAsync(host[index], device[index], BYTES, hipMemcpyDeviceToHost, stream));
    }
    hipLaunchKernelGGL(add<0>, dim3(COUNT / BLOCK), dim3(BLOCK), 0, nullptr, device[0]);
    CHECK(hipDeviceSynchronize());
    roctxRangePop();
  }
  for (int index = 0; index < STREAMS; index++) {
    if (host[index][COUNT - 1] != STEPS * (index + 1)) return std::puts("wrong result"), 1;
    CHECK(hipStreamDestroy(streams[index]));
    CHECK(hipHostFree(host[index]));
    CHECK(hipFree(device[index]));
  }
}

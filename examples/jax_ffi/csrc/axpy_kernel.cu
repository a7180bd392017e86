#include <cstdint>

__global__ void axpy_kernel(float a, const float* x, const float* y, float* out, int64_t size) {
  const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size) out[i] = a * x[i] + y[i];
}

bool launch_axpy(float a, const float* x, const float* y, float* out, int64_t size, cudaStream_t stream) {
  constexpr int threads = 256;
  if (size > 0) axpy_kernel<<<(size + threads - 1) / threads, threads, 0, stream>>>(a, x, y, out, size);
  return cudaGetLastError() == cudaSuccess;
}

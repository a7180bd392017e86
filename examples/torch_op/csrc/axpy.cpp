// These headers compile several times faster than torch/extension.h.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/Stream.h>
#include <torch/csrc/utils/pybind.h>

#ifdef WITH_CUDA
#include <c10/cuda/CUDAGuard.h>

void launch_axpy(float a, const float* x, const float* y, float* out, int64_t size, cudaStream_t stream);
#endif

// pybind can take a c10::Stream as an argument only from torch 2.4, which is this project's floor.
at::Tensor axpy(float a, const at::Tensor& x, const at::Tensor& y, c10::Stream stream) {
  TORCH_CHECK(x.sizes() == y.sizes(), "x and y must have one shape");
  TORCH_CHECK(x.is_contiguous() && y.is_contiguous(), "x and y must be contiguous");
  TORCH_CHECK(x.device() == y.device() && x.device().type() == stream.device_type(), "use one device");
  at::Tensor out = at::empty_like(x);
  const float* xs = x.data_ptr<float>();
  const float* ys = y.data_ptr<float>();
  float* outs = out.data_ptr<float>();
  const int64_t size = x.numel();
#ifdef WITH_CUDA
  if (x.is_cuda()) {
    const c10::cuda::CUDAGuard guard(x.device());
    launch_axpy(a, xs, ys, outs, size, c10::cuda::CUDAStream(stream));
    return out;
  }
#endif
  TORCH_CHECK(x.is_cpu(), "this build has no GPU kernel");
  for (int64_t i = 0; i < size; ++i) outs[i] = a * xs[i] + ys[i];
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("axpy", &axpy); }

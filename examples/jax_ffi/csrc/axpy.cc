#include <cstdint>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;

static ffi::Error OnCpu(float a, Floats x, Floats y, ffi::Result<Floats> out) {
  for (size_t i = 0; i < x.element_count(); ++i) {
    out->typed_data()[i] = a * x.typed_data()[i] + y.typed_data()[i];
  }
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(AxpyCpu, OnCpu,
                              ffi::Ffi::Bind().Attr<float>("a").Arg<Floats>().Arg<Floats>().Ret<Floats>());

#ifdef WITH_CUDA
struct CUstream_st;
bool launch_axpy(float a, const float* x, const float* y, float* out, int64_t size, CUstream_st* stream);

static ffi::Error OnGpu(CUstream_st* stream, float a, Floats x, Floats y, ffi::Result<Floats> out) {
  const bool launched = launch_axpy(a, x.typed_data(), y.typed_data(), out->typed_data(), x.element_count(), stream);
  return launched ? ffi::Error::Success() : ffi::Error::Internal("the kernel did not start");
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    AxpyCuda, OnGpu,
    ffi::Ffi::Bind().Ctx<ffi::PlatformStream<CUstream_st*>>().Attr<float>("a").Arg<Floats>().Arg<Floats>().Ret<Floats>());
#endif

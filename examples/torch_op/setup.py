import os

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

if os.environ.get("FORCE_CUDA") == "1":
    sources = ["csrc/axpy.cpp", "csrc/axpy_kernel.cu"]
    extension = CUDAExtension("torch_op._C", sources, define_macros=[("WITH_CUDA", None)])
else:
    extension = CppExtension("torch_op._C", ["csrc/axpy.cpp"])

setup(ext_modules=[extension], cmdclass={"build_ext": BuildExtension})

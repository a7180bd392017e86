cmake_minimum_required(VERSION 3.20)
project(jax_ffi LANGUAGES CXX)

if("$ENV{FORCE_CUDA}" STREQUAL "1")
  enable_language(CUDA)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import jax; print(jax.ffi.include_dir())"
  OUTPUT_VARIABLE XLA_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_library(axpy MODULE csrc/axpy.cc)
target_compile_features(axpy PRIVATE cxx_std_17)
target_include_directories(axpy SYSTEM PRIVATE "${XLA_INCLUDE}")

if(CMAKE_CUDA_COMPILER_LOADED)
  target_sources(axpy PRIVATE csrc/axpy_kernel.cu)
  target_compile_definitions(axpy PRIVATE WITH_CUDA)
endif()

install(TARGETS axpy LIBRARY DESTINATION jax_ffi)

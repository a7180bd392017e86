"""The conda-forge package that has a header, library or program, for the remedy of a failure for want of it."""

import re
from dataclasses import replace

from compat.results.model import Cause, Diagnosis

_CAUSES = (Cause.MISSING_TOOL, Cause.MISSING_LIBRARY, Cause.MISSING_SYSTEM_HEADER, "missing-dependency")
_PACKAGES = {
    "mpich": r"mpi(_?c(xx|c|\+\+)?|fort|run|exec|ch)?",
    "fftw": r"fftw\w*",
    "eigen": r"eigen3?",
    "libboost-devel": r"boost\w*",
    "gsl": r"gsl\w*(-config)?",
    "hdf5": r"hdf5\w*|h5\w*",
    "openblas": r"c?blas|lapacke?|openblas",
    "zlib": r"z|zlib",
    "zstd": r"zstd",
    "libpng": r"png\d*",
    "libjpeg-turbo": r"jpeg(lib)?|turbojpeg",
    "ffmpeg": r"ffmpeg|av(codec|format|util|filter|device)|sw(scale|resample)",
    "libsndfile": r"sndfile",
    "libopencv": r"opencv\w*",
    "libprotobuf": r"protobuf|protoc",
    "sparsehash": r"sparsehash",
    "suitesparse": r"suitesparse|cholmod|klu|umfpack",
    "metis": r"metis",
    "gmp": r"gmp(xx)?",
    "tbb-devel": r"tbb",
    "fmt": r"fmt",
    "libaio": r"aio",
    "libnuma": r"numa",
    "rdma-core": r"ibverbs|infiniband|rdmacm",
    "openssl": r"openssl|ssl|crypto",
    "rust": r"cargo|rustc",
    **{name: name for name in ("cmake", "ninja", "make", "meson", "git", "swig", "patchelf", "gfortran", "pkg-config")},
}
_OF_THE_INTERPRETER = re.compile(r"Python\.h|pyconfig\.h|numpy/.*|omp\.h|bdist_wheel")


def providing(subject: str) -> str | None:
    stem = re.split(r"[./]", subject.rpartition("/")[2] if subject.startswith("/") else subject)[0]
    return next((name for name, stems in _PACKAGES.items() if re.fullmatch(f"(lib)?({stems})", stem, re.I)), None)


def is_known(subject: str) -> bool:
    """Returns whether a missing header is of something that machines commonly have."""
    return bool(providing(subject) or _OF_THE_INTERPRETER.fullmatch(subject) or re.fullmatch(r"[a-z_]+", subject))


def with_line_to_add(found: Diagnosis) -> Diagnosis:
    if found.cause not in _CAUSES or not found.subject or _OF_THE_INTERPRETER.fullmatch(found.subject):
        return found
    if package := providing(found.subject):
        return replace(found, remedy=f'Add `system = ["{package}"]` to matrix.toml. Or: {found.remedy}')
    return replace(
        found, remedy=f'{found.remedy} If conda-forge has it, add `system = ["ITS-PACKAGE"]` to matrix.toml.'
    )

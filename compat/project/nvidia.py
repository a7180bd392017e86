"""NVIDIA's libraries beyond the compiler, and which of them a project's files or a failure name."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from compat.project.names import HEADERS, NATIVE_SOURCES


@dataclass(frozen=True)
class Library:
    name: str
    header: str
    """One that shows the library to be there."""
    words: str
    """A pattern for the stems of its headers and link names."""
    wheel: str
    """Its wheel's name, without `nvidia-` and the CUDA version."""
    conda: str
    includes: tuple[str, ...] = ()
    """The libraries whose headers its own include."""
    is_opt_in: bool = False
    """Projects that name it mostly build without it, so it waits until a build lacks it."""

    def has_wheel(self, distribution: str, major: str) -> bool:
        suffix = f"(-cu{major})?" if int(major) >= 13 else f"-cu{major}"
        return bool(re.fullmatch(f"nvidia-{self.wheel}{suffix}", distribution))


LIBRARIES = {
    library.name: library
    for library in (
        Library("cublas", "cublas_v2.h", r"cublas(Lt|Xt)?(_\w+)?", "cublas", "libcublas-dev"),
        Library("cudnn", "cudnn.h", r"cudnn(_\w+)?", "cudnn", "libcudnn-dev"),
        Library("cufft", "cufft.h", r"cufft(Xt|w)?(_\w+)?", "cufft", "libcufft-dev"),
        Library("cufile", "cufile.h", r"cufile(_\w+)?", "cufile", "libcufile-dev"),
        Library("cupti", "cupti.h", r"cupti(_\w+)?", "cuda-cupti", "cuda-cupti-dev"),
        Library("curand", "curand.h", r"curand(_\w+)?", "curand", "libcurand-dev"),
        Library(
            "cusolver",
            "cusolverDn.h",
            r"cusolver(Dn|Sp|Rf|Mg)?(_\w+)?",
            "cusolver",
            "libcusolver-dev",
            ("cublas", "cusparse"),
        ),
        Library("cusparse", "cusparse.h", r"cusparse(_\w+)?", "cusparse", "libcusparse-dev"),
        Library("cusparselt", "cusparseLt.h", r"cusparseLt(_\w+)?", "cusparselt", "cusparselt", ("cusparse",), True),
        Library("cutensor", "cutensor.h", r"cutensor(Mg)?(_\w+)?", "cutensor", "cutensor", (), True),
        Library("nccl", "nccl.h", r"nccl(_static)?", "nccl", "nccl"),
        Library("npp", "npp.h", r"npp([cis]\w*|defs)?", "npp", "libnpp-dev"),
        Library("nvjitlink", "nvJitLink.h", r"nvJitLink(_static)?", "nvjitlink", "libnvjitlink-dev"),
        Library("nvjpeg", "nvjpeg.h", r"nvjpeg(_static)?", "nvjpeg", "libnvjpeg-dev"),
        Library("nvml", "nvml.h", r"nvml|nvidia-ml", "nvml-dev", "cuda-nvml-dev"),
        Library("nvrtc", "nvrtc.h", r"nvrtc(_static)?", "cuda-nvrtc", "cuda-nvrtc-dev"),
        Library("nvshmem", "nvshmem.h", r"nvshmemx?(_host|_device)?", "nvshmem", "libnvshmem-dev", (), True),
        Library("nvtx", "nvtx3/nvToolsExt.h", r"nvtx3?|nvToolsExt\w*", "nvtx", "cuda-nvtx-dev"),
        Library("profiler", "cuda_profiler_api.h", r"cuda_profiler_api", "cuda-profiler-api", "cuda-profiler-api"),
    )
}
LARGE = frozenset(
    {"cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "cusparselt"}
    | {"nccl", "nvjitlink", "nvrtc", "nvshmem"}
)
"""Those that are tens or hundreds of megabytes, and that importing a framework does not call."""
_SOURCE = (*NATIVE_SOURCES, *HEADERS, ".pxd")
_BUILD_FILE = re.compile(r"(^|/)(setup\.py|CMakeLists\.txt|meson\.build|Makefile)$|\.cmake$")
_INCLUDED = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"](\w+)[./]')
_LINKED = re.compile(r"""(?:CUDA::|(?<![\w-])-l|find_package\(\s*)([\w-]+)""")
_LISTED = re.compile(r"libraries\s*\+?=\s*\[([^\]]*)\]")
_ABSENT = re.compile(
    r"(?i)not ?found|no such file|(can ?not|could ?n.?o?t|unable to|failed to) (find|locate|open|load)"
)


def in_wheel(distribution: str) -> str | None:
    """Returns the library that a distribution holds."""
    stem = re.sub(r"-cu\d+$", "", distribution)
    return next((name for name, one in LIBRARIES.items() if stem == f"nvidia-{one.wheel}"), None)


def _called(words: set[str]) -> set[str]:
    return {name for name, one in LIBRARIES.items() if any(re.fullmatch(one.words, word, re.I) for word in words)}


def used_by(project: Path) -> set[str]:
    """Returns the libraries that the project's own sources include and its build files link."""
    from compat.project.own import OwnFiles  # `nox -l` needs only the table of libraries

    words: set[str] = set()
    for name in OwnFiles(project).files:
        with contextlib.suppress(OSError):
            if name.endswith(_SOURCE):
                words.update(_INCLUDED.findall((project / name).read_text("latin-1")))
            elif _BUILD_FILE.search(name):
                text = re.sub(r"(?m)^\s*#.*", "", (project / name).read_text("latin-1"))
                words.update(_LINKED.findall(text), re.findall(r"[\w-]+", " ".join(_LISTED.findall(text))))
    return {name for name in _called(words) if not LIBRARIES[name].is_opt_in}


def missed_in(log: str) -> set[str]:
    """Returns the libraries that stand in a failure's lines, if those say that something was not found."""
    text = re.sub(r"\S*/(?=\S)", "", log)  # a folder's name says nothing of what is missing
    words = re.findall(r"nvidia-ml|\w+", re.sub(r"(?<!\w)(-l|lib)(?=\w)|_(INCLUDE|LIB|ROOT)\w*|\bCUDA_", "", text))
    return _called(set(words)) if _ABSENT.search(log) else set()

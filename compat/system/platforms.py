"""The platforms that a cell can be for, and what Python calls each."""

from typing import NamedTuple

PLATFORMS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "windows-aarch64", "macos-aarch64", "macos-x86_64")
_SYSTEMS = {"windows": ("win32", "Windows", "nt"), "macos": ("darwin", "Darwin", "posix")}
_MACHINES = {"windows-x86_64": "AMD64", "windows-aarch64": "ARM64", "macos-aarch64": "arm64"}


class Platform(NamedTuple):
    """The fields are named as in a marker."""

    sys_platform: str
    platform_system: str
    os_name: str
    platform_machine: str

    @classmethod
    def named(cls, name: str) -> "Platform":
        system, _, machine = name.partition("-")
        return cls(*_SYSTEMS.get(system, ("linux", "Linux", "posix")), _MACHINES.get(name, machine))

"""truth_inside.py QUERIES ANSWERS: answers `scan`'s queries from the running framework, sharing no code with it.

A Python function is judged by its signature, and a native one by the signatures that its argument parser holds.
"""

import dis
import functools
import importlib
import inspect
import json
import re
import sys
import types
import typing
import warnings
from pathlib import Path
from typing import Any


class Absent(Exception):
    pass


class Unknown(Exception):
    pass


class Instance:
    def __init__(self, kind: type) -> None:
        self.kind = kind


@functools.cache
def array() -> Any:
    return sys.modules["torch"].ones(2, 2) if "torch" in sys.modules else importlib.import_module("jax.numpy").ones(2)


@functools.cache
def parser_strings() -> str:
    library = Path(sys.modules["torch"].__path__[0], "lib", "libtorch_python.so")
    return b"\n".join(re.findall(rb"\b\w+\([ -~]*\)[|\w]*(?=\0)", library.read_bytes())).decode()


@functools.cache
def stored_by(kind: type) -> set[str]:
    """Returns the attributes that the methods of a class set, or name in a string."""
    found: set[Any] = set(getattr(kind, "__annotations__", ()))
    for value in (value for base in kind.__mro__ for value in vars(base).values()):
        if isinstance(value, types.FunctionType):
            code = inspect.unwrap(value).__code__
            found |= {one.argval for one in dis.get_instructions(code) if one.opname == "STORE_ATTR"}
            found |= {one for one in code.co_consts if isinstance(one, str)}
    return found


def member(found: Any, name: str) -> tuple[Any, bool]:
    """Returns it, and whether it is a method whose `self` is given."""
    if isinstance(found, Instance):
        if isinstance(array(), found.kind) and found.kind.__name__ in ("Tensor", "Array"):
            if name not in dir(array()):
                raise Absent
            if name == "__getitem__":
                return found.kind, False
            if name == "at":
                return types.SimpleNamespace(__getitem__=type(array().at[0])), False
            return getattr(type(array()), name, None), True
        if hasattr(found.kind, name):
            is_method = not isinstance(inspect.getattr_static(found.kind, name, None), staticmethod | classmethod)
            return getattr(found.kind, name), is_method
        if name not in stored_by(found.kind):
            raise Absent
        return None, False
    if hasattr(found, name):
        return getattr(found, name), False
    if hasattr(found, "__path__") and isinstance(found.__path__, list):
        try:
            return importlib.import_module(f"{found.__name__}.{name}"), False
        except ModuleNotFoundError as error:
            if error.name != f"{found.__name__}.{name}":
                raise Unknown from None
    if isinstance(found, types.ModuleType | type) or type(found).__name__ in ("OpOverloadPacket", "Config"):
        raise Absent
    raise Unknown


def result(function: Any) -> Instance:
    if isinstance(function, type):
        return Instance(function)
    if inspect.isbuiltin(function) or inspect.ismethoddescriptor(function):
        return Instance(type(array()))
    if isinstance(kind := typing.get_type_hints(function).get("return"), type):
        return Instance(kind)
    raise Unknown


def native_takes_sequence(function: Any, given: list[str]) -> bool:
    """Returns whether the last of the given arguments, which is `[]` or `name=[]`, may be a tuple."""
    found = re.findall(rf"(?m)^{function.__name__}\((.*)\)", parser_strings())
    if not found:
        raise Unknown
    keyword = given[-1].rpartition("=")[0]
    for one in found:
        parameters = [part.partition("=")[0].split() for part in re.sub(r"[{\[].*?[]}]", "", one).split(",")]
        asked = [part for part in parameters if part[-1:] == [keyword]] if keyword else parameters[len(given) - 1 :][:1]
        if any(re.search("Array|List|PyObject", "".join(part[:1])) for part in asked):
            return True
    return False


def native_takes(function: Any, positional: int | None, keywords: list[str], is_method: bool) -> bool:
    name = function.__name__
    found = re.findall(rf"(?m)^{name}\((.*)\)", parser_strings())
    if not found and (described := re.findall(rf"(?m)^(?:\d+\. )?{name}\((.*)\) ->", function.__doc__ or "")):
        found = described if type(function.__self__).__name__.startswith(("PyCapsule", "pybind")) else []
    if not found:
        raise Unknown
    if positional is None:
        return any(re.search(rf"\b{keywords[0]}\b", one) for one in found)
    for one in found:
        names = [part for part in re.sub(r"[{\[].*?[]}]", "", one).partition("*")[0].split(",") if part.strip()]
        needed = [part for part in names if "=" not in part and part.split()[-1] not in keywords]
        if len(needed) <= positional and (positional <= len(names) or (len(names) == 1 and "Array" in one)):
            return True
    return False


def takes(function: Any, arguments: str, is_method: bool) -> bool:
    given = arguments.split(", ")
    positional = None if arguments.endswith("=") else given.count("_")
    keywords = [one.partition("=")[0] for one in given if "=" in one]
    is_native = "torch" in sys.modules and (inspect.isbuiltin(function) or inspect.ismethoddescriptor(function))
    if arguments.endswith("[]"):
        if not is_native:
            raise Unknown
        return native_takes_sequence(function, given)
    if is_native:
        return native_takes(function, positional, keywords, is_method)
    if isinstance(function, type) and isinstance(function.__init__, types.FunctionType):  # type: ignore[misc]
        function, is_method = function.__init__, True  # type: ignore[misc]
    signature = inspect.signature(function)
    if positional is None:
        if keywords[0] in signature.parameters:
            return True
        kinds = {one.kind for one in signature.parameters.values()}
        if {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD} == kinds:
            raise Unknown
        return False
    try:
        signature.bind(*[None] * (positional + is_method), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def imports(module: str, name: str) -> bool:
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            return False
        raise
    if name:
        member(found, name.rstrip("."))
    return True


def truth(query: str) -> bool | None:
    head, _, arguments = query[:-1].rpartition("(") if query.endswith(")") else (query, "", None)
    first, *steps = re.findall(r"\w+|\(\)", head)
    try:
        if "import" in steps:
            return imports(*f"{query}.".split(".import."))
        found: Any = importlib.import_module(first)
        is_method = False
        for step in steps:
            found, is_method = (result(found), False) if step == "()" else member(found, step)
        return arguments is None or takes(found, arguments, is_method)
    except Absent:
        return False
    except Exception:
        return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Path(sys.argv[2]).write_text(json.dumps(list(map(truth, json.loads(Path(sys.argv[1]).read_text())))))

"""Counting the kernels of a program that XLA has compiled for a GPU, from its text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_INSTRUCTION = re.compile(
    r"\s+(?:ROOT )?%(?P<name>\S+) = (?P<result>.*?) (?P<operation>[a-z][a-z-]*)\((?P<rest>.*)"
)
_ARRAY = re.compile(r"(pred|[a-z]+(\d+))\[([\d,]*)\]")
# These only name or regroup arrays that exist.
_NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier")
# These change a small part of a large array, or start what another instruction's result counts.
_IN_PLACE = re.compile("dynamic.update.slice|scatter|fusion-start")


class Kernel(NamedTuple):
    """`written` is the size in bytes of what one launch writes."""

    description: str
    launches: int
    written: int


class Body(NamedTuple):
    """What one pass through a computation launches. `loops` are those of unknown length in it."""

    kernels: list[Kernel]
    loops: list["Body"]

    @property
    def launches(self) -> int:
        return sum(each.launches for each in self.kernels)

    @property
    def written(self) -> int:
        return sum(each.launches * each.written for each in self.kernels)


def read_program(text: str) -> Body:
    """Returns the entry computation of a compiled module, with loops of known length unrolled."""
    computations: dict[str, list[re.Match[str]]] = {}
    for block in re.split(r"\n(?=(?:ENTRY|%\S+) .*\{\n)", text)[1:]:
        name = block.split(maxsplit=1)[0]
        computations[name] = list(filter(None, map(_INSTRUCTION.match, block.splitlines())))

    def parts(name: str, times: int) -> Iterator[Kernel | Body]:
        for each in computations[name]:
            operation, rest = each["operation"], each["rest"]
            if operation in ("while", "call"):
                inner = re.findall(r"(?:body|to_apply)=(%[^,\s]+)", rest)[0]
                turns = re.findall(r'"known_trip_count":\{"n":"(\d+)"', rest)
                if operation == "call" or turns:
                    yield from parts(inner, times * int(turns[0] if turns else 1))
                else:
                    yield body(inner)
            elif operation not in (*_NO_KERNEL, "fusion-done"):
                yield _kernel(each, times)

    def body(name: str) -> Body:
        found = list(parts(name, 1))
        return Body(*([x for x in found if isinstance(x, kind)] for kind in (Kernel, Body)))

    return body("ENTRY")


def _kernel(instruction: re.Match[str], launches: int) -> Kernel:
    arrays = _ARRAY.findall(instruction["result"])
    if instruction["operation"] == "custom-call":  # Its bytes are a library's workspace.
        arrays = [each for each in arrays if each[0] != "s8"]
    written = sum(
        int(bits or 8) // 8 * math.prod(int(n) for n in sizes.split(",") if n)
        for _, bits, sizes in arrays
    )
    name = instruction["name"]
    shapes = " ".join(f"{kind}[{sizes}]" for kind, _, sizes in arrays[:2])
    description = f"{name.split('.')[0]} {shapes}"
    return Kernel(description, launches, 0 if _IN_PLACE.search(name) else written)

"""Finds the innermost loops of an object file for x86-64 or aarch64."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FUNCTION = re.compile(r"^[0-9a-f]+ <(.+)>:$", re.MULTILINE)
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+(.+?)\s*(?:(?://|# ).*)?$", re.MULTILINE)
BRANCH = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z)\s.*?(0x[0-9a-f]+) <.*")
MULTIPLY = re.compile(
    r"(fmla|fmlal2?|bfdot|sdot|smmla|smlal2?|smull2?|vfmadd\w+|v?mulps|v?pmaddwd|vpmaddubsw|(\{vex\}\s+)?vpdpbusd|vdpbf16ps)\s"
)
# A loop that looks its addresses up takes a few scattered steps, such as those for the outliers of 8-bit weights.
LOOK_UP = re.compile(r"ldr\s+x\d+, \[.* #3\]|(mov|add)q\s.*,8\), %r")
LEAVE = re.compile(r"ret|(b|bl|jmp)\s")
ARM_SPILL = re.compile(r"(ld|st)\w+\s+(\{ v|[qds])\d.*\[sp\b")


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: list[str]  # Every branch goes to the label `loop`.
    spills: list[str]  # Those that move a vector register to or from the stack.

    @property
    def multiplies(self) -> list[str]:
        return [text for text in self.instructions if MULTIPLY.match(text)]


def _target(text: str) -> int | None:
    branch = BRANCH.fullmatch(text)
    return int(branch[1], 16) if branch else None


def _relabelled(text: str) -> str:
    branch = BRANCH.fullmatch(text)
    return text[: branch.start(1)] + "loop" if branch else text


def _is_inner(body: list[tuple[int, str]], may_branch: bool) -> bool:
    for address, text in body[:-1]:
        target = _target(text)
        if LEAVE.match(text) or (LOOK_UP.match(text) and not may_branch):
            return False
        if target is not None and (not may_branch or body[0][0] <= target <= address):
            return False
    return True


def _loops_of(function: str, listing: str, may_branch: bool) -> Iterator[Loop]:
    code = [(int(address, 16), text) for address, text in INSTRUCTION.findall(listing)]
    position = {address: i for i, (address, _) in enumerate(code)}
    # Without a frame, rbp is a register like any other.
    has_frame = re.search(r"movq\s+%rsp, %rbp", listing) and re.search(r"andq\s+\$-0x[0-9a-f]+, %rsp", listing)
    x86_spill = re.compile(rf"(?=.*%[xyz]mm).*\(%r{'[sb]' if has_frame else 's'}p\)")
    for last, (end, branch) in enumerate(code):
        start = _target(branch)
        if start is None or start > end or start not in position:
            continue
        if not _is_inner(code[position[start] : last + 1], may_branch):
            continue
        body = [text for _, text in code[position[start] : last + 1]]
        spills = [text for text in body if ARM_SPILL.match(text) or x86_spill.match(text)]
        yield Loop(function, [_relabelled(text) for text in body], spills)


def multiplying_loops(listing: str, *, may_branch: bool = False) -> dict[str, list[Loop]]:
    """For each function of a listing, the innermost loops that multiply vectors.

    Unless they may branch, they have no branch but their own and no look-up.
    """
    parts = FUNCTION.split(listing)[1:]
    return {
        name: [loop for loop in _loops_of(name, code, may_branch) if loop.multiplies]
        for name, code in zip(parts[::2], parts[1::2])
    }


def disassemble(path: Path) -> str:
    command = ["llvm-objdump-22", "--disassemble", "--no-show-raw-insn", str(path)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

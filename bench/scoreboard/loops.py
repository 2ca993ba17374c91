"""Checks the inner loops of the built GEMM kernels for spills, and models hot loops on Arm cores with llvm-mca.

Those are the GEMM, depthwise and SpMM loops. A share of the peak is the time that the loop's multiplications alone
need, over the time of the whole loop.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .disassembly import Loop, disassemble, multiplying_loops

Functions = dict[str, list[Loop]]

TILES = r"(gemm|qgemm|dynamic)_\w+"
# These loops skip padding or end early, so they have branches.
OTHER_FILES = ("neon*/depthwise", "neon*/quantized_depthwise", "neon*/sparse")
OTHERS = r"depthwise_\ds\d|any_window|slide_\w+|sparse_\d"
# The instruction sets that each core can run. LLVM has no model of Cortex-A76, but Neoverse N1 derives from it.
CORES = {
    "cortex-a55": ("neon", "neondot"),
    "neoverse-n1": ("neon", "neondot"),
    "neoverse-v2": ("neon", "neondot", "neoni8mm"),
}
# The micro-operations a cycle in Arm's optimisation guides. llvm-mca counts those, but takes a narrower width that LLVM
# has tuned for scheduling.
DISPATCH_WIDTHS = {"cortex-a55": 2, "neoverse-n1": 8, "neoverse-v2": 16}
ITERATIONS = 100


def shares_of_peak(loops: list[Loop], core: str) -> list[float]:
    regions = [part for loop in loops for part in (loop.instructions, loop.multiplies)]
    source = "loop:\n" + "".join("\n".join(["# LLVM-MCA-BEGIN", *part, "# LLVM-MCA-END\n"]) for part in regions)
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", "-json"]
    command += [f"-dispatch={DISPATCH_WIDTHS[core]}", "-instruction-info=0", "-resource-pressure=0"]
    output = subprocess.run(command, input=source, check=True, stdout=subprocess.PIPE, text=True).stdout
    views = [region["SummaryView"] for region in json.loads(output)["CodeRegions"]]
    return [
        alone["BlockRThroughput"] * ITERATIONS / whole["TotalCycles"] for whole, alone in zip(views[::2], views[1::2])
    ]


def isa_of(path: Path) -> str:
    return path.parent.name.removesuffix("_gemm")


def print_model(isa: str, functions: Functions) -> None:
    """Prints the loop of each function that multiplies most."""
    loops = [max(found, key=lambda loop: len(loop.multiplies)) for _, found in sorted(functions.items()) if found]
    shares = {core: shares_of_peak(loops, core) for core, isas in CORES.items() if isa in isas and loops}
    for i, loop in enumerate(loops if shares else []):
        cells = "".join(f"{shares[core][i]:13.1%}" if core in shares else f"{'-':>13}" for core in CORES)
        print(
            f"{isa:9}{loop.function:20}{len(loop.instructions):12}{len(loop.multiplies):12}{len(loop.spills):7}{cells}"
        )


def faults_of(function: str, loops: list[Loop]) -> list[str]:
    if not loops:
        return [f"{function}: no inner loop found"]
    return [
        f"{function}: {len(loop.spills)} spills in a loop of {len(loop.multiplies)} multiplications: {loop.spills[0]}"
        for loop in loops
        if loop.spills
    ]


def loops_in(output: Path, objects: str, functions: str, *, may_branch: bool) -> Iterator[tuple[Path, Functions]]:
    for path in sorted(output.glob(f"src/ukernels/_objs/{objects}.*o")):
        if isa_of(path) != "scalar":
            found = multiplying_loops(disassemble(path), may_branch=may_branch)
            yield path, {name: loops for name, loops in found.items() if re.fullmatch(functions, name)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/gemm_loops", description=__doc__)
    parser.add_argument("outputs", nargs="+", type=Path, help="Bazel's output folders, such as bazel-aarch64-bin")
    parser.add_argument("--check", action="store_true", help="only look for spills")
    arguments = parser.parse_args()

    if not arguments.check:
        print(f"{'':29}{'instructions':>12}{'multiplies':>12}{'spills':>7}" + "".join(f"{core:>13}" for core in CORES))
    faults: list[str] = []
    for output in arguments.outputs:
        gemms = list(loops_in(output, "*_gemm/*", TILES, may_branch=False))
        if not gemms:
            parser.error(f"{output} has no GEMM kernels: build //:xnn first")
        for path, functions in gemms:
            faults += [f"{path}: {fault}" for name, loops in functions.items() for fault in faults_of(name, loops)]
        if not arguments.check:
            others = [found for files in OTHER_FILES for found in loops_in(output, files, OTHERS, may_branch=True)]
            for path, functions in gemms + others:
                print_model(isa_of(path), functions)
    print(*faults, f"{len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

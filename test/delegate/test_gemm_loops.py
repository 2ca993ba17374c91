"""bench/gemm_loops finds the loops and the spills of listings that are known to have them."""

import pytest
from scoreboard.disassembly import multiplying_loops
from scoreboard.loops import faults_of, shares_of_peak

ARM = ["ldr\tq1, [x0], #0x10", "fmla\tv0.4s, v1.4s, v2.s[1]"], "b.ne"
X86 = ["vmovups\t(%rax), %zmm1", "vfmadd231ps\t%zmm1, %zmm2, %zmm0 # zmm0 = (zmm2 * zmm1) + zmm0"], "jne"
FRAME = ["movq\t%rsp, %rbp", "andq\t$-0x40, %rsp"]


def loops_of(body, branch, prologue=(), *, may_branch=False):
    code = [*prologue, *body, f"{branch}\t{4 * len(prologue):#x} <gemm_1>", "ret"]
    lines = [f"{4 * i:8x}:     \t{text}" for i, text in enumerate(code)]
    return multiplying_loops("\n".join(["0000000000000000 <gemm_1>:", *lines]), may_branch=may_branch)["gemm_1"]


@pytest.mark.parametrize(
    ("cpu", "prologue", "instruction", "spills"),
    [
        (ARM, [], "str\tq3, [sp, #0x10]", True),
        (ARM, [], "ldp\tq3, q4, [sp]", True),
        (ARM, [], "ldr\tx3, [sp, #0x10]", False),
        (X86, [], "vpaddd\t0x1c0(%rsp), %ymm6, %ymm6", True),
        (X86, [], "movq\t0x8(%rsp), %rax", False),
        (X86, [], "vmovaps\t-0x40(%rbp), %zmm3", False),
        (X86, FRAME, "vmovaps\t-0x40(%rbp), %zmm3", True),
    ],
)
def test_only_vectors_on_the_stack_are_spills(cpu, prologue, instruction, spills):
    body, branch = cpu
    (loop,) = loops_of([*body, instruction], branch, prologue)
    assert len(loop.multiplies) == 1
    assert loop.spills == [instruction] * spills
    assert bool(faults_of("gemm_1", [loop])) == spills


def test_a_kernel_without_a_loop_is_a_fault():
    assert faults_of("gemm_1", loops_of(["add\tx0, x0, #0x1"], "b.ne")) == ["gemm_1: no inner loop found"]


def test_loops_that_look_addresses_up_are_left_out():
    assert loops_of(["ldr\tx1, [x1, x2, lsl #3]", *ARM[0]], ARM[1]) == []
    assert loops_of(["movq\t(%rcx,%rdx,8), %rdx", *X86[0]], X86[1]) == []


def test_a_loop_may_branch_only_forward_and_when_allowed():
    skip, back = "cbz\tx1, 0x8 <gemm_1+0x8>", "cbz\tx1, 0x0 <gemm_1>"
    assert loops_of([skip, *ARM[0]], ARM[1]) == []
    assert len(loops_of([skip, *ARM[0]], ARM[1], may_branch=True)) == 1
    assert loops_of([back, *ARM[0]], ARM[1], may_branch=True) == []


def test_other_vector_work_lowers_the_share():
    multiplies = [f"fmla\tv{i}.4s, v30.4s, v31.s[0]" for i in range(16)]
    broadcasts = ["dup\tv29.4s, v28.s[0]"] * 16
    loops = loops_of(multiplies, "b.ne") + loops_of(multiplies + broadcasts, "b.ne")
    assert shares_of_peak(loops, "neoverse-n1") == pytest.approx([1, 0.5], abs=0.05)

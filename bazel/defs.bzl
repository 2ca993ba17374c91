"""The macros that build xnn's libraries, kernels, programs, tests and benchmarks."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":isa.bzl", "ISAS")

# -Werror is in .bazelrc, so that a newer compiler's warning cannot break a workspace that depends on xnn.
_COMMON_COPTS = ["-Wall", "-Wextra", "-ffp-contract=off"]

_C_COPTS = _COMMON_COPTS + ["-std=gnu23", "-O2", "-fno-math-errno", "-fvisibility=hidden", "-D_GNU_SOURCE"]

# Designated initialisers that leave fields at zero are how the API is meant to be used.
_CXX_COPTS = _COMMON_COPTS + ["-std=c++23", "-O1", "-Wno-missing-field-initializers"]

# Undoes Bazel's defaults, which cost an inner loop a register. No vector crosses a call, so the ABI note is moot.
_KERNEL_COPTS = ["-fomit-frame-pointer", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-Wno-psabi"]

def xnn_library(name, copts = [], **kwargs):
    """A C library. All of it is linked, since nothing inside a shared library refers to the API."""
    cc_library(name = name, copts = _C_COPTS + copts, alwayslink = True, linkstatic = True, **kwargs)

def xnn_layer(name, users, srcs = [], **kwargs):
    """All the C files of a folder in src/, for the packages `users` and for tests and benchmarks."""
    xnn_library(
        name = name,
        srcs = srcs + native.glob(["**/*.c"]),
        hdrs = native.glob(["**/*.h"]),
        visibility = users + ["//bench:__subpackages__", "//test:__subpackages__"],
        **kwargs
    )

def xnn_kernel_library(name, isa, srcs, copts = [], **kwargs):
    """Compiles `srcs` for the instruction set `isa`, a key of ISAS. The library is empty on another CPU."""
    cpu = ISAS[isa].cpu
    isa_copts = _KERNEL_COPTS + ISAS[isa].copts + ["-DXNN_ISA=" + isa, "-DXNN_ISA_%s=1" % isa.upper()]
    xnn_library(
        name = name,
        srcs = select({"//bazel:" + cpu: srcs, "//conditions:default": []}) if cpu else srcs,
        copts = isa_copts + copts,
        **kwargs
    )

def xnn_binary(name, copts = [], **kwargs):
    """A C program or, with `linkshared`, a shared library."""
    cc_binary(name = name, copts = _C_COPTS + copts, **kwargs)

def xnn_cxx_library(name, copts = [], **kwargs):
    """C++ code that tests or benchmarks share."""
    cc_library(name = name, copts = _CXX_COPTS + copts, linkstatic = True, **kwargs)

def xnn_test(name, deps = [], copts = [], **kwargs):
    """A GoogleTest program."""
    cc_test(
        name = name,
        copts = _CXX_COPTS + copts,
        linkstatic = True,
        deps = deps + ["@com_google_googletest//:gtest_main"],
        **kwargs
    )

def xnn_benchmark(name, deps = [], copts = [], **kwargs):
    """A C++ program with Google Benchmark at hand. It brings its own main."""
    cc_binary(name = name, copts = _CXX_COPTS + copts, deps = deps + ["@com_google_benchmark//:benchmark"], **kwargs)

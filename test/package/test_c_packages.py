"""Runs the digits network on xnn as a C programmer gets it: by pkg-config, CMake and Bazel."""

import re
import shutil

import pytest
from outside import ROOT, STRICT, build_and_run, code_blocks, only, run

DIGITS = ROOT / "examples/digits"
SOURCES = [
    "examples/digits/main.c",
    "examples/digits/network.c",
    "examples/support/program.c",
    "examples/support/safetensors.c",
]


@pytest.fixture
def project(tmp_path):
    """A user's project: a copy of the digits example as program.c, and nothing of the library."""
    for folder in ["examples/digits", "examples/support"]:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("BUILD.bazel"))
    (tmp_path / "program.c").write_text("#define _GNU_SOURCE\n" + "".join(f'#include "{name}"\n' for name in SOURCES))
    return tmp_path


def assert_classifies(text):
    assert text.count("accuracy 98.") == 2, text


def test_deb_by_pkg_config(dist, project):
    deb = only(dist, "*.deb")
    run("apt-get", "install", "--simulate", deb)
    run("dpkg-deb", "--extract", deb, project / "root")
    sources = [project / "program.c", f"-I{project}", "-lcjson"]
    assert_classifies(build_and_run(project / "root/usr", project, *sources, program_arguments=[DIGITS]))


@pytest.mark.parametrize("target", ["xnn::xnn", "xnn::static"])
def test_tarball_by_cmake(target, prefix, project):
    (documented,) = code_blocks("docs/install.md", "cmake")
    (project / "CMakeLists.txt").write_text(documented.replace("xnn::xnn", f"{target} cjson m"))
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS=-I{project}", cwd=project)
    run("cmake", "--build", "build", cwd=project)
    assert_classifies(run(project / "build/program", DIGITS))


def test_bazel_workspace_on_a_git_url(git_remote, project):
    url, commit = git_remote
    workspace = code_blocks("docs/install.md", "starlark")[0]
    (project / "WORKSPACE").write_text(workspace.replace("URL", url).replace("COMMIT", commit))
    (project / "BUILD").write_text("""
cc_library(name = "parts", textual_hdrs = glob(["examples/*/*.c", "examples/*/*.h"]))
cc_binary(name = "program", srcs = ["program.c"], linkopts = ["-lcjson"], deps = [":parts", "@xnn"])
""")
    try:
        # This builds the whole library again, which is quicker with its kernels not unrolled.
        assert_classifies(run("bazel", "run", "--copt=-DXNN_NO_UNROLL", "//:program", "--", DIGITS, cwd=project))
    finally:
        run("bazel", "clean", "--expunge", cwd=project)


@pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c", "c23"), ("c++", "c++11"), ("c++", "c++23")])
def test_header_is_standard(compiler, language, standard, prefix, tmp_path):
    (tmp_path / "source").write_text(
        "#include <string.h>\n#include <xnn.h>\nint main(void) { return strcmp(xnn_version(), XNN_VERSION) != 0; }\n"
    )
    flags = [*STRICT, "-pedantic", f"-std={standard}", f"-I{prefix}/include", "-x", language]
    run(compiler, *flags, "source", f"-L{prefix}/lib", "-lxnn", cwd=tmp_path)
    run(tmp_path / "a.out", LD_LIBRARY_PATH=prefix / "lib")


def exported(library):
    table = "--extern-only" if library.suffix == ".a" else "--dynamic"
    return set(run("nm", table, "--defined-only", "--just-symbols", library).split())


@pytest.mark.parametrize("library", ["libxnn.so", "libxnn.a"])
def test_exports_the_api_alone(library, prefix):
    header = (prefix / "include/xnn.h").read_text()
    assert exported(prefix / "lib" / library) == set(re.findall(r"^XNN_API [^(]*\b(xnn_\w+)\(", header, re.MULTILINE))


def test_links_beside_xnnpack(prefix, tmp_path):
    source = ROOT / "test/package/beside_xnnpack.c"
    assert build_and_run(prefix, tmp_path, source, "-lXNNPACK").split() == ["0=0", "2=2", "6=6", "5=5"]


def test_shares_no_symbol_with_xnnpack(prefix):
    xnnpack = ROOT / run("cc", "-print-file-name=libXNNPACK.so").strip()
    theirs = exported(xnnpack)
    assert "xnn_initialize" in theirs
    assert not theirs & exported(prefix / "lib/libxnn.so")

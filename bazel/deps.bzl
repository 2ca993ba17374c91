"""External repositories. All wrap libraries that the system provides, so a build downloads nothing."""

def _text_repository_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text, executable = False)

_text_repository = repository_rule(_text_repository_impl, attrs = {"files": attr.string_dict()})

def _repository(name, files):
    # A workspace that already defines the repository, say from source, keeps its own.
    if not native.existing_rule(name):
        _text_repository(name = name, files = files)

def _system_library(name, **linkopts_by_target):
    lines = ['load("@rules_cc//cc:defs.bzl", "cc_library")']
    for target, linkopts in linkopts_by_target.items():
        lines.append('cc_library(name = %r, linkopts = %r, visibility = ["//visibility:public"])' % (target, linkopts))
    _repository(name, {"BUILD.bazel": "\n".join(lines)})

_ONEDNN = """
cc_library(
    name = "onednn",
    # conda-forge builds it against a newer C++ library than the system has.
    srcs = glob(["lib/libdnnl.so.3", "lib/libstdc++.so.6"]),
    hdrs = glob(["include/dnnl*", "include/oneapi/dnnl/**"]),
    defines = ["XNN_BENCH_ONEDNN"],
    includes = ["include"],
    linkopts = ["-lgomp"],
)
"""

def _onednn_repository_impl(ctx):
    prefix = ctx.os.environ.get("ONEDNN_PREFIX")
    for folder in ["include", "lib"] if prefix else []:
        ctx.symlink(prefix + "/" + folder, folder)
    header = 'load("@rules_cc//cc:defs.bzl", "cc_library")\npackage(default_visibility = ["//visibility:public"])\n'
    ctx.file("BUILD.bazel", header + (_ONEDNN if prefix else 'cc_library(name = "onednn")'))

# A peer for benchmarks: empty, unless the environment names an installation.
_onednn_repository = repository_rule(_onednn_repository_impl, environ = ["ONEDNN_PREFIX"])

def _clang_repository_impl(ctx):
    listing = ctx.execute(["/usr/bin/clang-22", "-E", "-v", "-xc++", "/dev/null"]).stderr
    lines = listing.rpartition("search starts here:")[2].splitlines()
    ctx.file("BUILD.bazel", "")
    ctx.file("includes.bzl", "CLANG_INCLUDES = %r\n" % [line.strip() for line in lines if line.startswith(" /")])

# The folders that clang searches. It takes the C++ headers of the newest GCC, wherever that is installed.
_clang_repository = repository_rule(_clang_repository_impl, local = True)

def xnn_dependencies():
    """Defines the libraries that xnn, its tests and its examples use. scripts/setup installs them."""
    _system_library("pthreadpool", pthreadpool = ["-lpthreadpool", "-pthread"])
    _system_library("cpuinfo", cpuinfo = ["-lcpuinfo"])
    _system_library("FP16", FP16 = [])
    _system_library("xxhash", xxhash = [])
    _system_library("stb", stb = ["-lstb"])
    _system_library("cjson", cjson = ["-lcjson"])
    _system_library("exif", exif = ["-lexif"])
    _onednn_repository(name = "xnn_onednn")
    _clang_repository(name = "xnn_clang")
    _system_library("com_google_benchmark", benchmark = ["-lbenchmark", "-pthread"])
    _system_library("com_google_googletest", gtest_main = ["-lgtest_main", "-lgmock", "-lgtest", "-pthread"])

def _native_rules(*rules):
    return "".join(["def %s(**kwargs): native.%s(**kwargs)\n" % (rule, rule) for rule in rules])

def xnn_offline_rules():
    """Stands in for the rule sets that Bazel 4 to 7 would download, with the rules built into those versions."""
    cc_rules = _native_rules("cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite")
    _repository("rules_cc", {"cc/BUILD": "", "cc/defs.bzl": cc_rules})
    _repository("rules_python", {"python/BUILD": "", "python/defs.bzl": _native_rules("py_binary", "py_test")})
    _repository("bazel_skylib", {"BUILD": "", "bzl_library.bzl": "def bzl_library(**kwargs): pass\n"})

    # Bazel 4 loads these two even to build C. Debian's build of it has an empty version.
    if native.bazel_version < "5":
        java_rules = _native_rules("java_binary", "java_import", "java_library", "java_runtime", "java_toolchain")
        _repository("rules_java", {"java/BUILD": "", "java/defs.bzl": java_rules})
        coverage_tools = [
            'filegroup(name = "%s", visibility = ["//visibility:public"])' % name
            for name in ["coverage_report_generator", "lcov_merger"]
        ]
        _repository("remote_coverage_tools", {"BUILD": "\n".join(coverage_tools)})

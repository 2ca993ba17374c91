"""The toolchains that `scripts/setup --all` installs, for the configurations in .bazelrc."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")
load("@xnn_clang//:includes.bzl", "CLANG_INCLUDES")

_BINUTILS = ["ar", "cpp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
_FILE_GROUPS = ["all", "compiler", "dwp", "linker", "objcopy", "strip"]

# Where `scripts/setup --all` unpacks Debian's arm64 libraries. Their headers are the host's.
_AARCH64_LIBRARIES = "/opt/xnn-aarch64/usr/lib/aarch64-linux-gnu"

# conda-forge's cross compiler, since Debian's is too old for C23.
_AARCH64_GCC = "/opt/xnn-aarch64-gcc"

def installed_toolchain(name, compiler, cross = False):
    """Declares the toolchain `name`.

    Args:
      name: the target to give to --extra_toolchains.
      compiler: "clang", or to cross-compile also "gcc".
      cross: whether it builds for aarch64 instead of for the host.
    """
    prefix = "/usr/bin/aarch64-linux-gnu-" if cross else "/usr/bin/"
    tools = {tool: prefix + tool for tool in _BINUTILS + ["gcc"]}
    tools["llvm-cov"] = "/usr/bin/llvm-cov-22"
    flags = []
    link_flags = ["-L" + _AARCH64_LIBRARIES, "-Wl,-rpath," + _AARCH64_LIBRARIES] if cross else []
    cxx_library = "-lstdc++"
    if compiler == "gcc":
        tools["gcc"] = _AARCH64_GCC + "/bin/aarch64-conda-linux-gnu-gcc"
        flags = ["-idirafter", "/usr/include"]
        cxx_library = "-l:libstdc++.a"  # qemu would find Debian's older one.
    else:
        tools["gcc"] = "/usr/bin/clang-22"
        flags = ["--target=aarch64-linux-gnu"] if cross else []
        link_flags.append("-fuse-ld=lld")

    native.filegroup(name = name + "_files")
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "local",
        abi_version = "local",
        compile_flags = flags,
        compiler = compiler,
        cpu = "aarch64" if cross else "local",
        # Bazel rebuilds nothing for a change below these, so none may hold its own output folder.
        cxx_builtin_include_directories = ["/usr", _AARCH64_GCC] + CLANG_INCLUDES,
        host_system_name = "local",
        link_flags = flags + link_flags,
        link_libs = ["-Wl,--as-needed", cxx_library, "-lm"],
        opt_compile_flags = ["-O2", "-DNDEBUG"],
        target_libc = "glibc",
        target_system_name = "local",
        tool_paths = tools,
        toolchain_identifier = name,
    )
    cc_toolchain(
        name = name + "_cc",
        toolchain_config = name + "_config",
        **{group + "_files": name + "_files" for group in _FILE_GROUPS}
    )
    native.toolchain(
        name = name,
        target_compatible_with = ["@platforms//cpu:aarch64"] if cross else [],
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )

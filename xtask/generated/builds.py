"""Installs compilers, and builds and runs generated programs."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from generate import write_sources
from model import Program

CORPUS = Path(os.environ.get("CORPUS_DIR", Path.home() / ".cache/fieldprof-corpus")).resolve() / "generated"
NEED = Path(__file__).parent.parent / "accuracy/need.sh"


class Toolchain(NamedTuple):
    debian: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()

    @property
    def prefix(self) -> Path:
        return CORPUS / "toolchains" / self.conda[0]


class Build(NamedTuple):
    language: str
    toolchain: Toolchain
    command: tuple[str, ...]


class Compiler(NamedTuple):
    toolchain: Toolchain
    c: str
    cpp: str
    options: tuple[str, ...] = ()


GCC = Compiler(Toolchain(debian=("gcc", "g++")), "gcc", "g++")
CLANG = Compiler(Toolchain(debian=("clang-19", "lld-19", "g++")), "clang-19", "clang++-19", ("-fuse-ld=lld-19",))
NEW_GCC = Compiler(Toolchain(conda=("gcc", "gxx")), "gcc", "g++")
NEW_CLANG = Compiler(Toolchain(conda=("clang", "clangxx")), "clang", "clang++")
# lld may be a version behind clang, and cannot read newer bitcode. Asking for llvm keeps the two in step.
NEW_LLD = Compiler(Toolchain(conda=("lld", "llvm", "clang", "clangxx")), "clang", "clang++", ("-fuse-ld=lld",))
COMPILERS = {
    "gcc": GCC,
    "gcc_lto": GCC,
    "clang": CLANG,
    "clang_lto": CLANG,
    "newgcc": NEW_GCC,
    "newgcc_lto": NEW_GCC,
    "newclang": NEW_CLANG,
    "newclang_lto": NEW_LLD,
}


def all_builds() -> dict[str, Build]:
    builds = {}
    for language in ("c", "cpp"):
        for name, (toolchain, c, cpp, options) in COMPILERS.items():
            command = [c, "work.c", "setup.c"] if language == "c" else [cpp, "-std=c++20", "work.cc", "setup.cc"]
            command += ["-O2", "-g", "-DNDEBUG", "-o", "program", *options]
            if toolchain.conda:
                command.append(f"-Wl,-rpath,{toolchain.prefix}/lib")
            if name.endswith("_lto"):
                command.append("-flto")
            builds[f"{language}_{name}"] = Build(language, toolchain, tuple(command))
    rustc = ("rustc", "--edition=2024", "-Copt-level=3", "-g", "program.rs", "-o", "program")
    builds["rust"] = Build("rust", Toolchain(), rustc)
    builds["rust_lto"] = Build("rust", Toolchain(), (*rustc, "-Clto=fat", "-Ccodegen-units=1"))
    go = ("go", "build", "-o", "program", "program.go")
    builds["go_debian"] = Build("go", Toolchain(debian=("golang-go",)), go)
    builds["go_new"] = Build("go", Toolchain(conda=("go-nocgo",)), go)
    return builds


BUILDS = all_builds()


def run(command: list[str], folder: Path | None = None, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace")[:3000]
        sys.exit(f"{' '.join(command)} ended with {done.returncode} in {folder or '.'}:\n{complaint}")
    return done.stdout.decode(errors="replace")


def need_debian(*packages: str) -> None:
    run(["bash", "-c", '. "$0" && need "$@"', str(NEED), *packages])


def install(toolchain: Toolchain) -> None:
    if toolchain.debian:
        need_debian(*toolchain.debian)
    if toolchain.conda and not (toolchain.prefix / "ready").exists():
        if not shutil.which("micromamba"):
            sys.exit("The builds with the newest compilers need micromamba.")
        channel = ["--override-channels", "-c", "conda-forge"]
        run(["micromamba", "create", "-y", "-q", "-p", str(toolchain.prefix), *channel, *toolchain.conda])
        (toolchain.prefix / "ready").touch()


def compiler_environment(toolchain: Toolchain) -> dict[str, str]:
    environment = os.environ | {"GOCACHE": str(CORPUS / "go-cache"), "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    environment.pop("GOROOT", None)
    if toolchain.conda:
        environment["PATH"] = f"{toolchain.prefix}/bin:{environment['PATH']}"
    elif toolchain.debian:
        environment["PATH"] = f"/usr/bin:{environment['PATH']}"
    return environment


def built(name: str, seed: int, program: Program) -> Path:
    """The program's binary, which is built and run unless the corpus has it."""
    build = BUILDS[name]
    digest = hashlib.sha256(json.dumps([program.sources(), build.command]).encode()).hexdigest()
    folder = CORPUS / f"{name}-{seed}-{digest[:10]}"
    binary = folder / "program"
    if not (folder / "output").exists():
        install(build.toolchain)
        write_sources(program, folder)
        run(list(build.command), folder, compiler_environment(build.toolchain))
        output = run([str(binary)])
        if run([str(binary)]) != output:
            sys.exit(f"{binary} printed something else on its second run.")
        (folder / "output").write_text(output)
    return binary

"""Installs software below one directory, and nothing into the system."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Callable


def run(*command: str | Path, cwd: Path) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True)


def from_debian(prefix: Path, packages: list[str]) -> None:
    """Unpacks them and what the system lacks for them, so no service starts."""
    state = prefix.parent / "apt"
    (state / "partial").mkdir(parents=True, exist_ok=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={state}", f"-oDir::Cache={state}"]
    run(*apt, "update", cwd=prefix)
    plan = run(*apt, "install", "-s", "--no-install-recommends", *packages, cwd=prefix)
    lacking = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
    run(*apt, "download", *{*packages, *lacking}, cwd=prefix)
    for archive in list(prefix.glob("*.deb")):
        run("dpkg-deb", "--extract", archive, ".", cwd=prefix)
        archive.unlink()


def from_conda(prefix: Path, packages: list[str]) -> None:
    prefix.rmdir()
    run("micromamba", "create", "-qy", "-p", prefix, "--override-channels",
        "-c", "conda-forge", *packages, cwd=prefix.parent)


def from_npm(prefix: Path, packages: list[str]) -> None:
    run("npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit",
        "--no-fund", "--no-update-notifier", *packages, cwd=prefix)


@dataclass(frozen=True)
class Software:
    name: str
    source: Callable[[Path, list[str]], None]
    packages: str

    def provide(self, installs: Path) -> Path:
        """Installs it unless it is there, and puts it on the search paths."""
        prefix = installs / self.name
        stamp = prefix / "installed"
        if not stamp.exists() or stamp.read_text() != self.packages:
            print(f"Installing {self.packages}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            prefix.mkdir(parents=True)
            self.source(prefix, self.packages.split())
            stamp.write_text(self.packages)
        libraries = f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
        for variable, folders in {
            "PATH": ["bin", "usr/bin", "usr/sbin"],
            "LD_LIBRARY_PATH": ["usr/lib", libraries, f"{libraries}/ceph"],
            "PYTHONPATH": ["usr/lib/python3/dist-packages"],
        }.items():
            paths = [str(prefix / f) for f in folders if (prefix / f).is_dir()]
            paths.append(os.environ.get(variable, ""))
            os.environ[variable] = ":".join(filter(None, paths))
        return prefix

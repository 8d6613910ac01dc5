"""Runs each recipe of docs/languages.md as it is printed there.

The exit status is 1 unless `prewal status` finds 90% of each one's syncs pre-sized.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fleet import MIN_SHARE, add_installs_flag, unwind_on_signals
from install import Software, from_conda
from programs import HERE, PROGRAMS
from session import Failure, Session

PAGE = HERE.parents[1] / "docs/languages.md"
# What the recipe under each heading needs.
SOFTWARE = {
    "Python with LevelDB": PROGRAMS["plyvel"].software,
    "Python with RocksDB": [
        Software("python-rocksdb", from_conda, "python-rocksdb=0.7.0 python=3.11")],
    "Node.js with LevelDB": PROGRAMS["classic-level"].software,
    "Node.js with RocksDB": PROGRAMS["rocksdb-js"].software,
    "Java with LevelDB": PROGRAMS["java"].software,
}


def read_recipes() -> dict[str, list[str]]:
    """The code under each heading: a program that names its file, and a command."""
    recipes = {}
    for section in PAGE.read_text().split("\n## ")[1:]:
        if blocks := re.findall(r"^```\w+\n(.*?)^```$", section, re.MULTILINE | re.DOTALL):
            recipes[section.partition("\n")[0]] = blocks
    return recipes


def presized_share(database: Path) -> float:
    status = subprocess.run(["prewal", "status", "--json", database],
                            stdout=subprocess.PIPE, check=False)
    # The figure is missing or null until the program has synced.
    return float((json.loads(status.stdout).get("database") or {}).get("presized_share") or 0)


def check(program: str, command: str, prefix: Path, directory: Path) -> None:
    (directory / program.split()[1]).write_text(program)
    (directory / "node_modules").symlink_to(prefix / "node_modules")
    # Debian's packages are unpacked below the prefix.
    command = command.replace("/usr/share/", '"$2"/usr/share/')
    with Session(directory, None) as session:
        session.start_driver("sh", "-ec", f'cd "$1"\n{command}', "sh", directory, prefix)

        def is_presized() -> bool:
            session.check_running()
            return presized_share(directory / "mydb") >= MIN_SHARE

        session.wait_until("pre-sized syncs", is_presized)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-recipes", description=__doc__)
    add_installs_flag(parser)
    parser.add_argument("prewal", type=Path, metavar="PREWAL", help="the prewal command")
    parser.add_argument("directory", type=Path, metavar="DIR",
                        help="where the databases go, on a journaled file system")
    arguments = parser.parse_args()
    if arguments.prewal.name != "prewal" or not arguments.prewal.is_file():
        parser.error(f"{arguments.prewal} is not a file named prewal")
    if not arguments.directory.is_dir():
        parser.error(f"{arguments.directory} is not a directory")
    recipes = read_recipes()
    if unmatched := recipes.keys() ^ SOFTWARE.keys():
        sys.exit(f"{PAGE} and {__file__} differ in: {', '.join(sorted(unmatched))}")

    unwind_on_signals()
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("LD_PRELOAD", "PREWAL_OPTIONS")}
    # Debian's Python comes before any other, since plyvel is built for it.
    environment["PATH"] = f"{arguments.prewal.parent.resolve()}:/usr/bin:{os.environ['PATH']}"
    has_failed = False
    for title, (program, command) in recipes.items():
        os.environ.clear()
        os.environ.update(environment)
        try:
            prefixes = [software.provide(arguments.installs.resolve())
                        for software in SOFTWARE[title]]
            with tempfile.TemporaryDirectory(prefix="recipe.", dir=arguments.directory) as top:
                check(program, command, prefixes[-1], Path(top).resolve())
            print(f"{title}: pre-sized", flush=True)
        except (Failure, OSError, subprocess.CalledProcessError) as error:
            print(f"{title}: FAILED: {error}", file=sys.stderr)
            has_failed = True
    return 1 if has_failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Runs real programs without and with a preload file, and prints a Markdown table.

Each has one client that commits records of 100 bytes. The exit status is 1 if one
loses an acknowledged write, has under 90% of its syncs pre-sized, or cannot be run.
"""

import argparse
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from programs import HERE, PROGRAMS, Program
from session import Failure, Session

MIN_SHARE = 0.9
WARM_UP_SECONDS = 0.25
MEASURED_SECONDS = 0.75
# The metrics file is replaced every five seconds.
METRICS_SECONDS = 7


@dataclass(frozen=True)
class Trial:
    program: Program
    prefix: Path
    preload: Path
    database: Path

    def acks(self, session: Session) -> int:
        return session.output().count(self.program.ack)

    @contextmanager
    def writing(self, preload: Path | None) -> Iterator[Session]:
        """A new database under load, which ends in SIGKILL."""
        shutil.rmtree(self.database, ignore_errors=True)
        self.database.mkdir()
        with Session(self.database, preload) as session:
            self.program.start(session, self.prefix, "write")
            session.wait_until("the first commit", lambda: self.acks(session) > 0)
            yield session

    def commits_per_second(self, preload: Path | None) -> float:
        with self.writing(preload) as session:
            time.sleep(WARM_UP_SECONDS)
            start, before = time.monotonic(), self.acks(session)
            time.sleep(MEASURED_SECONDS)
            end, after = time.monotonic(), self.acks(session)
            # Through a stall, or the ratio would have no value.
            if after == before:
                session.wait_until("a commit", lambda: self.acks(session) > before)
                end, after = time.monotonic(), self.acks(session)
            session.check_running()
            return (after - before) / (end - start)

    def pair(self) -> tuple[float, float]:
        """The rates of stock and of prewal."""
        rates = {preload: self.commits_per_second(preload)
                 for preload in random.sample([None, self.preload], 2)}
        return rates[None], rates[self.preload]

    def presized_share(self, session: Session) -> float:
        """Waits for every process's metrics to cover some seconds of the load."""
        deadline = time.monotonic() + METRICS_SECONDS
        idle_syncs = self.acks(session) + 100
        commits = 0  # Those that are older than the first process's metrics.
        while True:
            acks = self.acks(session)
            time.sleep(0.05)
            presized, syncs = zip(*session.syncs())
            if syncs[0] < idle_syncs:
                commits = acks
            if min(syncs) >= idle_syncs or time.monotonic() > deadline:
                break
        # A commit whose sync prewal did not see counts as a plain one. A replica
        # may sync several at once, so it need only show that it syncs.
        expected = max(syncs[0], commits, 1) + sum(n or commits for n in syncs[1:])
        return float(sum(presized) / expected)

    def crash(self) -> tuple[float, int]:
        """Returns the share of pre-sized syncs and the commits before the kill."""
        with self.writing(self.preload) as session:
            share = self.presized_share(session)
            session.check_running()
            session.kill()
            if share < MIN_SHARE:
                print(*session.prewal_lines() or ["prewal logged nothing"],
                      sep="\n", file=sys.stderr)
            return share, self.acks(session)

    def lost(self, commits: int, preload: Path | None) -> int:
        with Session(self.database, preload) as session:
            self.program.start(session, self.prefix, "read")
            session.wait_for_driver()
            found = {int(line) for line in session.output().splitlines() if line.isdigit()}
        return len(set(range(commits)) - found)

    def row(self, pairs: int) -> tuple[str, bool]:
        """The cells after the title, and whether they pass."""
        share, commits = self.crash()
        # Both recover the same crash, at the same path.
        copy = shutil.copytree(self.database, self.database.with_name("copy"))
        lost_with = self.lost(commits, self.preload)
        shutil.rmtree(self.database)
        copy.rename(self.database)
        lost_without = self.lost(commits, None)

        rates = [self.pair() for _ in range(pairs)]
        ratios = [prewal / stock for stock, prewal in rates]
        stock_rate = statistics.median(stock for stock, _ in rates)
        return (f"{int(share * 1000) / 10}% | {statistics.median(ratios):.2f}x "
                f"({min(ratios):.2f} to {max(ratios):.2f}) | {stock_rate:,.0f} | "
                f"{commits:,} | {lost_with} | {lost_without}",
                share >= MIN_SHARE and lost_with == lost_without == 0)


def add_installs_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--installs", type=Path, metavar="DIR",
                        default=HERE.parents[1] / "build-fleet",
                        help="where the programs are installed and kept (build-fleet)")


def unwind_on_signals() -> None:
    # The servers have sessions of their own, so they end only by unwinding.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/fleet", description=__doc__)
    add_installs_flag(parser)
    parser.add_argument("--pairs", type=int, default=5, metavar="N",
                        help="pairs of timed runs, each in random order (5)")
    parser.add_argument("preload", type=Path, metavar="PRELOAD",
                        help="a libprewal_preload.so")
    parser.add_argument("directory", type=Path, metavar="DIR",
                        help="where the databases go, on a journaled file system")
    parser.add_argument("names", nargs="*", default=[], metavar="PROGRAM",
                        help=f"any of {', '.join(PROGRAMS)} (all)")
    arguments = parser.parse_intermixed_args()
    if not arguments.preload.is_file():
        parser.error(f"{arguments.preload} is not a file")
    if not arguments.directory.is_dir():
        parser.error(f"{arguments.directory} is not a directory")
    if arguments.pairs < 1:
        parser.error("--pairs must be 1 or more")
    for name in arguments.names:
        if name not in PROGRAMS:
            parser.error(f"'{name}' is none of: {', '.join(PROGRAMS)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    unwind_on_signals()
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("LD_PRELOAD", "PREWAL_OPTIONS")}

    print("| Program | Syncs pre-sized | Commits/s over stock (range) | Stock's commits/s "
          "| Acknowledged before `kill -9` | Lost, reopened with prewal | Lost, without |")
    print("|---" * 7 + "|", flush=True)
    failed = []
    for name in arguments.names or PROGRAMS:
        program = PROGRAMS[name]
        os.environ.clear()
        os.environ.update(environment)
        try:
            prefixes = [software.provide(arguments.installs.resolve())
                        for software in program.software]
            with tempfile.TemporaryDirectory(prefix="fleet.", dir=arguments.directory) as top:
                trial = Trial(program, prefixes[-1], arguments.preload.resolve(),
                              Path(top).resolve() / "db")
                cells, passed = trial.row(arguments.pairs)
        except (Failure, OSError, subprocess.CalledProcessError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            cells, passed = "failed" + " |" * 5, False
        print(f"| {program.title} | {cells} |", flush=True)
        if not passed:
            failed.append(name)
    if failed:
        print(f"fleet: FAILED: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

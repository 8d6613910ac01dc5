"""The processes of one start of a program, and the protocol of its driver.

A driver's last two arguments are a verb and a place, such as a directory.

  write  Commits the records 0, 1, 2... to an empty database, each synced before
         the next, until it is killed. Prints "ack", unbuffered, after each.
  read   Opens the database, prints the value of each record on a line, and exits.

A record's value is its number, padded with zeros to 100 digits.
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

TIMEOUT_SECONDS = 60


class Failure(Exception):
    pass


class Session:
    def __init__(self, directory: Path, preload: Path | None) -> None:
        self.directory = directory
        self._preload = preload
        self._processes: list[subprocess.Popen[bytes]] = []
        # For sockets, which need a short path, and all that is not the database's.
        self._scratch = tempfile.TemporaryDirectory(prefix="fleet.")
        self.scratch = Path(self._scratch.name)
        self._log = self.scratch / "log"
        self._output = self.scratch / "output"

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._scratch.cleanup()

    def start_server(self, *command: str | Path) -> None:
        self._start(command, self._log, has_engine=True)

    def start_driver(self, *command: str | Path) -> None:
        """Comes after any servers, and is then only their client."""
        self._start(command, self._output, has_engine=not self._processes)

    def _start(self, command: tuple[str | Path, ...], output: Path,
               has_engine: bool) -> None:
        environment = dict(os.environ)
        if self._preload and has_engine:
            metrics = self.scratch / f"{len(self._processes)}.prom"
            metrics.touch()
            environment["LD_PRELOAD"] = str(self._preload)
            environment["PREWAL_OPTIONS"] = f"metrics_file={metrics};log_file={self._log}"
        with output.open("ab") as stdout, self._log.open("ab") as stderr:
            self._processes.append(subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                cwd=self.scratch, env=environment, start_new_session=True))

    def kill(self) -> None:
        """Servers die first, so that their client is still at work."""
        running = [process for process in self._processes if process.poll() is None]
        for process in running:
            os.killpg(process.pid, signal.SIGKILL)
        for process in running:
            process.wait()

    def output(self) -> bytes:
        return self._output.read_bytes()

    def prewal_lines(self) -> list[str]:
        return re.findall(r".* prewal: .*", self._log.read_text(errors="replace"))

    def failure(self, what: str) -> Failure:
        last = self._log.read_bytes()[-2000:] + self.output()[-200:]
        return Failure(f"{what}; the last output was:\n{last.decode(errors='replace')}")

    def check_running(self, allowed: tuple[int, ...] = ()) -> None:
        """Fails if a process has ended, unless with an allowed status."""
        for process in self._processes:
            if process.poll() not in (None, *allowed):
                raise self.failure(f"{process.args!r} ended with {process.returncode}")

    def wait_until(self, what: str, is_met: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not is_met():
            self.check_running(allowed=(0,))
            if time.monotonic() > deadline:
                raise self.failure(f"timed out waiting for {what}")
            time.sleep(0.02)

    def wait_for_driver(self) -> None:
        self.wait_until("the driver's end", lambda: self._processes[-1].poll() == 0)

    def syncs(self) -> list[tuple[int, int]]:
        """The pre-sized and all syncs in each preloaded process's last metrics."""
        def count(kind: str, metrics: str) -> int:
            sample = rf'^prewal_syncs_total{{.*kind="{kind}"}} (\d+)$'
            return sum(map(int, re.findall(sample, metrics, re.MULTILINE)))

        return [(count("presized", metrics), count(r"\w+", metrics))
                for metrics in map(Path.read_text, sorted(self.scratch.glob("*.prom")))]

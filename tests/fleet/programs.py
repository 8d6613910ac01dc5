"""The fleet: what each program needs, and how it is started."""

import os
import shutil
import socket
import sys
import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

from install import Software, from_conda, from_debian, from_npm, run
from session import Session

HERE = Path(__file__).resolve().parent
PYTHON_DRIVER = (sys.executable, str(HERE / "driver.py"))


@dataclass(frozen=True)
class Program:
    title: str
    software: list[Software]
    # Takes the prefix of the last software, and the driver's verb. It creates the
    # database if the session's directory is empty.
    start: Callable[[Session, Path, str], None]
    # What the driver prints once for each commit.
    ack: bytes = b"ack\n"


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def myrocks(flags: list[str], session: Session, prefix: Path, verb: str) -> None:
    # Nobody else can reach a socket in the scratch directory.
    address = session.scratch / "socket"
    session.start_server(
        "mariadbd", "--no-defaults", f"--basedir={prefix}/usr",
        f"--datadir={session.directory}", f"--socket={address}", "--skip-networking",
        "--skip-grant-tables", *(["--user=root"] if os.geteuid() == 0 else []),
        f"--plugin-dir={prefix}/usr/lib/mysql/plugin", "--plugin-load=ha_rocksdb",
        "--skip-innodb", "--default-storage-engine=rocksdb", *flags)
    session.start_driver(*PYTHON_DRIVER, "myrocks", verb, address)


def kvrocks(session: Session, _: Path, verb: str) -> None:
    primary, replica = map(str, free_ports(2))
    for name, flags in {
        "primary": ["--port", primary],
        "replica": ["--port", replica, "--slaveof", f"127.0.0.1 {primary}"],
    }.items():
        session.start_server(
            "kvrocks", "--bind", "127.0.0.1", "--dir", session.directory / name,
            "--log-dir", "stdout", "--workers", "1",
            "--rocksdb.write_options.sync", "yes", *flags)
        # A replica that finds no primary waits a second before it tries again.
        session.wait_until(f"the {name}", partial(is_listening, int(flags[1])))
    session.start_driver(*PYTHON_DRIVER, "kvrocks", verb, f"{primary},{replica}")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def ceph(session: Session, prefix: Path, verb: str) -> None:
    """One monitor, and no manager, which is what would send telemetry."""
    settings = session.directory / "ceph.conf"
    port_file = session.directory / "port"
    monitor = ("ceph-mon", "--conf", str(settings), "--id", "a")
    if not settings.exists():
        port_file.write_text(str(free_ports(1)[0]))
        address = f"[v2:127.0.0.1:{port_file.read_text()}]"
        [plugins] = prefix.glob("usr/lib/*/ceph/erasure-code")
        settings.write_text(f"""[global]
fsid = {uuid.uuid4()}
mon_host = {address}
mon_data = {session.directory}/mon
run_dir = {session.directory}
crash_dir = {session.directory}
erasure_code_dir = {plugins}
plugin_dir = {plugins.parent}
admin_socket = ""
log_to_file = false
mon_cluster_log_to_file = false
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
[mon]
public_addrv = {address}
""")
        run(*monitor, "--mkfs", cwd=session.scratch)
    session.start_server(*monitor, "--foreground")
    session.wait_until("the monitor", partial(is_listening, int(port_file.read_text())))
    session.start_driver(*PYTHON_DRIVER, "ceph", verb, settings)


def node(engine: str, session: Session, prefix: Path, verb: str) -> None:
    # A module's imports are looked for beside it.
    driver = shutil.copy(HERE / "driver.mjs", prefix)
    session.start_driver("node", driver, engine, verb, session.directory)


def plyvel(session: Session, _: Path, verb: str) -> None:
    session.start_driver(*PYTHON_DRIVER, "plyvel", verb, session.directory)


def java(session: Session, prefix: Path, verb: str) -> None:
    classes = f"{prefix}:{prefix}/usr/share/java/*"
    source, compiled = HERE / "Driver.java", prefix / "Driver.class"
    if not compiled.exists() or compiled.stat().st_mtime < source.stat().st_mtime:
        run("javac", "-cp", classes, "-d", prefix, source, cwd=prefix)
    session.start_driver("java", "-cp", classes, "-Dleveldb.mmap=false",
                         "-XX:-UsePerfData", "Driver", verb, session.directory)


def db_bench(session: Session, _: Path, verb: str) -> None:
    session.start_driver(HERE / "db_bench-driver", verb, session.directory)


MARIADB = Software("mariadb", from_debian,
                   "mariadb-server-core mariadb-plugin-rocksdb python3-pymysql")
NODE = Software("node", from_conda, "nodejs=24")

PROGRAMS = {
    "myrocks": Program("MyRocks", [MARIADB], partial(myrocks, [])),
    "myrocks-binlog": Program(
        "MyRocks with `sync_binlog=1`", [MARIADB],
        partial(myrocks, ["--log-bin=binlog", "--sync-binlog=1"])),
    "kvrocks": Program(
        "Kvrocks with a replica",
        [Software("redis", from_debian, "python3-redis"),
         Software("kvrocks", from_conda, "kvrocks=2.14")], kvrocks),
    "ceph": Program(
        "A Ceph monitor",
        [Software("ceph", from_debian, "ceph-mon ceph-base python3-rados")], ceph),
    "surrealdb": Program(
        "`@surrealdb/node`",
        [NODE, Software("surrealdb", from_npm, "@surrealdb/node@3.0.3 surrealdb@2.2.2")],
        partial(node, "surrealdb")),
    "rocksdb-js": Program(
        "`@harperfast/rocksdb-js`",
        [NODE, Software("rocksdb-js", from_npm, "@harperfast/rocksdb-js@2.15.0")],
        partial(node, "rocksdb-js")),
    "classic-level": Program(
        "`classic-level`",
        [NODE, Software("classic-level", from_npm, "classic-level@3.0.0")],
        partial(node, "classic-level")),
    "plyvel": Program(
        "`plyvel`", [Software("plyvel", from_debian, "python3-plyvel")], plyvel),
    "java": Program(
        "Java's LevelDB with `-Dleveldb.mmap=false`",
        [Software("jdk", from_conda, "openjdk=17"),
         Software("leveldb-java", from_debian,
                  "libleveldb-java libleveldb-api-java libguava-java")], java),
    "db_bench": Program(
        "`db_bench`", [Software("db_bench", from_debian, "rocksdb-tools")], db_bench,
        ack=b" ops and "),
}

"""A real PostgreSQL on loopback. `python -m tests.postgres` installs its programs."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

OWN_COPY = Path(__file__).parents[1] / ".venv-postgres"
PASSWORD = "open-sesame"
IS_ROOT = os.geteuid() == 0
MISSING = (
    "The tests need PostgreSQL's server programs. `make postgres` installs them with apt-get as "
    "root, or else with micromamba, mamba or conda. Failing that, install your system's "
    "postgresql package, and put the folder of its initdb on the PATH."
)


def programs():
    """The folder of initdb and pg_ctl, which Debian keeps off the PATH."""
    folders = [OWN_COPY / "bin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    initdb = shutil.which("initdb", path=os.pathsep.join([*map(str, folders), *os.get_exec_path()]))
    return initdb and Path(initdb).resolve().parent


def install():
    if IS_ROOT and shutil.which("apt-get"):
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        for arguments in ("update", "install --yes --no-install-recommends postgresql"):
            subprocess.run(["apt-get", "--quiet", *arguments.split()], env=quiet)
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda and not programs():
        source = ["--override-channels", "--channel", "conda-forge", "postgresql"]
        subprocess.run([conda, "create", "--yes", "--quiet", "--prefix", OWN_COPY, *source])


class Postgres:
    def __init__(self, folder):
        assert programs(), MISSING
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        if IS_ROOT:
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        access = ("--username=tester", "--auth=scram-sha-256", "--pwfile=password")
        self._run("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", *access)
        self.start()

    def url(self, name):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        self.sql(self.url("postgres"), f"CREATE DATABASE {(name := 'd' + secrets.token_hex(4))}")
        return self.url(name)

    def sql(self, url, statement):
        return self._run("psql", "--no-psqlrc", "-At", "-c", statement, url).strip()

    def start(self):
        # A crash of the server loses nothing without fsync. Only one of the machine would.
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--log=log", f"--options={options}")

    def crash(self):
        """Every process quits at once, and the next start has to replay the log."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program, *arguments):
        done = subprocess.run(
            [programs() / program, *arguments],
            cwd=self.folder,
            env={"PGDATA": "data", "PATH": os.defpath, "LC_ALL": "C"},
            # The server refuses to run as root.
            user="nobody" if IS_ROOT else None,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def running_postgres():
    # Not pytest's folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="callgate-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            yield server
        finally:
            server.crash()


if __name__ == "__main__":
    if not programs():
        install()
    sys.exit(0 if programs() else MISSING)

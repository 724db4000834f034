import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("gateway", "grammars", "parsers")


def files_under(folder):
    found = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    return {path.relative_to(folder) for path in found if path.suffix in (".py", ".typed")}


def test_the_wheel_installs_whole_and_its_command_runs_outside_the_clone(tmp_path):
    def run(*command, **options):
        return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--no-deps", "--no-index", wheel)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    assert files_under(site) == files_under(ROOT) >= {Path(p, "py.typed") for p in PACKAGES}
    alone = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert "hermes" in run(tmp_path / "env/bin/callgate", "formats", cwd=tmp_path, env=alone)

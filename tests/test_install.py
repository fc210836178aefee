import json
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support import ROOT, waves, write_table

pytestmark = pytest.mark.slow


def run(*command, cwd):
    finished = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_krein_runs_outside_the_checkout(source, tmp_path, request):
    pip = sys.executable, "-m", "pip", "--quiet"
    if source == "wheel":  # this one starts a Prefect server by itself
        run(*pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("krein-*.whl")
        request.getfixturevalue("monkeypatch").delenv("PREFECT_API_URL", raising=False)
    else:
        request.getfixturevalue("prefect_server")
        package = f"git+{ROOT.as_uri()}"
    home = tmp_path / "environment"
    venv.create(home)
    python = home / "bin" / "python"
    run(*pip, "--python", python, "install", "--no-deps", package, cwd=tmp_path)
    # The dependencies are borrowed. A folder named in a .pth file brings no editable installs.
    packages = sysconfig.get_path("purelib", vars={"base": home, "platbase": home})
    Path(packages, "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert str(home) in run(python, "-c", "import krein; print(krein.__file__)", cwd=tmp_path)
    write_table(tmp_path / "waves.csv", *waves(90))
    command = home / "bin" / "krein", "run", "waves.csv", "--metric", "dtw", "--out", "out"
    assert json.loads(run(*command, "--json", cwd=tmp_path))["test_error"] < 0.2
    assert "function draw" in (tmp_path / "out" / "report.html").read_text()

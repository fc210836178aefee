import os
import subprocess
import sys

import pytest

from krein.measures.lanes import LANE_BYTES
from support import ROOT


@pytest.mark.slow
def test_the_measures_pass_at_the_width_of_the_other_processors():
    files = [
        f"tests/test_{kind}_measures.py" for kind in ("vector", "series", "point_set", "string")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", "-k", "not aeon", *files]
    other = {"KREIN_LANE_BYTES": "64" if LANE_BYTES == 256 else "256"}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | other, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]

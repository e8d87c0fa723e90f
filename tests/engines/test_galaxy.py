"""Lint every Galaxy tool, and run the workflows in a real Galaxy server.

The tools' own tests are not run here; `tests/engines/galaxy tools` runs them.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, require_resource

pytestmark = pytest.mark.engines
PLANEMO = ROOT / ".engines/planemo/bin/planemo"
TIMEOUT_SECONDS = 1500
MAX_REPORTED_CHARACTERS = 6000


def run_program(*command):
    """Run a program with `cladeweave` on its path, check that it succeeds, and return its output."""
    require_resource(PLANEMO.exists(), "Galaxy (tests/engines/install)")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    output = process.stdout + process.stderr
    assert process.returncode == 0, output[-MAX_REPORTED_CHARACTERS:]
    return output


def test_workflows_pass():
    assert "All 3 test(s)" in run_program(ROOT / "tests/engines/galaxy", "workflows")


def test_lint_is_clean():
    assert "Linting tool" in run_program(PLANEMO, "lint", "--fail_level", "warn", "galaxy/tools")
    run_program(PLANEMO, "workflow_lint", *ROOT.glob("galaxy/workflows/*.gxwf.yml"))

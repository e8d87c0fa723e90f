import subprocess
import sys

from support import ROOT, run_command


def test_demo_updates_a_tree_and_runs_a_study(tmp_path):
    stderr = run_command("demo", "--out", tmp_path).stderr
    assert "Added 40 samples; rejected 1." in stderr
    assert (tmp_path / "update/report.html").exists()
    assert (tmp_path / "study/report.html").exists()


def test_wheel_works_without_extras(tmp_path):
    def run_installed(program, *arguments):
        command = [tmp_path / "venv/bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    run_installed("pip", "wheel", "--no-deps", ROOT).check_returncode()
    run_installed("pip", "install", *tmp_path.glob("*.whl")).check_returncode()

    demo = run_installed("cladeweave", "demo", "--out", "demo")
    assert demo.returncode == 0, demo.stderr
    assert 'pip install ".[study]"' in demo.stderr
    assert (tmp_path / "demo/update/report.html").exists()

    inputs = ["--genomes", "demo/data/genomes", "--model", "kmer", "--tree", "demo/data/tree.nwk"]
    study = run_installed("cladeweave", "study", *inputs, "--out", "study")
    assert study.returncode == 2
    assert "needs the `study` extra" in study.stderr

    full_import = run_installed("python", "-c", "from cladeweave import *")
    assert full_import.returncode == 0, full_import.stderr

import os
import subprocess
import sys

from satpose_ros.cli import doctor


def satpose(folder, *arguments, **broken_modules):
    for name, source in broken_modules.items():
        (folder / f"{name}.py").write_text(source)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    command = [sys.executable, "-m", "satpose_ros", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_doctor_outlives_and_names_each_broken_library(tmp_path):
    done = satpose(
        tmp_path,
        "doctor",
        numpy="raise ImportError('built for another processor')",
        onnxruntime="import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()",
        pydantic="raise SystemError('pydantic-core differs')",
        typer="not Python at all",
        torch="import os; os._exit(3)",
    )
    missing = dict(line[8:].split(":", 1) for line in done.stdout.splitlines() if line.startswith("missing"))
    assert (done.returncode, done.stderr) == (1, "")
    assert {"numpy", "onnxruntime", "pydantic", "typer", "torch, for training"} <= missing.keys()
    assert not {"numba", "pyyaml"} & missing.keys()
    assert "Aborted" in missing["onnxruntime"]
    assert "another processor" in missing["numpy"]


def test_a_library_that_hangs_is_given_up_on():
    assert doctor._probe("import time; time.sleep(60)", limit_s=0.1) == (False, "no answer in 0.1 s")


def test_other_commands_point_to_the_doctor_in_one_line(tmp_path):
    done = satpose(tmp_path, "networks", typer="raise ImportError('libGL.so.1:\\nno such file')")
    assert done.stderr == "satpose: a library does not load (libGL.so.1: no such file). Run: satpose doctor\n"

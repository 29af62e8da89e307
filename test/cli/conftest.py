import subprocess
import sys

import pytest

from satpose_ros.cli.main import main


@pytest.fixture
def run(monkeypatch, capsys, caplog):
    """The `satpose` command in this process, which spares each test the start-up."""

    def satpose(*arguments):
        monkeypatch.setattr(sys, "argv", ["satpose", *map(str, arguments)])
        caplog.clear()
        with pytest.raises(SystemExit) as stop:
            main()
        (stdout, stderr), code = capsys.readouterr(), stop.value.code or 0
        stderr += "".join(f"{line}\n" for line in caplog.messages)
        if isinstance(code, str):
            code, stderr = 1, f"{stderr}{code}\n"
        return subprocess.CompletedProcess(arguments, code, stdout, stderr)

    return satpose

import ctypes
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest

from tidegate.cli import terminal
from tidegate.cli.app import run
from tidegate.kernel.language.jit import Entry

TIDEGATE = [sys.executable, "-c", "from tidegate.cli.app import main; main()"]


def test_the_version(tidegate):
    assert tidegate("--version") == (0, f"tidegate {version('tidegate')}", "")


def test_help_waits_for_no_heavy_library():
    code = "import sys; from tidegate.cli.app import run; run(['backtest', '--help']); print(*sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "--against" in words
    assert not {"numba", "numpy", "polars", "sklearn"} & set(words)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Usage"),
        ("bactest", "Did you mean 'backtest'"),
        ("backtest policy.toml", "EVENTS"),
        ("backtest policy.toml events.csv --threads 0", "--threads"),
        ("backtest policy.toml events.csv --date-order soon", "--date-order"),
        ("backtest policy.toml absent.csv", "absent.csv"),
        ("backtest absent.toml events.csv", "absent.toml"),
        ("check absent.toml", "absent.toml"),
        ("train policy.toml events.csv", "--model"),
        ("keygen absent/master.key", "absent/master.key"),
        ("init events.csv", "events.csv"),
    ],
)
def test_bad_usage_is_status_2_and_a_message(tidegate, line, message):
    result = tidegate(line)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_a_bug_is_a_sentence_unless_debugging(folder, monkeypatch, capsys):
    monkeypatch.setattr("secrets.token_hex", lambda size: 1 / 0)
    assert run(["keygen", "key"]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err
    monkeypatch.setenv("TIDEGATE_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        run(["keygen", "key"])


def test_a_closed_pipe_is_a_sentence():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*TIDEGATE, "--version"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (2, "The output was closed before everything was written.\n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_disk_is_a_sentence():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*TIDEGATE, "--version"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "Reading or writing failed: No space left on device.\n")


def test_being_stopped_is_a_sentence(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*TIDEGATE, "demo"], text=True, env=environment, **pipes) as demo:
        demo.stdout.readline()
        demo.send_signal(signal.SIGTERM)
        assert demo.communicate()[1].endswith("Interrupted.\n")
    assert (demo.returncode, list(tmp_path.iterdir())) == (130, [])


@pytest.mark.parametrize("afterwards", [lambda: time.sleep(30), lambda: 1 / 0])
def test_an_interrupt_that_lands_in_a_callback_is_not_lost(tidegate, folder, monkeypatch, afterwards):
    def compile_something(size):
        ctypes.CFUNCTYPE(None)(lambda: signal.default_int_handler(signal.SIGINT, None))()
        afterwards()

    monkeypatch.setattr("secrets.token_hex", compile_something)
    assert tidegate("keygen key") == (130, "", "Interrupted.\n")


def test_text_is_never_markup_or_a_terminal_code(capsys):
    terminal.say("[bold]a[/] :smile: \x1b[2J")
    terminal.table([["[/red]\x1b[2J"]], "<")
    assert capsys.readouterr().out.split() == ["[bold]a[/]", ":smile:", r"\x1b[2J", r"[/red]\x1b[2J"]


@pytest.mark.parametrize("interactive", ["0", "1"])
def test_compiling_is_shown_on_standard_error(capsys, monkeypatch, interactive):
    monkeypatch.setenv("TTY_COMPATIBLE", interactive)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.progress_bars(), Entry.compiling("windows"):
        pass
    out, err = capsys.readouterr()
    assert (out, "Compiling windows" in err) == ("", True)

"""Several writers of one file, read-only files, and writers that are killed."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from evosub import MutualSubspaceClassifier, compare, load_model, save_model
from evosub.cli import main
from evosub.cli.updates import updating
from evosub.comparison.study import Study
from evosub.model.atomic import locked, replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and symbolic links")
PATIENCE = 60  # Seconds after which a test that would hang fails.
# This stops in the middle of a write. Without O_TMPFILE, it writes as on systems other than Linux.
WRITER = """
import os, sys
from evosub.model.atomic import replacing
if sys.argv[1] == "named":
    vars(os).pop("O_TMPFILE", None)
with replacing("file") as file:
    file.write(b"half")
    print("writing", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(data):
    model = MutualSubspaceClassifier(2).fit(data.X, data.y)
    save_model(model, "m")
    return model


@pytest.fixture
def waiting(monkeypatch):
    """An event that is set once a writer has found the lock taken."""
    from filelock import FileLock, Timeout

    event, acquire = threading.Event(), FileLock.acquire

    def watched(self, **options):
        try:
            return acquire(self, **options)
        except Timeout:
            event.set()
            raise

    monkeypatch.setattr(FileLock, "acquire", watched)
    return event


def files():
    return sorted(path.name for path in Path().iterdir())


def write(path, content):
    with replacing(path) as file:
        file.write(content)


@contextmanager
def started(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@posix
def test_an_update_waits_for_one_in_another_process(model, data):
    Path("links").mkdir()
    Path("links/latest").symlink_to("../m")
    update = updating("m")
    _, classifier, _ = update.__enter__()
    with started("-m", "evosub", "remove", "links/latest", "ant") as other:
        notice = other.stderr.readline()
        classifier.add(data.test[:1], ["dog"])
        update.__exit__(None, None, None)
        assert other.wait(PATIENCE) == 0
    assert load_model("m").classes_.tolist() == ["bee", "cat", "dog"]
    assert notice == "Waiting for another process to finish with links/latest\n"
    assert files() == ["links", "m"] and Path("links/latest").is_symlink()


def test_a_save_is_not_lost_under_an_update(model, data, waiting):
    other = MutualSubspaceClassifier(2).fit(data.X, np.arange(12) % 2)
    Path("sub").mkdir()
    with ThreadPoolExecutor(1) as pool, updating("m") as (_, classifier, _):
        saving = pool.submit(save_model, other, Path.cwd() / "sub/../m")
        saving.add_done_callback(lambda _: waiting.set())
        assert waiting.wait(PATIENCE)
        classifier.remove(["ant"])
    saving.result()
    assert load_model("m").classes_.tolist() == [0, 1]


def test_many_writers_take_turns_although_each_removes_the_locks_file():
    def count(_):
        with locked("file"):
            write("file", Path("file").read_bytes() + b".")

    Path("file").touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(60)))
    assert Path("file").read_bytes() == b"." * 60 and files() == ["file"]


def test_a_failed_update_frees_the_model(model):
    assert main(["remove", "m", "unicorn"]) == 1
    assert files() == ["m"]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(main, ["remove", "m", "ant"]).result(PATIENCE) == 0


@pytest.mark.parametrize(
    "command",
    [
        "add m missing --label new",
        "remove m ant",
        "fit missing --model m",
        "predict other missing --output m",
        "compare missing --csv m",
        "compare missing --checkpoint m",
    ],
)
def test_a_read_only_file_is_refused_before_the_work_starts(model, capsys, command):
    before = Path("m").read_bytes()
    Path("m").chmod(0o444)
    assert main(command.split()) == 1
    assert "cannot write m: it is read-only" in capsys.readouterr().err
    assert Path("m").read_bytes() == before and files() == ["m"]


def test_python_keeps_a_read_only_file_too(model):
    before = Path("m").read_bytes()
    with pytest.raises(PermissionError, match="read-only"), replacing("m"):
        Path("m").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        save_model(model, "m")
    assert Path("m").read_bytes() == before and files() == ["m"]


def test_a_read_only_study_can_be_read_but_not_extended(data, monkeypatch):
    study = {"msm": MutualSubspaceClassifier(2)}, data.X, data.y
    compare(*study, n_repeats=1, checkpoint="runs")
    Path("runs").chmod(0o444)
    monkeypatch.delattr(Study, "run")
    compare(*study, n_repeats=1, checkpoint="runs")
    with pytest.raises(PermissionError, match="read-only"):
        compare(*study, n_repeats=2, checkpoint="runs")


@posix
@pytest.mark.parametrize("draft", ["nameless", "named"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_killed_writer_leaves_the_old_file_and_nothing_in_the_way(name, draft):
    number = getattr(signal, name)
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the signal is ignored, as under nohup")
    write("file", b"old")
    with started("-c", WRITER, draft) as writer:
        assert writer.stdout.readline() == "writing\n"
        writer.send_signal(number)
        assert writer.wait(PATIENCE) == -number
    assert Path("file").read_bytes() == b"old"
    if name != "SIGKILL":
        assert files() == ["file"]
    elif draft == "nameless" and has_nameless_files():
        assert not [one for one in files() if one.endswith(".part")]
    write("file", b"new")
    assert Path("file").read_bytes() == b"new" and files() == ["file"]


def has_nameless_files():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        return False
    return True


@pytest.mark.parametrize("handler", [signal.SIG_DFL, lambda number, frame: None])
def test_a_programs_own_handling_of_signals_is_kept(handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with replacing("file"):
            assert handler == signal.SIG_DFL or signal.getsignal(signal.SIGTERM) == handler
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, before)


@posix
def test_a_file_gets_the_usual_mode_or_keeps_its_own():
    name = "n" * 255
    Path("usual").touch()
    write(name, b"new")
    assert Path(name).stat().st_mode == Path("usual").stat().st_mode
    Path(name).chmod(0o640)
    write(name, b"newer")
    assert Path(name).stat().st_mode & 0o777 == 0o640


def test_no_folder_is_made_for_the_lock():
    with pytest.raises(FileNotFoundError, match="cannot write nowhere/file"):
        write("nowhere/file", b"")
    assert files() == []


def test_predicting_does_not_import_the_lock(model, data):
    np.savetxt("set.csv", data.test[0], delimiter=",")
    code = "import sys; from evosub.cli import main; assert not main(['predict', 'm', 'set.csv'])"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'filelock' not in sys.modules"], check=True
    )

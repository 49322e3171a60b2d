"""A Java process that dies or stalls gives an error, and none is left behind."""

import gzip
import subprocess
import sys

import psutil
import pytest

from densecap_hf.errors import ScorerError
from densecap_hf.metrics import Meteor

QUESTION = ["a dog runs"], [["a dog runs"]]


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A paraphrase table of one entry, with which METEOR starts at once."""
    path = tmp_path / "with space" / "table.gz"
    path.parent.mkdir()
    path.write_bytes(gzip.compress(b"0.5\nsofa\ncouch\n"))
    monkeypatch.setattr("densecap_hf.metrics.meteor.full_table", lambda: path)
    return path


def java_of(table):
    return [child for child in psutil.Process().children() if str(table) in child.cmdline()]


@pytest.mark.parametrize(("fault", "message"), [("kill", "stopped with status"), ("suspend", "did nothing")])
def test_a_process_that_dies_or_stalls_is_an_error(table, monkeypatch, fault, message):
    with Meteor() as meteor:
        assert meteor.score(*QUESTION) == [1]
        (java,) = java_of(table)
        getattr(java, fault)()
        # More than a pipe holds, so that writing blocks too.
        many = ["word " * length for length in range(300)]
        with monkeypatch.context() as patch, pytest.raises(ScorerError, match=f"METEOR .*{message}"):
            patch.setattr("densecap_hf.metrics.java.IDLE_SECONDS", 0.5)
            meteor.score(many, [["word"]] * len(many))
        assert not java.is_running()
        assert meteor.score(*QUESTION) == [1]
    assert not java_of(table)


def test_a_process_that_computes_without_end_is_an_error(table, monkeypatch):
    with Meteor() as meteor:
        meteor.score(*QUESTION)
        monkeypatch.setattr("densecap_hf.metrics.java.BUSY_SECONDS", 0.3)
        with pytest.raises(ScorerError, match="of work gave no answer"):
            meteor.score(["a " * 1500], [["a " * 1400]])
        assert not java_of(table)


def test_a_damaged_table_is_an_error_and_not_a_lower_score(table):
    table.write_bytes(b"not gzip")
    with pytest.raises(ScorerError, match=r"METEOR failed to load: .*Exception"):
        Meteor().score(*QUESTION)


def test_java_ends_when_python_is_killed(table):
    script = (
        "import sys, _densecap_launcher; from densecap_hf.metrics import meteor\n"
        "meteor.full_table = lambda: sys.argv[1]\n"
        "kept = meteor.Meteor(); print(kept.score(['a'], [['a']]), flush=True); input()"
    )
    with psutil.Popen(
        [sys.executable, "-c", script, table], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as python:
        python.stdout.readline()
        (java,) = python.children()
        python.kill()
    _, alive = psutil.wait_procs([java], timeout=5)
    assert not alive or java.status() == psutil.STATUS_ZOMBIE

import json
import os
import re
from pathlib import Path

import pytest

from cudawhy.model.codec import encode
from cudawhy.model.errors import InputError
from cudawhy.model.installed import Installed
from cudawhy.sources.saved import load_snapshot, parse_snapshot, save_snapshot, snapshot_json
from tests.support.snapshots import codes, package, snapshot

SNAPSHOT = snapshot(package("torch", "2.5.1", "12.4", "sm_50 sm_90a compute_90"), saved=True)
TEXT = snapshot_json(SNAPSHOT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_snapshot_comes_back_however_a_shell_saved_it(tmp_path, encoding):
    (tmp_path / "s.json").write_text(TEXT.replace("\n", "\r\n"), encoding)
    assert load_snapshot(str(tmp_path / "s.json")) == SNAPSHOT
    assert parse_snapshot(TEXT.encode(encoding), "node") == SNAPSHOT


def test_a_snapshot_copied_from_a_forum(tmp_path):
    (tmp_path / "s.json").write_text(f"```json\n{TEXT}```\n")
    assert load_snapshot(str(tmp_path / "s.json")) == SNAPSHOT


def test_a_file_cannot_claim_to_be_live():
    assert "saved" not in json.loads(TEXT)
    assert parse_snapshot(json.dumps({**json.loads(TEXT), "saved": False}), "s").saved


def test_fields_of_a_later_release_are_ignored():
    assert (
        parse_snapshot(json.dumps({**json.loads(TEXT), "node": "n1", "later": 1}), "s") == SNAPSHOT
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "empty"),
        (TEXT[:200], "cut short"),
        ("Traceback (most recent call last):", "not a snapshot"),
        ("[" * 100_000, "not a snapshot"),
        (b"\xff\xfe\xfd", "not a snapshot"),
        ('{"schema": 1, "verdict": "ok"}', "a report, not a snapshot"),
        (TEXT.replace('"version":1,', '"version":2,'), "upgrade cudawhy"),
        (TEXT.replace('"version":1,', '"version":true,'), "no format version"),
        (TEXT.replace('"7.5"', '"fast"'), "damaged: machine: gpus: capability"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_bad_file_gets_one_clear_line(text, expected):
    with pytest.raises(InputError, match=rf"^s\.json: .*{expected}[^\n]*$"):
        parse_snapshot(text, "s.json")


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "s.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save_snapshot(SNAPSHOT, str(tmp_path / "s.json"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"s.json": "old"}


def test_a_link_and_a_private_mode_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    save_snapshot(SNAPSHOT, str(tmp_path / "link"))
    assert (tmp_path / "real").read_text() == TEXT
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_format_1_stays_readable():
    """The sample is permanent: never write it again.

    It is a real torch 2.5.1 with the torchvision of 2.4, on a stand-in T4, with its paths renamed.
    """
    path = Path(__file__).parent / "snapshot-1.json"
    sample = load_snapshot(str(path))
    assert sample.machine.gpus[0].label == "Tesla T4 (7.5)"
    assert sample.package("torch").label == "torch 2.5.1+cu124"
    assert codes(sample) == ["companion-version-differs"]
    kept = {"format": "cudawhy-snapshot", "version": 1, **encode(sample._replace(saved=False))}
    settled = re.sub(r'triton \(==3.1.0\) ;.*?3.13\\"', "triton==3.1.0", path.read_text())
    assert kept == json.loads(settled), "a field of format 1 is no longer read"


def saved_requirements(*lines, **fields):
    entry = Installed("painter", "1.0", requires=lines)._replace(**fields)
    return json.loads(snapshot_json(SNAPSHOT._replace(installed=(entry,))))["installed"][0]


@pytest.mark.parametrize(
    "address",
    [
        "git+https://bob:hunter2@git.acme.example/ml/shelf.git@main",
        "file:///home/bob/src/shelf",
        "https://acme.example/bob/shelf.whl;key=hunter2",
    ],
)
def test_no_requirement_s_address_is_saved(address):
    entry = saved_requirements(f"shelf[gpu] @ {address}", f'ink@{address} ; os_name == "nt"')
    assert entry["requires"] == ["shelf[gpu] @ REDACTED", 'ink@ REDACTED ; os_name == "nt"']


def test_packages_keep_their_names_whatever_the_user_is_called(monkeypatch):
    monkeypatch.setenv("USER", "ray")
    lines = ["ray>=2", "tiktoken==0.7.0", "keyring (==24.3.1)", "opencv-python>=4.10.0.84"]
    entry = saved_requirements(*lines, modules=("ray",), version="1.0+ray")
    assert (entry["requires"], entry["modules"], entry["version"]) == (lines, ["ray"], "1.0+user")


def test_format_1_with_every_distribution_stays_readable():
    """This sample is permanent too: a real diffusers 0.25.1 beside huggingface-hub 0.36.0."""
    path = Path(__file__).parent / "snapshot-1-installed.json"
    sample = load_snapshot(str(path))
    assert sample.distribution("huggingface-hub").version == "0.36.0"
    assert codes(sample) == ["package-versions-clash"]
    kept = {"format": "cudawhy-snapshot", "version": 1, **encode(sample._replace(saved=False))}
    assert kept == json.loads(path.read_text()), "a field of format 1 is no longer read"

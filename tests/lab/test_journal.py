import os
import stat

import pytest

from auditor.lab.cleanup import clean_up
from auditor.lab.entries import Claim, Folder, Opened
from auditor.lab.journal import Journal, JournalError, journal_path, journals_folder

CLAIM = Claim(0, "container", "naïve")


def dead_journal(tail=b""):
    journal = Journal.create(journal_path("dead"), None)
    journal.write(CLAIM)
    journal.close(discard=False)
    with journal.path.open("ab") as file:
        file.write(tail)
    return journal.path


def read(path, kind=Claim):
    journal = Journal.adopt(path)
    journal.close(discard=False)
    return journal.entries(kind)


def test_a_claim_and_the_journals_own_name_are_on_the_disk_before_anything_is_made(tmp_path, monkeypatch):
    path, synced = tmp_path / "run.jsonl", []

    def fsync(descriptor):
        synced.append("folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else path.read_text())

    monkeypatch.setattr(os, "fsync", fsync)
    journal = Journal.create(path, None)
    journal.write(CLAIM)
    journal.close(discard=True)

    assert synced[0] == "folder"
    assert CLAIM.name in synced[-1]


@pytest.mark.parametrize(
    ("name", "removed"), [("auditor-run", True), ("photos", False), ("auditor-2", False)]
)
def test_only_a_folder_with_the_runs_own_name_is_deleted(tmp_path, name, removed):
    (tmp_path / name).mkdir()
    (tmp_path / name / "file").touch()
    journal = Journal.create(tmp_path / "run.jsonl", None)
    journal.write(Folder(str(tmp_path / name)))

    (folder,) = clean_up(journal, None).objects
    journal.close(discard=True)

    assert (folder.absent, (tmp_path / name / "file").exists()) == (removed, not removed)


@pytest.mark.parametrize("padding", [b"", b"\0" * 9])
def test_a_crash_at_any_byte_loses_only_the_last_line_and_the_journal_goes_on(padding):
    path = dead_journal()
    whole = path.read_bytes()
    assert read(path, Opened)[0].format == 2
    for size in range(len(whole)):
        path.write_bytes(whole[:size] + padding)
        journal = Journal.adopt(path)
        assert journal.entries(Claim) == []
        journal.note(CLAIM)
        journal.close(discard=False)
        assert read(path) == [CLAIM]


def test_a_write_that_the_disk_cut_short_does_not_spoil_the_next(monkeypatch):
    journal, write = Journal.create(journal_path("full"), None), os.write
    with monkeypatch.context() as full:
        full.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:20]))
        with pytest.raises(JournalError):
            journal.write(Claim(0, "volume", "never made"))
    journal.write(CLAIM)
    journal.close(discard=False)

    assert read(journal.path) == [CLAIM]


@pytest.mark.parametrize(
    "tail",
    [
        b'\n{"entry":"Snapshot","id":"1"}',
        b'\n{"entry":"Claim","engine":0,"kind":"balloon","name":"*"}',
        b'\n{"entry":"Claim","engine":0,"kind":"volume","name":"*","only_if":"x"}',
        b'\n{"entry":"Claim","engi\n{"entry":"Folder","path":"/x"}',
        b"\nnot json",
        b"\n\xff\xfe",
    ],
)
def test_a_line_that_is_not_understood_is_status_3_and_the_journal_is_kept(auditor, tail):
    path = dead_journal(tail)
    before = path.read_bytes()

    result = auditor("cleanup", "--format=json")

    error = result.json["errors"][0]
    assert (result.status, error["category"], error["file"], error["line"]) == (3, "journal", str(path), 4)
    assert path.read_bytes() == before


@pytest.mark.parametrize("options", [(), ("--run=dead",), ("--dry-run",)])
def test_a_folder_of_journals_that_cannot_be_read_is_status_3(auditor, options):
    journals_folder().parent.mkdir(parents=True)
    journals_folder().touch()

    result = auditor("cleanup", "--format=json", *options)

    assert (result.status, [each["category"] for each in result.json["errors"]]) == (3, ["journal"])

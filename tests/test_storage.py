import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csa_dist.errors import InputError
from csa_dist.storage import Folder, refuse_secrets


@pytest.fixture(params=["disk", "memory"])
def folder(request, tmp_path):
    return Folder.at(tmp_path / "new" if request.param == "disk" else f"memory://{tmp_path.name}/new")


def test_files_are_written_listed_extended_and_removed(folder):
    assert folder.names() == [] and not folder.has("log")
    folder.write("log", "é\n")
    folder.extend("log", "é\nb\n".encode())
    (folder / "inner").write("file", b"\0")
    assert folder.read("log").decode() == "é\nb\n"
    assert Folder.at(str(folder)).names() == ["inner", "log"]
    folder.remove("inner")
    folder.remove("inner")
    assert folder.names() == ["log"]


def test_of_two_creators_the_first_wins(folder):
    assert folder.create("lease", b"first")
    assert not folder.create("lease", b"second")
    assert folder.read("lease") == b"first"


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    folder = Folder.at(tmp_path)
    folder.write("file", b"old")
    with pytest.raises(TypeError):
        folder.write("file", object())
    assert folder.names() == ["file"] and folder.read("file") == b"old"


WRITER = """
import sys
from csa_dist.storage import Folder
with Folder.at(sys.argv[1]).streaming():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("by", ["the folder", "the next writer"])
def test_a_draft_is_cleared_only_once_its_writer_is_dead(tmp_path, by):
    file, mine = tmp_path / "inner/table", tmp_path / ".mine.partial"
    clear = Folder.at(tmp_path).clear_drafts if by == "the folder" else Folder.at(file).check_writable
    mine.touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, file], **pipes) as writer:
        writer.stdout.readline()
        clear()
        assert len(list(file.parent.iterdir())) == 1
        writer.kill()
    clear()
    assert not list(file.parent.iterdir()) and mine.exists()


def test_an_unknown_scheme_is_bad_input():
    with pytest.raises(InputError, match="Cannot use s4://bucket"):
        Folder.at("s4://bucket")


@given(
    st.sampled_from(["s3://key:{}@bucket/run", "https://host/g?X-Amz-Signature={}", "az://c/g?se=1&sig={}"]),
    st.text("ABCXYZ+/", min_size=12, max_size=40),
)
def test_a_secret_in_a_url_is_refused_and_not_repeated(url, secret):
    with pytest.raises(InputError, match="environment") as refusal:
        Folder.at(url.format(secret))
    assert secret not in str(refusal.value)


@pytest.mark.parametrize("url", ["abfs://box@account/run", "http://host:8080/a@b", "/runs/a:b@c?key=1"])
def test_other_colons_and_at_signs_pass(url):
    assert refuse_secrets(url) is None

import gzip
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxnmt.errors import UserError
from jaxnmt.storage import files
from jaxnmt.storage.files import normalize, read_aligned, read_lines, write_lines


def lines_of(tmp_path, content, encoding="utf-8", name="text.ko"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_lines(tmp_path / name, encoding))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\n비가 와요\n  \n\r\n", ["", "비가 와요", "", ""]),
        ("Tea?\r\n\r\nPlease.\r\n", ["Tea?", "", "Please."]),
        ("up\rhill\r\r slowly\nno end", ["up hill slowly", "no end"]),
        ("a\u2028b\x85c\x0cd\u2029e\x0bf\n", ["a b c d e f"]),
        ("\ufeff눈이 와요\n눈이 와요\n", ["눈이 와요", "눈이 와요"]),
        (unicodedata.normalize("NFD", "한강 Brücke ёжик\n"), ["한강 Brücke ёжик"]),
        ("30㎡ 5℃ ② ¼ … ㈜ ㄴ\n", ["30㎡ 5℃ ② ¼ … ㈜ ㄴ"]),
        ("9\xa0kg\u202f!\u2009  ok\n\xa0\n", ["9 kg ! ok", ""]),
        ("a\0b\x07c\x1bd\x1ae\n", ["a\0b\x07c\x1bd\x1ae"]),
        ("{\\an8}<b>가자</b>\\N- 응\n", ["{\\an8}<b>가자</b>\\N- 응"]),
    ],
)
def test_only_lf_ends_a_line_and_text_is_nfc(tmp_path, content, expected):
    assert lines_of(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("ok\r\n똠얌꿍\r\n".encode("cp949"), 2),
        ("바다\r\n".encode("utf-16"), 1),
        ("산\n강\n".encode() + "들".encode()[:2] + b"\n", 3),
    ],
)
def test_other_encodings_are_refused_with_the_line_and_the_cure(tmp_path, content, line):
    with pytest.raises(UserError, match=rf"text\.ko, line {line}: .*--encoding"):
        lines_of(tmp_path, content)


@pytest.mark.parametrize("encoding", ["cp949", "utf-16"])
def test_a_named_encoding_is_read(tmp_path, encoding):
    assert lines_of(tmp_path, "ok\r\n똠얌꿍\r\n".encode(encoding), encoding) == ["ok", "똠얌꿍"]


@pytest.mark.parametrize("suffix", files.COMPRESSION_SUFFIXES)
def test_compressed_files_are_written_and_read(tmp_path, suffix):
    path = tmp_path / f"text.ko{suffix}"
    write_lines(path, ["별"] * 1000)
    assert path.stat().st_size < 200
    assert list(read_lines(path)) == ["별"] * 1000


def test_a_cut_archive_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cut\.gz cannot be read"):
        lines_of(tmp_path, gzip.compress(b"some text\n" * 100)[:-12], name="cut.gz")


@pytest.mark.parametrize("content", ["one\rtwo\rthree\r", "one\rtwo", "line\r" * 12 + "\n"])
def test_a_file_of_cr_lines_is_not_taken_for_one_sentence(tmp_path, content):
    with pytest.raises(UserError, match="CR alone"):
        lines_of(tmp_path, content)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_bom_is_named_and_can_be_read(tmp_path, encoding):
    content = "\nTea, please.\n".encode(encoding)
    with pytest.raises(UserError, match="UTF-16 with no BOM.*utf-16-le or utf-16-be"):
        lines_of(tmp_path, content)
    with pytest.raises(UserError, match="utf-16-le or utf-16-be"):
        lines_of(tmp_path, content, "utf-16")
    assert lines_of(tmp_path, content, encoding) == ["", "Tea, please."]


def test_a_line_past_the_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 2: over 10,000,000"):
        lines_of(tmp_path, "a\n" + "b" * (files.MAX_LINE_CHARACTERS + 1))


def test_unequal_files_are_both_named_with_their_counts(tmp_path):
    write_lines(tmp_path / "a.ko", "12345")
    write_lines(tmp_path / "a.en", "1234")
    with pytest.raises(UserError, match=r"a\.ko has 5 lines but .*a\.en has 4"):
        read_aligned([tmp_path / "a.ko", tmp_path / "a.en"])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_lines(tmp_path / "out", ["old"])
    with pytest.raises(ZeroDivisionError):
        write_lines(tmp_path / "out", (str(1 / n) for n in (1, 0)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n"]


@given(st.text())
@pytest.mark.slow
def test_normalising_twice_changes_nothing(text):
    assert normalize(normalize(text)) == normalize(text)


def test_the_log_behind_a_descriptor_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("old", file=log, flush=True)
        write_lines(Path(f"/dev/fd/{log.fileno()}"), ["new"])
    assert (tmp_path / "log").read_text() == "old\nnew\n"


def test_an_output_keeps_its_mode_and_only_a_killed_commands_partial_file_goes(tmp_path):
    (path := tmp_path / "out[1]").touch(0o600)
    (tmp_path / ".partial-0123abcd-out[1]").touch()
    with files.open_output(path) as stream:
        files.claim_outputs([path], [])
        (running,) = tmp_path.glob(".partial-*")
        assert (running.stat().st_mode & 0o777, "0123abcd" in running.name) == (0o600, False)
        stream.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)

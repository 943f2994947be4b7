import json
import re
import select
import signal
import subprocess
import sys

import pytest
from support import COMMAND, STORED_MODEL, needs_java, write_config

from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import ModelConfig
from jaxnmt.storage.files import write_lines

SENTENCE = b"The boy reads a book."


@pytest.mark.slow
def test_line_n_answers_line_n(jaxnmt):
    text = b"\xef\xbb\xbf" + SENTENCE + b"\r\n\r\n \nThe boy\rreads\xe2\x80\xa8a book.\n\n"
    answer = "소년은 책을 읽어요."
    assert jaxnmt("translate", STORED_MODEL, stdin=text).lines == [answer, "", "", answer, ""]
    assert jaxnmt("translate", STORED_MODEL).lines == []


@pytest.mark.slow
def test_a_pipe_that_waits_is_answered_line_by_line_and_ctrl_c_ends_it_cleanly(request):
    command = [*COMMAND, "translate", STORED_MODEL, "--nbest", "1"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell's background job ignores SIGINT, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        try:
            for number in (1, 2):
                process.stdin.write(SENTENCE + b"\n")
                assert select.select([process.stdout], [], [], 240)[0]
                row = process.stdout.readline().decode()
                assert re.fullmatch(f"{number}\t.*\t소년은 책을 읽어요.\n", row)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130, process.stderr.read()
        finally:
            process.kill()


@pytest.mark.slow
def test_nbest_rows_hold_the_line_number_and_what_score_gives(jaxnmt, tmp_path):
    rows = jaxnmt("translate", STORED_MODEL, "--nbest", 3, stdin=b"\n" + SENTENCE).lines
    numbers, scores, texts = zip(*(row.split("\t") for row in rows), strict=True)
    assert numbers == ("1", "2", "2", "2")
    write_lines(tmp_path / "a.en", [SENTENCE.decode()])
    write_lines(tmp_path / "a.ko", [texts[1]])
    (scored,) = jaxnmt("score", STORED_MODEL, "--source", "a.en", "--target", "a.ko").lines
    assert float(scored) == pytest.approx(float(scores[1]), abs=1e-3)


@pytest.mark.parametrize("language", ["en", pytest.param("ko", marks=needs_java)])
@pytest.mark.slow
def test_segment_and_undo(jaxnmt, language):
    command, text = (
        ["segment", STORED_MODEL, "--language", language],
        "똠얌꿍을 먹었어요@@ (Yum!)\n\n",
    )
    units = jaxnmt(*command, "--encoding", "cp949", stdin=text.encode("cp949")).out
    assert len(units.split()) > len(text.split())
    assert jaxnmt(*command, "--undo", stdin=units.encode()).out == text


def test_evaluate_scores_each_file_and_compares_it_with_the_first(jaxnmt, tmp_path):
    write_lines(tmp_path / "ref", ["The boy reads a book."])
    write_lines(tmp_path / "bom", ["\ufeffThe boy reads a book."])
    write_lines(tmp_path / "[b]off", ["The boy reads a poem."])
    command = ["evaluate", "bom", "[b]off", "--reference", "ref", "--language", "en"]
    same, worse = json.loads(jaxnmt(*command, "--json").out)
    assert same["bleu"] == pytest.approx(100)
    assert worse["difference"]["bleu"] == pytest.approx(worse["bleu"] - 100)
    assert [worse["difference"][key] for key in ("low", "high", "p")] == [None] * 3
    printed = jaxnmt(*command).out
    assert re.search(rf"\[b\]off +{worse['bleu']:.2f}", printed)
    assert "too few lines to test" in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run absent.yaml --out o", "absent.yaml does not exist"),
        ("run config.yaml --out o data.test=absent", "absent.ko does not exist"),
        ("run config.yaml --out o data.monolingual=cp949.ko", "cp949.ko, line 1.*data.encoding"),
        ("train config.yaml --out o data.dev=uneven", "uneven.ko has 2 lines but uneven.en has 1"),
        ("train config.yaml --out o trainig.steps=1", "Did you mean training"),
        ("prepare config.yaml --out o data.train=empty", "is empty"),
        ("prepare config.yaml --out o segmentation.tokenizers.ko=komoran", "needs Java.*apt-get"),
        ("prepare config.yaml --out .", "config.yaml is yours"),
        ("translate .", "not a model folder"),
        ("translate model -i cp949.ko -o result", "line 1.*--encoding"),
        ("translate model --beam 0", "beam_size is 0"),
        ("translate model --beam 2 --nbest 3", "--nbest"),
        ("backtranslate model --out o --shard 2/2", "from 0"),
        ("backtranslate model -i dev.en --out .", "files that jaxnmt did not write"),
        ("score model --source uneven.en --target uneven.ko", "1 lines but uneven.ko has 2"),
        ("segment model --language de", "knows en and ko"),
        ("evaluate uneven.en --reference uneven.ko --language en", "2 lines but uneven.en has 1"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(
    jaxnmt, model, tmp_path, monkeypatch, command, message
):
    write_config(tmp_path)
    for name, lines in {
        "uneven.ko": "가나",
        "uneven.en": "a",
        "empty.ko": "",
        "empty.en": "",
    }.items():
        write_lines(tmp_path / name, lines)
    (tmp_path / "cp949.ko").write_bytes("나무".encode("cp949"))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    outcome = jaxnmt(*command.split())
    assert re.fullmatch(f"Error: .*{message}.*", outcome.code, re.DOTALL)
    assert not outcome.out
    assert not [*tmp_path.glob("o/[!.]*"), *tmp_path.glob("result")]


@pytest.mark.parametrize(
    ("command", "unloaded"),
    [
        ("--help", {"jax", "tensorflow", "jpype"}),
        ("evaluate text --reference text --language en", {"jax", "tensorflow", "jpype"}),
        ("translate model -i text", {"tensorflow", "jpype", "orbax.checkpoint"}),
    ],
)
@pytest.mark.slow
def test_a_command_loads_only_what_it_needs(model, tmp_path, command, unloaded):
    (tmp_path / "text").write_bytes(SENTENCE)
    python = [sys.executable, "-X", "importtime", "-m", "jaxnmt", *command.split()]
    log = subprocess.run(python, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\S+)$", log, re.M))
    assert "typer" in loaded
    assert not loaded & unloaded


def test_the_doctor_names_the_devices_and_what_is_missing(jaxnmt, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    rows = dict(line.split(maxsplit=1) for line in jaxnmt("doctor").lines)
    assert rows["devices"].startswith("1 × cpu")
    assert rows["Java"].startswith("missing. Komoran needs Java")
    assert rows["jax"].startswith("0.")


@pytest.mark.slow
@pytest.mark.long
def test_the_doctors_benchmark_passes_a_right_step_and_fails_a_wrong_one(jaxnmt, monkeypatch):
    from jaxnmt import device_trial

    small = {"MODEL": resolve_model(ModelConfig(hidden_size=8)), "UNITS": 20, "LONGEST": 4}
    for name, value in (small | {"TRAINING_SECONDS": 0, "SEARCH_SECONDS": 0}).items():
        monkeypatch.setattr(device_trial, name, value)
    rows = dict(line.split(maxsplit=1) for line in jaxnmt("doctor", "--benchmark").lines)
    assert "tokens/s" in rows["training"] and rows["translations"].startswith("32 of 32")
    monkeypatch.setattr(device_trial, "_losses_on_cpu", lambda *_: 9.0)
    code, out, _ = jaxnmt("doctor", "--benchmark")
    assert "not the CPU's" in code and "WRONG" in out


@pytest.mark.parametrize(
    "command", ["doctor", "run", "train", "compare", "translate", "score", "backtranslate"]
)
def test_a_card_that_jax_does_not_see_is_named_before_any_work(
    jaxnmt, monkeypatch, tmp_path, command
):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAX_PLATFORMS")
    arguments = {
        "doctor": [],
        "translate": ["missing"],
        "score": ["missing", "--source", "a", "--target", "b"],
    }
    _, out, err = jaxnmt(command, *arguments.get(command, ["missing", "--out", "out"]))
    assert "NVIDIA driver, but JAX sees no GPU and uses the CPU. Install the `cuda`" in out + err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--process", "0/2"], "--coordinator HOST:PORT with --process"),
        (["--coordinator", "127.0.0.1", "--process", "0/2"], "write HOST:PORT"),
        (["--coordinator", "127.0.0.1:1", "--process", "2/2"], "--process is '2/2'"),
    ],
)
def test_half_an_address_is_refused_before_any_host_is_called(jaxnmt, flags, message):
    assert message in jaxnmt("run", "--out", "run", *flags).code

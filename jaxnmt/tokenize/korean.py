"""The Korean morphological analysers: Komoran, which konlpy ships and Java runs, and Kiwi."""

import functools
import importlib.util
import os
import re
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from jaxnmt.errors import UserError

# Komoran's time grows faster than its input, so longer text goes in pieces of whole words.
_PIECE = re.compile(r"\S.{0,1998}(?: |$)|\S{1,2000}")
_ASTRAL = re.compile("([\U00010000-\U0010ffff]+)")  # Komoran splits these in half, and fails.
_komoran_lock = threading.Lock()  # Java starts once, and Komoran analyses one text at a time.


def check_available(analyser: str) -> None:
    """Raises a UserError that says how to install the analyser, if it is missing."""
    if analyser == "komoran":
        find_java()
    elif importlib.util.find_spec("kiwipiepy") is None:
        raise UserError("The kiwi tokeniser is not installed. Run `pip install kiwipiepy`.")


def offsets(word: str, analyser: str) -> list[int]:
    """Returns the character offsets at which a word's morphemes begin."""
    if analyser == "kiwi":
        return [token.start for token in _kiwi().tokenize(word)]
    found, start = [], 0
    for part in _ASTRAL.split(word):
        found.append(start)
        if part and not _ASTRAL.match(part):
            found += [start + token.getBeginIndex() for token in _komoran_tokens(part)]
        start += len(part)
    return found


def morphemes(line: str, analyser: str) -> list[str]:
    """Returns a line's morphemes as the analyser spells them: Komoran's 했어요 is 하, 았, 어요."""
    if analyser == "kiwi":
        return " ".join(token.form for token in _kiwi().tokenize(line)).split()
    found: list[str] = []
    for part in _ASTRAL.split(line):
        for piece in map(str.strip, _PIECE.findall(part)):
            tokens = [] if _ASTRAL.match(piece) else _komoran_tokens(piece)
            found += (" ".join(token.getMorph() for token in tokens) or piece).split()
    return found


def find_java() -> Path:
    """Returns the JVM library of `JAVA_HOME`, else of the `java` on `PATH` or beside Python.

    Raises a UserError that says how to install Java, if there is none.
    """
    folders = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    home, program = os.environ.get("JAVA_HOME"), shutil.which("java", path=folders)
    root = Path(home) if home else Path(program).resolve().parents[1] if program else None
    if root:
        for folder in ("lib", "lib/*", "jre/lib/*"):
            for library in root.glob(f"{folder}/server/libjvm.*"):
                return library
    cause = f"JAVA_HOME ({home}) holds none" if home else "there is none on PATH"
    raise UserError(
        f"Komoran needs Java to analyse Korean, and {cause}. Install it with "
        "`sudo apt-get install default-jre-headless` or `conda install -c conda-forge openjdk`. "
        "To do without Java, install jaxnmt's `kiwi` extra, and train with "
        "segmentation.tokenizers.ko=kiwi or evaluate with --tokenize kiwi."
    )


@functools.cache
def _komoran() -> Any:
    """Returns this process's Komoran, starting Java on first use. Call it under its lock."""
    import jpype

    # Importing konlpy would load a web crawler and four other analysers for nothing.
    spec = importlib.util.find_spec("konlpy")
    assert spec and spec.origin
    java = Path(spec.origin).with_name("java")
    if not jpype.isJVMStarted():
        jpype.startJVM(
            "-Xrs",  # With `interrupt`, this leaves SIGTERM and Ctrl-C to Python.
            "-Xms400m",  # The dictionary then loads without the heap having to grow.
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            # Komoran breaks ties by objects' hashes, which are random unless all are the same.
            "-XX:+UnlockExperimentalVMOptions",
            "-XX:hashCode=2",
            "-Dfile.encoding=UTF8",
            jvmpath=str(find_java()),
            classpath=[str(jar) for jar in java.glob("*.jar")],
            interrupt=False,
            convertStrings=True,
        )
    # Else a Python thread that has ended would keep the JVM, and so the process, from exiting.
    jpype.JClass("java.lang.Thread").attachAsDaemon()
    return jpype.JClass("kr.co.shineware.nlp.komoran.core.Komoran")(str(java / "data" / "models"))


def _komoran_tokens(text: str) -> list[Any]:
    import jpype

    try:
        with _komoran_lock:
            return list(_komoran().analyze(text).getTokenList())
    except jpype.JException:  # Komoran fails on a few odd strings, which then stay whole.
        return []


@functools.cache
def _kiwi() -> Any:
    """Returns this process's Kiwi, which is loaded on first use."""
    check_available("kiwi")
    from kiwipiepy import Kiwi

    return Kiwi(num_workers=1, load_multi_dict=False)

"""Komoran, the Korean morphological analyser that konlpy ships, and the Java that it needs."""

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
_starting = threading.Lock()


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


def analyser() -> Any:
    """Returns this process's Komoran, starting Java on first use."""
    with _starting:
        return _start()


@functools.cache
def _start() -> Any:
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


def _analyse(text: str) -> list[Any]:
    import jpype

    try:
        return list(analyser().analyze(text).getTokenList())
    except jpype.JException:  # Komoran fails on a few odd strings, which then stay whole.
        return []


def offsets(word: str) -> list[int]:
    """Returns the character offsets at which a word's morphemes begin."""
    found, start = [], 0
    for part in _ASTRAL.split(word):
        found.append(start)
        if part and not _ASTRAL.match(part):
            found += [start + token.getBeginIndex() for token in _analyse(part)]
        start += len(part)
    return found


def morphemes(line: str) -> list[str]:
    """Returns a line's morphemes as konlpy spells them: 했어요 gives 하, 았, 어요."""
    found: list[str] = []
    for part in _ASTRAL.split(line):
        for piece in map(str.strip, _PIECE.findall(part)):
            tokens = [] if _ASTRAL.match(piece) else _analyse(piece)
            found += (" ".join(token.getMorph() for token in tokens) or piece).split()
    return found

"""The tiny published models of tests/convert/make_published_models.py, and their imports."""

import json
import shutil

from support import ROOT

from jaxnmt import import_model
from jaxnmt.model_store import ModelFolder

PUBLISHED = ROOT / "tests" / "stored" / "published"
NAMES = ("marian", "marian-separate", "m2m100", "nllb", "t5", "mt5", "madlad")


def imported(place, out, source="en", target="de", **options):
    """`place` is a stored model's name, or a path."""
    import_model(PUBLISHED / place, source, target, out, **options)
    return ModelFolder.open(out)


def copy_of(name, folder):
    return shutil.copytree(PUBLISHED / name, folder / name)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def expected(name):
    return json.loads((PUBLISHED / name / "expected.json").read_bytes())

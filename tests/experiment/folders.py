"""What a run folder holds, and what a command changed in it."""

from pathlib import Path

from support import pairs

ROWS = pairs(400)
CONVERGED = "training.patience=1", "training.steps=99", "directions=ko-en"


def stamps(folder="out", pattern="**/[!.]*"):
    files = filter(Path.is_file, Path(folder).glob(pattern))
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def trained(before):
    """The systems whose weights were written since these stamps were taken."""
    found = stamps(pattern="models/*/weights.*")
    names = (path.parent.name for path in found if found[path] != before.get(path))
    return sorted(name for name in names if not name.startswith("best."))


def content(folder):
    """All but what shows the way there: checkpoints, paths, and which keys were spelled out."""
    skipped = {"recipe.json", "settings.json", "dropped.tsv", "config.yaml", "report.html"}
    found = {str(path.relative_to(folder)): text for path, (_, text) in stamps(folder).items()}
    return {
        name: text if Path(name).name not in skipped else None
        for name, text in found.items()
        if not (name.startswith("training/") and "/checkpoints/" in name)
    }

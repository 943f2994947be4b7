"""Training and search on this machine's CPU, beside OpenNMT-py and Marian.

    python -m benchmarks.cpu corpus/koen --work runs/benchmark-koen
    python -m benchmarks.cpu corpus/multi30k source=de segmentation.merges=8000 --work ...
    python -m benchmarks.cpu corpus/koen model.architecture=bahdanau_gru --work ...

The corpus folder holds train, dev and test in both languages. The first use installs the peers
and trains a model with each toolkit; later uses find them in the work folder and only time them.
"""

import dataclasses
import re
import statistics
from collections import defaultdict
from pathlib import Path

from benchmarks import harness
from benchmarks.toolkits.marian import Marian
from benchmarks.toolkits.opennmt import OpenNMT
from benchmarks.toolkits.ours import Ours
from benchmarks.toolkits.task import Mode, Task, Toolkit, install_peers, prepare
from jaxnmt.config.resolve import resolve_model
from jaxnmt.config.sections import load_config
from jaxnmt.data.prepare import Prepared
from jaxnmt.metrics.evaluation import Scoring, evaluate
from jaxnmt.runtime.devices import local_device
from jaxnmt.storage.files import read_stored_lines, write_lines

REFERENCE = harness.ROOT / "configs" / "koen-reference.yaml"
PAPER_VOCABULARY = 20_000
SEARCHES: dict[Mode, str] = {
    "beam": "beam 5, float32",
    "fast": "beam 5, fast",
    "greedy": "greedy",
    "sampling": "sampling",
}
HEADINGS = ("work", "toolkit", "speed", "ratio", "BLEU", "process, s", "peak MB", "share of peak")


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """Our toolkit comes first."""

    work: Path
    prepared: Prepared
    toolkits: list[Toolkit]
    rounds: int

    def training(self, task: Task, steps: int, title: str) -> list[list[str]]:
        runs = defaultdict(list)
        for _ in range(self.rounds):
            for toolkit in self.toolkits:
                run = harness.run(toolkit.time_training(task, self.work / toolkit.name, steps))
                runs[toolkit].append((toolkit.training_speed(run.log), run))
        sources, targets = (_positions(task.folder / f"train.{side}") for side in ("src", "tgt"))
        # Backward costs twice forward.
        operations = 3 * _operations(task, (sources - task.pairs) / targets, 1)
        peak = _matrix_peak(local_device().training_precision)
        return _rows(title, runs, {}, operations / peak)

    def search(self, task: Task, mode: Mode) -> list[list[str]]:
        sources = task.folder / "test.src"
        lines = len(read_stored_lines(sources))

        def timed(toolkit: Toolkit, batch_size: int) -> tuple[float, harness.Run]:
            run = harness.run(toolkit.time_search(task, self.work / toolkit.name, mode, batch_size))
            return lines / float(re.findall(r"seconds: (\S+)", run.log)[-1]), run

        able = [toolkit for toolkit in self.toolkits if mode in toolkit.modes]
        best = {x: x.batch_sizes[0] for x in able}
        for x in (each for each in able if each.batch_sizes[1:]):
            best[x] = max(x.batch_sizes, key=lambda size, x=x: timed(x, size)[0])
        runs = defaultdict(list)
        for _ in range(self.rounds):
            for toolkit in able:
                runs[toolkit].append(timed(toolkit, best[toolkit]))
        outputs = {toolkit: self.work / toolkit.name / f"{mode}.txt" for toolkit in able}
        width = 5 if mode in ("beam", "fast") else 1
        operations = _operations(
            task, _positions(sources) - lines, width * _positions(outputs[able[0]])
        )
        share = operations / lines / _matrix_peak("int8" if mode == "fast" else "float32")
        bleu = {toolkit: self._bleu(task, path) for toolkit, path in outputs.items()}
        return _rows(f"{SEARCHES[mode]}, sentences/s", runs, bleu, share)

    def ten_lines(self, task: Task) -> list[list[str]]:
        """We are given raw text, and OpenNMT-py our units."""
        raw, units = task.folder / "few.raw", task.folder / "few.src"
        write_lines(raw, self.prepared.held_out("test", task.config.source)[:10])
        write_lines(units, read_stored_lines(task.folder / "test.src")[:10])
        runs = defaultdict(list)
        for _ in range(1 + self.rounds):
            for toolkit, source in zip(self.toolkits, (raw, units), strict=False):
                assert isinstance(toolkit, Ours | OpenNMT)
                run = harness.run(toolkit.translate(task, self.work / toolkit.name, source))
                runs[toolkit].append((60 / run.seconds, run))
        later = {toolkit: timings[1:] for toolkit, timings in runs.items()}
        return _rows("the command on 10 lines, uses a minute", later, {}, None)

    def _bleu(self, task: Task, path: Path) -> float:
        target = self.prepared.segmenters[task.config.target].load()
        references = self.prepared.held_out("test", task.config.target)
        rows = zip(map(target.undo, read_stored_lines(path)), references, strict=True)
        return evaluate(rows, 1, Scoring.for_model(target.tokenizer))[0].scores.bleu


def _positions(path: Path) -> int:
    return sum(len(line.split()) + 1 for line in read_stored_lines(path))


def _matrix_peak(precision: str) -> float:
    """Returns the best rate of a few large products, in operations a second."""
    import jax
    import jax.numpy as jnp

    def rate(size: int) -> float:
        a = jnp.ones((size, size), precision)
        summed = "int32" if precision == "int8" else "float32"
        product = jax.jit(lambda a, b: jnp.dot(a, b, preferred_element_type=summed))
        return 2 * size**3 / harness.median_seconds(lambda: product(a, a).block_until_ready(), 9)

    return max(map(rate, (512, 1024, 2048)))


def _operations(task: Task, sources: float, targets: float) -> float:
    """Counts the operations of the plain model's matrix products, for so many positions."""
    model, vocabulary = resolve_model(task.config.model), task.vocabulary_sizes[1]
    size, layers = model.hidden_size, model.layers
    if model.architecture == "transformer":
        layer = 8 * size**2 + 4 * size * model.feed_forward_size
        encoder = model.encoder_layers * layer + layers * 4 * size**2
        return sources * encoder + targets * (
            layers * (layer + 4 * size**2) + 2 * size * vocabulary
        )
    gates, others = (3, (2, 20)) if model.architecture == "bahdanau_gru" else (4, (4, 10))
    encoder = (3 * gates * model.encoder_layers + others[0]) * size**2
    decoder = (4 * gates * layers + others[1]) * size**2 + 2 * size * vocabulary
    return sources * encoder + targets * decoder


def _rows(title: str, runs: dict, bleu: dict, share: float | None) -> list[list[str]]:
    """The ratio is ours to the fastest peer. `share` is that of the peak at a speed of 1."""
    speeds = [statistics.median(speed for speed, _ in timings) for timings in runs.values()]
    rows = [
        [
            "",
            toolkit.name,
            f"{speed:,.0f}" if speed > 100 else f"{speed:.1f}",
            "",
            f"{bleu[toolkit]:.1f}" if toolkit in bleu else "",
            f"{statistics.median(run.seconds for _, run in timings):.1f}",
            f"{statistics.median(run.megabytes for _, run in timings):,.0f}",
            "",
        ]
        for (toolkit, timings), speed in zip(runs.items(), speeds, strict=True)
    ]
    rows[0][0], rows[0][3] = title, f"**{speeds[0] / max(speeds[1:]):.2f}×**"
    rows[0][-1] = f"{speeds[0] * share:.0%}" if share else ""
    return rows


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="their environment")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--timed-steps", type=int, default=40)
    parser.add_argument("--marian-steps", type=int, help="of its model; 0 leaves Marian out")
    parts = ["training", "vocabulary", *SEARCHES, "command"]
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    options = parser.parse_args()

    overrides = [f"data.{x}={options.corpus / x}" for x in ("train", "dev", "test")]
    arguments = [str(REFERENCE), *overrides, *options.overrides]
    config, work = load_config(REFERENCE, arguments[1:]), options.work.resolve()
    prepared = prepare(config, work / Ours.name)
    task = Task.export(work / "text", config, arguments, prepared)
    python = install_peers(options.peers.resolve())
    steps: dict[Toolkit, int] = dict.fromkeys([Ours(), OpenNMT(python)], config.training.steps)
    if options.marian_steps != 0:
        steps[Marian(python)] = options.marian_steps or config.training.steps
    if set(options.only) - {"training", "vocabulary"}:
        for toolkit, count in steps.items():
            if not toolkit.model(task, work / toolkit.name).exists():
                print(f"Training {toolkit.name} for {count:,} steps.", flush=True)
                harness.run(toolkit.train(task, work / toolkit.name, count))

    benchmark = Benchmark(work, prepared, list(steps), options.rounds)

    def rows(part: str) -> list[list[str]]:
        if part == "training":
            return benchmark.training(task, options.timed_steps, "training, target tokens/s")
        if part == "vocabulary":
            large = Task.export(work / "large", config, arguments, prepared, PAPER_VOCABULARY)
            return benchmark.training(large, options.timed_steps, "training with 20,000 units")
        return benchmark.ten_lines(task) if part == "command" else benchmark.search(task, part)

    harness.print_table(HEADINGS, (row for part in options.only for row in rows(part)))


if __name__ == "__main__":
    main()

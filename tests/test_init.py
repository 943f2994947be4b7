import re
from pathlib import Path

import pytest
from published import write_pairs
from support import STORED_MODEL, english, pairs, shifted, write_corpus

from jaxnmt.config.sections import load_config
from jaxnmt.data.inputs import open_inputs
from jaxnmt.storage.files import write_lines


def written(jaxnmt, tmp_path, *arguments):
    assert jaxnmt("init", *arguments, "-o", "my.yaml").lines == []
    return load_config(tmp_path / "my.yaml")


def test_a_folders_files_get_their_roles_from_their_names(jaxnmt, tmp_path):
    folder = '내 글: #1 "a"'
    for name, size in {"contest": 100, "valid": 9, "mono": 7}.items():
        write_corpus(tmp_path / folder / name, pairs(size))
    for name in ("news.en.gz", "README.md", "valid.domain"):
        write_lines(tmp_path / folder / name, english(3))
    config = written(jaxnmt, tmp_path, folder)
    assert config.languages == ("ko", "en")
    assert (config.data.train, config.data.dev) == ((f"{folder}/contest",), (f"{folder}/valid",))
    assert config.data.test == ("5",)
    assert config.data.monolingual == tuple(
        f"{folder}/{name}" for name in ("mono.en", "mono.ko", "news.en.gz")
    )
    assert "17 lines" in (tmp_path / "my.yaml").read_text()
    assert "my.yaml exists" in jaxnmt("init", folder, "-o", "my.yaml").code


def test_few_pairs_are_advised_a_starting_model_which_then_gives_the_direction(jaxnmt, tmp_path):
    write_pairs(tmp_path / "memory.tmx", pairs(100))
    assert "init --from" in jaxnmt("init", "memory.tmx", *KOEN).err
    config = written(jaxnmt, tmp_path, "memory.tmx", "--from", STORED_MODEL)
    assert (config.languages, config.directions) == (("en", "ko"), ("en-ko",))
    assert (config.training.init_from, config.training.lora_rank) == (str(STORED_MODEL), 0)
    assert "translates en to ko" in jaxnmt("init", "memory.tmx", *KOEN, "--from", STORED_MODEL).code
    assert "jaxnmt import" in jaxnmt("init", "memory.tmx", "--from", "someone/model").code


def test_held_out_sets_stay_out_of_training_and_stray_files_are_named(jaxnmt, tmp_path):
    for stem in ("c/train", "c/tst2013", "dev/data"):
        write_corpus(tmp_path / stem, pairs(30))
    for name in ("clean.py", "mono.en.txt"):
        write_lines(tmp_path / "c" / name, english(3))
    told = jaxnmt("init", "c", "dev", "dev/../dev/data.en", "dev/data.en", "-o", "my.yaml").err
    data = load_config(tmp_path / "my.yaml").data
    assert (data.train, data.dev, data.test) == (("c/train",), ("dev/data",), ("c/tst2013",))
    assert "clean.py" in told and "mono.en.txt" in told


KOEN = "--source", "ko", "--target", "en"
GERMAN = [
    ("Der Zug kommt heute später an.", "The train arrives later today."),
    (
        "Meine Schwester wohnt seit einem Jahr am Meer.",
        "My sister has lived by the sea for a year.",
    ),
    ("Wir brauchen noch Brot.", "We still need bread."),
]


def read(config, name="train"):
    with open_inputs(config, tokenizes=False) as inputs:
        return [record.sides for record in {"train": inputs.train, **inputs.held_out}[name]]


@pytest.mark.parametrize(
    ("name", "top", "row"),
    [
        ("a.tsv", [], "{en}\t{ko}"),
        ("a.txt", [], "{en}\t{ko}\tShared under a free licence by the writer number {n}"),
        ("a.txt", [], "eng\tkor\t{n}\t{en}\t{ko}"),
        ("a.en-ko", [], "{en} ||| {ko}"),
        ("a.tsv", ["id\tSource\tTarget"], "{n}\t{en}\t{ko}"),
        ("a.jsonl", [], '{{"id": "x{n}", "input": "{en}", "output": "{ko}"}}'),
        ("a.jsonl", [], '{{"translation": {{"en": "{en}", "ko": "{ko}"}}}}'),
        ("a.po", [], 'msgid "{en}"\nmsgstr "{ko}"\n'),
    ],
)
def test_columns_are_found_from_the_text(jaxnmt, tmp_path, name, top, row):
    rows = [row.format(n=n, ko=ko, en=en) for n, (ko, en) in enumerate(pairs(12))]
    write_lines(tmp_path / name, top + rows)
    assert read(written(jaxnmt, tmp_path, name, *KOEN)) == pairs(12)


@pytest.mark.parametrize("suffix", ["tmx", "xlsx", "parquet"])
def test_a_folder_of_published_files_gives_a_config_for_their_pairs(jaxnmt, tmp_path, suffix):
    (tmp_path / "c").mkdir()
    write_pairs(tmp_path / f"c/train-00000-of-00001.{suffix}", pairs(12))
    write_pairs(tmp_path / f"c/validation-00000-of-00001.{suffix}", pairs(3, seed=1))
    (tmp_path / "c/dataset_info.json").write_text('{"licence": "free"}')
    config = written(jaxnmt, tmp_path, "c", *KOEN)
    assert (read(config), read(config, "dev")) == (pairs(12), pairs(3, seed=1))


def test_languages_of_one_script_are_told_apart_or_named(jaxnmt, tmp_path):
    write_lines(tmp_path / "a.tsv", (f"{en}\t{de}" for de, en in GERMAN))
    assert read(written(jaxnmt, tmp_path, "a.tsv", "--source", "de", "--target", "en")) == GERMAN
    unknown = "init", "a.tsv", "--source", "aaa", "--target", "bbb"
    assert "does not show which column" in jaxnmt(*unknown).err
    assert '"aaa": "2", "bbb": "1"' in jaxnmt(*unknown, "--columns", "2,1").out
    assert "as in 2,1" in jaxnmt(*unknown, "--columns", "2").code


def test_columns_that_are_named_the_wrong_way_round_are_refused(jaxnmt, tmp_path):
    write_lines(tmp_path / "a.tsv", (f"{en}\t{ko}" for ko, en in pairs(60)))
    assert "right way round" in jaxnmt("init", "a.tsv", *KOEN, "--columns", "1,2").code


def write_sides(stem, extensions, rows):
    for extension, lines in zip(extensions, zip(*rows, strict=True), strict=True):
        write_lines(Path(f"{stem}.{extension}"), lines)


@pytest.mark.parametrize("is_merged", [False, True])
def test_mtdatas_folder(jaxnmt, tmp_path, is_merged):
    rows = [(f"第{n}班车来了。", f"Bus {n} is here.") for n in range(16)]
    codes, folder = ("zho_CN.gz", "eng.gz"), tmp_path / "m"
    write_sides(folder / "train-parts/Lab-test_talks-1.2-eng-zho_CN", codes, rows[:12])
    write_sides(folder / "tests/Lab-news-1-eng-zho_CN", ("zho_CN", "eng"), rows[12:])
    for code in ("zho_CN", "eng"):
        (folder / f"dev.{code[:3]}").symlink_to(f"tests/Lab-news-1-eng-zho_CN.{code}")
    if is_merged:
        write_sides(folder / "train", codes, rows[:12])
    for name in ("train.meta.jsonl.gz", "train.stats.json", "mtdata.signature.txt"):
        write_lines(folder / name, ["{}"])
    assert "Warning" not in jaxnmt("init", "m", "-o", "my.yaml").err
    config = load_config(tmp_path / "my.yaml")
    assert (read(config), read(config, "dev")) == (rows[:12], rows[12:])


def test_the_tatoeba_challenges_folder(jaxnmt, tmp_path):
    rows = [(en, ko, "Lab\teng\tkor_Hang") for ko, en in pairs(12)]
    write_sides(tmp_path / "t/train", ("src.gz", "trg.gz", "id.gz"), rows[:8])
    write_sides(tmp_path / "t/dev", ("src", "trg", "id"), rows[8:10])
    write_sides(tmp_path / "t/test", ("src", "trg", "id"), rows[10:])
    config = written(jaxnmt, tmp_path, "t")
    assert config.languages == ("en", "ko")
    assert [x for name in ("train", "dev", "test") for x in read(config, name)] == [
        row[:2] for row in rows
    ]
    assert '"ko": "t/train.trg.gz"' in jaxnmt("init", "t", *KOEN).out


def test_opus_folder_beside_wmts_test_set(jaxnmt, tmp_path):
    write_sides(tmp_path / "o/Talks.en-ko", ("ko", "en", "ids"), [(*x, "1\t1") for x in pairs(12)])
    (tmp_path / "o/Talks.en-ko.xml").write_text("<cesAlign/>")
    tagged = [[f"<seg>{side}</seg>" for side in pair] for pair in pairs(3, seed=1)]
    for side, name in enumerate(("src.ko", "ref.en")):
        write_lines(tmp_path / f"o/newstest-koen-{name}.sgm", (x[side] for x in tagged))
    config = written(jaxnmt, tmp_path, "o")
    assert (config.languages, config.data.train) == (("ko", "en"), ("o/Talks.en-ko",))
    assert read(config, "test") == pairs(3, seed=1)


def test_a_countrys_code_is_told_from_its_languages(jaxnmt, tmp_path):
    write_sides(tmp_path / "c/train", ("kr", "en"), pairs(12))
    assert "is Korean, whose code is ko" in jaxnmt("init", "c", "-o", "my.yaml").err
    config = load_config(tmp_path / "my.yaml")
    assert (config.languages, read(config)) == (("ko", "en"), pairs(12))
    insisted = jaxnmt("init", "c", "--source", "kr")
    assert "source: kr" in insisted.lines and "whose code is ko" in insisted.err


def test_a_misaligned_corpus_is_refused_unless_the_config_is_to_go_on(jaxnmt, tmp_path):
    write_corpus(tmp_path / "a", shifted(pairs(1200), 600))
    assert "near line" in jaxnmt("init", "a.ko", "a.en").code
    config = written(jaxnmt, tmp_path, "a.ko", "a.en", "--misaligned", "drop")
    assert config.cleaning.misaligned == "drop"


@pytest.mark.slow
def test_a_table_in_another_encoding_gives_a_config_that_prepares(jaxnmt, tmp_path):
    rows = "".join(f"{ko},{en}\r\n" for ko, en in pairs(60))
    (tmp_path / "a.csv").write_bytes(rows.encode("cp949"))
    options = ["--source", "KO", "--target", "en", "--encoding", "cp949"]
    config = written(jaxnmt, tmp_path, "a.csv", *options, "--architecture", "transformer")
    assert config.model.architecture == "transformer"
    prepared = jaxnmt("prepare", "my.yaml", "--out", "run", "segmentation.tokenizers.ko=none")
    assert re.search(r"dev +3 ", prepared.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.ko a.en", "a.ko has 2 lines but a.en has 1"),
        ("a.ko b.en", "No file holds pairs"),
        ("a.ko", "--source and --target"),
        ("a.ko a.en c.txt", "c.txt is in neither ko nor en"),
        ("missing.ko", "does not exist"),
    ],
)
@pytest.mark.slow
def test_files_that_make_no_corpus_get_a_message(jaxnmt, tmp_path, arguments, message):
    for name, lines in {"a.ko": "가나", "a.en": "a", "b.en": "b", "c.txt": "c"}.items():
        write_lines(tmp_path / name, lines)
    assert message in jaxnmt("init", *arguments.split(), "-o", "my.yaml").code
    assert not (tmp_path / "my.yaml").exists()

"""Korean-English pairs, written as each format's own tools write them."""

import io
import json
import re
import zipfile
from xml.sax.saxutils import escape


def _tmx(rows):
    units = (
        f'<tu>\n<tuv xml:lang="EN-US"><seg>{escape(en)}</seg></tuv>\n'
        f'<tuv xml:lang="ko-KR"><prop type="x">no</prop><seg>{escape(ko)}</seg></tuv>\n</tu>\n'
        for ko, en in rows
    )
    return (
        f'<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx><header/><body>\n{"".join(units)}</body></tmx>\n'
    )


def _xliff_1(rows):
    units = (
        f"<trans-unit><source>{escape(en)}</source><target>{escape(ko)}</target></trans-unit>\n"
        for ko, en in rows
    )
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
        f'<file source-language="en" target-language="ko"><body>\n{"".join(units)}</body></file>'
        "</xliff>\n"
    )


def _xliff_2(rows):
    units = (
        f'<unit><segment state="final"><source>{escape(ko)}</source>'
        f"<target>{escape(en)}</target></segment></unit>\n"
        for ko, en in rows
    )
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="ko" trgLang="en">\n'
        f"<file>\n{''.join(units)}</file></xliff>\n"
    )


def _wmt(rows):
    korean, english = (
        "".join(f'<seg id="{n}">{escape(x[side])}</seg>\n' for n, x in enumerate(rows, 1))
        for side in (0, 1)
    )
    return (
        f'<dataset><collection><doc id="a">\n<src lang="ko"><p>{korean}</p></src>\n'
        f'<ref lang="en" translator="A"><p>{english}</p></ref>\n</doc></collection></dataset>\n'
    )


def _po(rows):
    quoted = ([json.dumps(side, ensure_ascii=False) for side in row] for row in rows)
    entries = "".join(f"\nmsgid {en}\nmsgstr {ko}\n" for ko, en in quoted)
    return f'msgid ""\nmsgstr "Language: ko_KR\\n"\n{entries}'


def _records(rows):
    return [{"id": n, "translation": {"en": en, "ko": ko}} for n, (ko, en) in enumerate(rows)]


TEXT_FORMATS = {
    "tmx": _tmx,
    "xlf": _xliff_1,
    "xliff": _xliff_2,
    "xml": _wmt,
    "po": _po,
    "json": lambda rows: json.dumps(_records(rows), indent=1, ensure_ascii=False),
    "jsonl": lambda rows: "".join(json.dumps(each) + "\n" for each in _records(rows)),
}
FORMATS = [*TEXT_FORMATS, "xlsx", "parquet"]


def write_workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    _copy_without_times(saved, path)
    return path


def _copy_without_times(workbook, path):
    """A workbook and each of its parts hold the time of saving, so no two would be alike."""
    with zipfile.ZipFile(workbook) as parts, zipfile.ZipFile(path, "w") as copy:
        for name in parts.namelist():
            content = re.sub(rb"[\d-]{10}T[\d:]{8}Z", b"2020-01-01T00:00:00Z", parts.read(name))
            copy.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def write_pairs(path, rows):
    if path.suffix == ".xlsx":
        write_workbook(path, pairs=[("No", "English", "Korean"), *((7, b, a) for a, b in rows)])
    elif path.suffix == ".parquet":
        import pyarrow
        from pyarrow import parquet

        parquet.write_table(pyarrow.Table.from_pylist(_records(rows)), path)
    else:
        path.write_bytes(TEXT_FORMATS[path.suffix[1:]](rows).encode())
    return path

import csv
import gzip
import io
import json
import os

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logitd.errors import BadFileError
from logitd.wire.files import delimited, json_lines
from logitd.wire.files.options import FileOptions
from logitd.wire.files.rows import read_rows

CLEAN = """\
age,city,score,member,label
31,Köln,-0.5,true,1
45,"New York, NY",1.25,false,0
27,Köln,,true,1
52,Paris,3,false,0
"""
SAMPLES = [
    {"features": {"age": 31, "city": "Köln", "score": -0.5, "member": "true"}, "label": 1},
    {"features": {"age": 45, "city": "New York, NY", "score": 1.25, "member": "false"}, "label": 0},
    {"features": {"age": 27, "city": "Köln", "member": "true"}, "label": 1},
    {"features": {"age": 52, "city": "Paris", "score": 3, "member": "false"}, "label": 0},
]


def with_delimiter(delimiter, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **options).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_lines_come_in_large_chunks(tmp_path, pack):
    line = json.dumps(SAMPLES[0]).encode() + b"\n"
    (tmp_path / "many").write_bytes(pack(line * 30_000))
    counts = [len(chunk.numbers) for chunk in read_rows(tmp_path / "many", FileOptions())]
    assert (sum(counts), len(counts)) == (30_000, 3)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "rows"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        chunks = list(read_rows(path, FileOptions(**options)))
        return [json.loads(c.texts.message(n)) for c in chunks for n in range(len(c.numbers))]

    return read


AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n27", "\n\n  \n,,,,\n27") + ",,,,\n\n",
    "title": "Visitors, by city\n\n" + CLEAN,
    "padded title": "Visitors,,,,\nExported:,2024-01-31,,,\n,,,,\n" + CLEAN,
    "title with a year": "2024 visitors,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + with_delimiter(";"),
    "tabs": with_delimiter("\t"),
    "bars": with_delimiter("|"),
    "all quoted": with_delimiter(",", quoting=csv.QUOTE_ALL),
    "decimal commas": with_delimiter(";").replace(".", ","),
    "spaces around cells": with_delimiter(";").replace(";", " ; "),
    "delimiter at the line's end": CLEAN.replace("\n", ",\n"),
    "row index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "spreadsheet booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "question mark": CLEAN.replace(",,", ", ?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "number spellings": CLEAN.replace("31", "+031.")
    .replace("-0.5", "-.5")
    .replace("1.25", "125E-2"),
    "label named otherwise": CLEAN.replace("label", "bought"),
    "label first": "\n".join(
        "{2},{0}".format(*line.rpartition(",")) for line in CLEAN.splitlines()
    ),
    "white space": with_delimiter(" ").replace("Köln  ", "Köln NA ").replace("\n", "\n   "),
    "messages": "".join(json.dumps(sample) + "\n" for sample in SAMPLES),
    "messages from Notepad": "\ufeff" + "\r\n \r\n".join(map(json.dumps, SAMPLES)),
    "flat JSON": "\n".join(json.dumps({"label": s["label"]} | s["features"]) for s in SAMPLES),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_gives_the_clean_result(read, form):
    assert read(AS_PEOPLE_SAVE_IT[form]) == SAMPLES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "ended before"),
        (b"PK\x03\x04 and so on", "workbook"),
        (b"PAR1 and so on", "as Parquet"),
        (CLEAN.replace("45", "n/a"), "row 2 has 'n/a' in the column 'age'.*--missing 'n/a'"),
        (CLEAN.replace("45", '"1,234"'), "'1,234' in the column 'age'.*--decimal-comma"),
        (
            CLEAN.replace("-0.5", "(0.5)").replace("1.25", "125%"),
            r"'\(0.5\)' in the column 'score'",
        ),
        (with_delimiter(";").replace("-0.5", "-0,5"), "'1.25' in the column 'score'"),
        (
            CLEAN.replace("Paris", "Paris, France"),
            "5 columns, but this row has 6: '52,Paris, France",
        ),
        ("stars,label\n" + "1,0\n2,1\nN/A,1\n" * 50, "'N/A' in the column 'stars'"),
        ("label\ttext\n" + "1\thi\n" * 9 + '0\t"so\n1\tthere\n', "quote opens a cell"),
        (CLEAN.replace("city", "age"), "2 columns are named 'age'"),
        ("1,2\n1,2,0\n3,4,1\n", "first row has 2 cells, and most have 3"),
        ('{"a": 1, "label": 1}\n{"a": 2,', "line 2 is not one JSON row"),
        ('[{"a": 1, "label": 1}, {"a": 2, "label": 0}]', "one JSON array"),
        (json.dumps(SAMPLES), "one JSON array"),
        (json.dumps(SAMPLES, indent=2), "JSON Lines has a row to a line"),
        (json.dumps(SAMPLES[0], indent=2), "JSON Lines has a row to a line"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_any_other_file_gets_a_message_that_names_the_cause(read, content, cause):
    with pytest.raises(BadFileError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "content",
    ["1.5\t2\t1\n3\t4\t0\n", "  1.5   2 1\n3 4\t0", "1,5;2;1\n3;4;0", "[1.5, 2, 1]\n[3, 4, 0]"],
)
def test_without_a_header_features_go_by_position_and_the_label_is_last(read, content):
    rows = [(s["features"], s["label"]) for s in read(content)]
    assert rows in (
        [({"0": 1.5, "1": 2}, 1), ({"0": 3, "1": 4}, 0)],
        [([1.5, 2], 1), ([3, 4], 0)],
    )


def test_codes_that_look_like_numbers_now_and_then_are_categories(read):
    rows = read("id,children,label\n" + "00000000,0,1\n9e3779b1,3+,0\n12345e12,2,0\n" * 50)
    assert rows[2]["features"] == {"id": "12345e12", "children": "2"}


def test_the_last_member_of_most_rows_is_the_label(read):
    rows = read('{"a": 1, "y": 1}\n{"a": 2, "b": 1, "y": 0}')
    assert rows[1] == {"features": {"a": 2, "b": 1}, "label": 0}


def test_a_first_row_without_its_label_is_no_title(read):
    assert len(read("a,1,\nb,2,1\na,3,0\n")) == 3


def test_a_line_in_a_pipe_is_read_without_waiting_for_the_next(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "pipe").open("r+b", buffering=0) as pipe:
        pipe.write(b'{"features": {}, "label": 1}\n')
        assert next(read_rows(tmp_path / "pipe", FileOptions())).numbers.tolist() == [1]


def test_a_header_over_categories_alone_is_told_from_data(read):
    body = "red,round,yes\nblue,flat,no\nred,flat,yes\n"
    assert read(body)[0] == {"features": {"0": "red", "1": "round"}, "label": "yes"}
    assert read("colour,cap,safe\n" + body)[0]["features"] == {"colour": "red", "cap": "round"}


@pytest.mark.parametrize(
    "content",
    [
        "id,zip,y,w,x\n7,10115,1,2,n/a\n8,20095,,1,3\n",
        '{"id":7,"zip":10115,"y":1,"w":2}\n{"id":8,"zip":20095,"w":1,"x":3}',
    ],
)
def test_options_choose_columns(read, content):
    options = {"label": "y", "weight": "w", "categories": ["zip"], "ignored": ["id"]}
    first, second = read(content, missing=["n/a"], **options)
    assert first == {"features": {"zip": "10115"}, "label": 1, "weight": 2}
    assert (second["features"], second.get("label")) == ({"zip": "20095", "x": 3}, None)
    with pytest.raises(BadFileError, match="no column 'z' among"):
        read(content, label="z")


def test_rows_to_predict_keep_their_last_column_unless_it_is_called_label(read):
    assert read("a,b\n1,2\n3,4", labelled=False)[0] == {"features": {"a": 1, "b": 2}}
    assert read("a,label\n1,0\n3,1", labelled=False)[0]["features"] == {"a": 1}


def test_parquet(read):
    columns = {
        "x": pa.array([0.1, float("nan")], pa.float32()),
        "zip": pa.array(["01234", None]).dictionary_encode(),
        "tags": [["a", "b"], None],
        "label": [True, False],
    }
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), file)
    features = {"x": columns["x"][0].as_py(), "zip": "01234", "tags": ["a", "b"]}
    assert read(file.getvalue()) == [
        {"features": features, "label": "true"},
        {"features": {}, "label": "false"},
    ]


def test_rows_survive_the_edges_of_chunks(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 500)
    monkeypatch.setattr(json_lines, "CHUNK_BYTES", 500)
    samples = [
        {"features": {"n": n, "text": f'say\n"{n}",\nend'}, "label": n % 2} for n in range(999)
    ]
    table = "".join(f'{n},"say\n""{n}"",\nend",{n % 2}\n' for n in range(999))
    assert read("n,text,label\n" + table) == samples
    assert read("\n".join(map(json.dumps, samples))) == samples
    with pytest.raises(BadFileError, match="row 1,000 has 'oops'"):
        read("n,text,label\n" + table + "oops,a,1")


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=20),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_any_text_and_number_arrive_unchanged(read, text, number):
    out = io.StringIO()
    csv.writer(out).writerows(
        [["t", "n", "label"], *[["word", 1, 0]] * 120, [f"<{text}>", number, 1]]
    )
    assert read(out.getvalue())[-1] == {"features": {"t": f"<{text}>", "n": number}, "label": 1}

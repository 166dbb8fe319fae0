import bz2
import csv
import gzip
import io
import lzma
import math
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stochad._base.cells import tidy
from stochad._base.limits import MOST_CHARACTERS, MOST_COLUMNS
from stochad.cli.doubts import note_doubts
from stochad.cli.feedback import LabelColumn
from stochad.cli.files import lines as lines_module
from stochad.cli.files.reader import FileError, ReadOptions
from stochad.cli.source import open_source
from stochad.data.encoding import encode
from stochad.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore:standard input")

NAMES = ["length", "width", "label"]
ROWS = [[1.5, -2.25, 0], [1234.5, 0.125, 1], [-3.0, 1.234, 1], [7.0, 8.5, 0], [0.5, 2e-07, 1]]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = "length,width,label\n" + BODY


def european(text):
    return text.replace(",", ";").replace(".", ",")


def each_field(change, text=CLEAN):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in text.splitlines())


def opened(path, similar="refuse", **options):
    schema = Schema("auto", True, similar_labels=similar)
    source = open_source(str(path), ReadOptions(**options), schema)
    source.choose_features({"label": source.reader.names[-1]})
    return closing(source)


def rows_of(source, most):
    """Each row's line, and its cells: a number as a learner gets it, None for a gap, or text."""
    labels = LabelColumn(source, source.reader.names[-1], "it is needed")
    schema = source.schema
    while block := source.reader.read(most):
        table = source.inputs(block)
        with source.locating(block):
            batch = encode(schema, table, learning=True)
        schema = batch.schema
        encoded = batch.table[:, : len(source.features)]
        gaps = encoded.view(np.uint64) == np.array(np.nan).view(np.uint64)
        for index, label in enumerate(labels.read(block)):
            texts = [table.row(index).get(name) for name in source.features]
            cells = zip(encoded[index].tolist(), gaps[index], texts, strict=True)
            row = [None if gap else tidy(text) if x != x else x for x, gap, text in cells]
            yield block.lines[index], [*row, label]


def read(content, most=10_000, **options):
    """The names, the rows, their lines and what was passed over, read from standard input."""
    content = content.encode() if isinstance(content, str) else content
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        with opened("-", **options) as source:
            found = dict(rows_of(source, most))
    return source.reader.names, list(found.values()), list(found), dict(source.reader.passed_over)


def outcome(content, most):
    try:
        return read(content, most)
    except FileError as error:
        return str(error)


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": european(CLEAN),
    "tabs and decimal commas": european(CLEAN).replace(";", "\t"),
    "quoted decimal commas": each_field(lambda f: '"' + f.replace(".", ",") + '"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": european(CLEAN).replace("1234,5", "1.234,5"),
    "thousands spaces": european(CLEAN).replace("1234,5", "1\u202f234,5"),
    "typographic minus": CLEAN.replace("-2", "\u22122"),
    "accountant's minus": CLEAN.replace("-2.25", "(2.25)").replace("-3.0", "3.0-"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("1\n", "1\n\n,,\n  \n") + "\x1a",
    "title": "Measurements\n" + CLEAN,
    "title with commas": "Parts, sizes, and faults\n\n" + CLEAN,
    "title padded by a spreadsheet": "Measurements,,\n,,\n" + CLEAN,
    "title as wide as the header": "Parts,March,Leeds\n\n" + CLEAN,
    "year as a title": "2024\n" + CLEAN,
    "export details": "Exported:,2024-01-01,\nRows,5,\n\n" + CLEAN,
    "group names": "sizes,sizes,result\n" + CLEAN,
    "excel's hint": "sep=;\n" + european(CLEAN),
    "quoted": each_field(lambda f: f'"{f}"'),
    "padded": each_field(lambda f: f"  {f} "),
    "quoted and padded": each_field(lambda f: f' "{f}" '),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "delimiter after rows only": "length,width,label\n" + BODY.replace("\n", ",\n"),
    "labels as decimals": CLEAN.replace("0.125,1", "0.125,1.0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "all at once": gzip.compress(
        ("Maße, März\n\n" + european(CLEAN)).replace("\n", "\r\n").encode("utf-16")
    ),
}


@pytest.mark.parametrize("most", [1, 10_000])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_saved_forms_give_the_clean_table(form, most):
    assert read(SAME_TABLE[form], most)[:2] == (NAMES, ROWS)


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        european(BODY),
        BODY.encode("utf-8-sig"),
        "Measurements\n" + BODY,
        "Measurements,,\n" + BODY,
        "Parts, March\n" + BODY,
        "Parts, March\n\n" + european(BODY),
        each_field(lambda f: f'"{f}"', BODY),
        each_field(lambda f: f" {f}", BODY),
    ],
)
def test_no_row_is_lost_without_a_header(content):
    assert read(content)[:2] == (["column 1", "column 2", "column 3"], ROWS)


@pytest.mark.parametrize("header", ["0,1,2", "0,1,label", "2023,2024,label"])
def test_numbered_columns_are_a_header(header):
    assert read(f"{header}\n{BODY}")[:2] == (header.split(","), ROWS)


@pytest.mark.parametrize("most", [1, 100])
@pytest.mark.parametrize("part", [CLEAN, "colour,label\nred,yes\nblue,no\nred,no\n"])
def test_files_can_be_joined_end_to_end(part, most):
    names, rows, *_ = read(part)
    assert read(part + "\ufeff" + part + part, most)[:2] == (names, rows * 3)


def test_a_first_row_of_small_whole_numbers_is_data():
    assert read("0,1,2\n1,1,0\n")[1] == [[0, 1, 2], [1, 1, 0]]


def test_an_all_text_table_with_and_without_a_header():
    body = "red,big,yes\nblue,small,no\nred,small,no\n"
    assert len(read(body)[1]) == 3
    assert read("colour,size,sold\n" + body)[:2] == (["colour", "size", "sold"], read(body)[1])


@pytest.mark.parametrize("most", [1, 2, 100])
def test_text_gaps_and_line_numbers(most):
    content = (
        'age,city,member,label\n31,"Paris, TX",TRUE,yes\n\n,"two\nlines",false,none\n'
        "NA,,true, yes \n?,Ko\u0308ln\x00,False,none\n5,1_000,true,yes\n"
    )
    assert read(content, most)[1:3] == (
        [
            [31, "Paris, TX", 1, "yes"],
            [None, "two\nlines", 0, "none"],
            [None, None, 1, "yes"],
            [None, "Köln", 0, "none"],
            [5, "1_000", 1, "yes"],
        ],
        [2, 4, 6, 7, 8],
    )


def test_encodings_without_a_mark():
    with pytest.warns(UserWarning, match="Windows-1252.*--encoding"):
        assert read("x,label\n1,café\n".encode("cp1252"))[1] == [[1, "café"]]
    assert read("x,label\n1,да\n".encode("cp1251"), encoding="cp1251")[1] == [[1, "да"]]


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_file_s_first_accent_may_come_late(tmp_path, encoding, packed):
    content = ("x,label\n" + f"1,{'tea' * 50}\n" * 5000 + "2,café €\n").encode(encoding)
    (tmp_path / "rows").write_bytes(gzip.compress(content) if packed else content)
    with opened(tmp_path / "rows") as source:
        assert list(rows_of(source, 10_000))[-1] == (5002, [2, "café €"])


@given(
    words=st.lists(st.sampled_from(["a", "é", "£", "ÀÉÎ", "µg", "“q”", "™", "Œuvre"]), min_size=2),
    copies=st.sampled_from([1, 100]),
    encoding=st.sampled_from(["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    block=st.integers(1, 50),
)
def test_short_and_odd_cells_are_read_in_any_one_encoding(words, copies, encoding, block):
    rows = [[number, word] for number, word in enumerate(words * copies)]
    text = "x,label\n" + "".join(f"{number},{word}\n" for number, word in rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines_module, "BLOCK_BYTES", block)
        assert read(text.encode(encoding), similar="keep")[1] == rows


def test_a_pipe_that_leaves_its_encoding_is_refused_at_that_line(monkeypatch):
    monkeypatch.setattr(lines_module, "BLOCK_BYTES", 1000)
    content = "x,label\n1,café\n".encode() + b"1,tea\n" * 3000 + "2,thé\n".encode("cp1252")
    with pytest.raises(FileError, match=r"line 3003: .*--encoding"):
        read(content)


def test_the_user_can_name_more_gaps():
    rows = read("x,label\nunknown,0\n-999.0,1\n2,0\n", missing=["unknown", "-999"])[1]
    assert rows == [[None, 0], [None, 1], [2, 0]]
    assert read("x,label\n-999.0,1\n2,0\n", missing=["-999"])[1] == [[None, 1], [2, 0]]


def test_what_first_appears_after_the_first_lines():
    rows = read("a;b;label\n" + "1;;0\n" * 1500 + "2,5;7;1\n3;red;1\n")[1]
    assert rows[-3:] == [[1, None, 0], [2.5, 7, 1], [3, "red", 1]]


def test_three_decimals():
    assert read("x;label\n1,234;0\n")[1] == read("x;label\n1.234;0\n")[1] == [[1.234, 0]]
    assert read("x\tlabel\n1,234\t0\n", decimal="point")[1] == [[1234, 0]]


def test_similar_labels_can_be_merged_or_kept():
    content = "x,label\n1,Yes\n2,yes.\n"
    assert [row[1] for row in read(content, similar="merge")[1]] == ["Yes", "Yes"]
    assert [row[1] for row in read(content, similar="keep")[1]] == ["Yes", "yes."]


def test_long_whole_labels_stay_distinct():
    assert read(f"x,label\n1,{2**60}\n2,{2**60 + 1}\n")[1] == [[1, 2**60], [2, 2**60 + 1]]


FAULTS = [
    ("", "it is empty"),
    ("\n \n", "it is empty"),
    (",,\n,,\n", "no rows"),
    (CLEAN + "1,about 2,0\n", r"line 7, column 2 \('width'\): 'about 2' is not a number"),
    (CLEAN + "1,1_0,0\n", "line 7, column 2 .*'1_0' is not a number"),
    (CLEAN + "1,10²,0\n", "line 7, column 2 .*not a number"),
    (CLEAN + "1,1e999,0\n", "line 7, column 2 .*infinite"),
    (CLEAN + "\n\n1,-inf,0\n", "line 9, column 2 .*infinite"),
    (CLEAN + "1,2\n", "line 7, column 3 .*has 3 columns, but '1,2' has 2"),
    (CLEAN + "1,2,0,4\n", "line 7, column 4: .* has 4"),
    (CLEAN.replace("\n", ",\n") + "1,2,0,4\n", "line 7, column 4: .* has 4"),
    (CLEAN + "1,2,\n", "line 7, column 3 .*empty"),
    (CLEAN + "1,2,NaN\n", "line 7, column 3 .*missing"),
    (CLEAN + "1,2,l\n", "line 7, column 3 .*'l' is not a number"),
    (CLEAN + "1,x,0\ny,2,0\n1,2\n", "line 7, column 2"),
    (CLEAN + '1,"2,0\n1,2,0\n', "line 7: a quote opens"),
    (CLEAN + '1,"2,0\n' + "1,2,0\n" * 30_000, "line 7: a quote opens"),
    ("length,label\n" + BODY, "line 1, .*has 3 columns"),
    ("1,2\n" + BODY, "line 1, .*has 3 columns"),
    ("abc,2,1\n" + BODY, "line 1, column 1: .*--header 1"),
    ("x,label\nabc,ham\n1,ham\n2,spam\n3,ham\n", "line 2, column 1"),
    ("x,x,label\n" + BODY, "line 1: columns 1 and 2 are both named 'x'"),
    ("x,label\n1,yes\n2,no\n3,Yes\n", "line 4, .*'Yes' and 'yes' differ only in letter case"),
    ("x\tlabel\n1,234\t0\n", "line 2, .*ambiguous.*--decimal"),
    (european(CLEAN) + "1;2.5;0\n", "column 2 .*written both ways"),
    ("day,label\n01/02/2024,0\n03/04/2024,1\n", "line 2, column 1 .*--date-order"),
    ("city,x,label\n" + "Leeds,1,0\nYork,2,1\n" * 9 + "Lee", "line 20, column 2"),
    (CLEAN + "# more to come\n" + BODY, "line 7, column 2"),
    ('{"x": 1, "y": 0}\n\n[1, 0]\n', "line 3: .*not one JSON object"),
    ('{"x": 1, "y": 0}\n{"x": Infinity, "y": 0}\n', "line 2, column 1 .*infinite"),
    ('{"x": 1, "y": 0}\n{"x": 1, "y": [0]}\n', "line 2, column 2 .*is no label"),
    ('{"x": 1, "y": 0}\n' + "[" * 100_000, "line 2: .*not one JSON object"),
    ("[1, 0]\n[2, 1]\n", "JSON arrays"),
    ("x,label\n" + "".join(f"1,c{i}\n" for i in range(1001)), "line 1002, .*limit of 1,000"),
    (",".join("1" * (MOST_COLUMNS + 1)), "limit of 10,000"),
    (CLEAN + "1" * (MOST_CHARACTERS + 1) + "\n", "line 7: .*limit of 1,000,000"),
    (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged"),
    (CLEAN.encode("utf-16")[:-1], "damaged"),
    (np.random.default_rng(0).bytes(4096), "binary"),
    (bytes(4096), "binary"),
    (b"PK\x03\x04" + bytes(100), "Excel"),
    ('[{"x": 1, "label": 0}]\n', "JSON"),
]


@pytest.mark.parametrize("most", [1, 10_000])
@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_fault_is_named_with_its_place(content, message, most):
    with pytest.raises(FileError, match=message):
        read(content, most)


def test_an_endless_line_is_not_read_whole(monkeypatch):
    stream = io.BytesIO(b"1," * (20 * MOST_CHARACTERS))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(stream)))
    with pytest.raises(FileError, match=r"line 1: .*limit"):
        opened("-")
    assert stream.tell() < 10 * MOST_CHARACTERS


@pytest.mark.parametrize("rows", [BODY, '{"length": 1.5, "label": 0}\n' * len(ROWS)])
def test_memory_is_flat(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(lines_module, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(lines_module, "HEAD_BYTES", 2**14)

    def peak(copies):
        path = tmp_path / "rows.gz"
        path.write_bytes(gzip.compress((rows * copies).encode()))
        tracemalloc.start()
        with opened(path) as source:
            count = sum(len(block.lines) for block in source.blocks())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == len(ROWS) * copies
        return most

    peak(1)  # loads the libraries
    assert peak(20_000) < 1.2 * peak(2000)


SHOPS = [[f"shop {'abc'[t % 3]}", t % 7 + 1, 10 * (t % 7) + t % 3] for t in range(40)]
SALES = "".join(",".join(map(str, row)) + "\n" for row in SHOPS)
TITLES = "shop,units,sales\n"


@pytest.mark.parametrize("most", [1, 7, 10_000])
@pytest.mark.parametrize(
    ("content", "passed_over"),
    [
        (TITLES + SALES + "Total,155,1189\n", {"totals": 1}),
        (TITLES + "Grand total:,155,1189\n" + SALES, {"totals": 1}),
        (TITLES + SALES + "\nTOTAL,,1189\n", {"totals": 1}),
        (TITLES + ",kg,EUR\n,mean,sum\n" + SALES, {"units": 2}),
        ("Station 4,B,v2\n" + TITLES + ",(kg),[EUR]\n" + SALES, {"units": 1}),
        (TITLES + SALES + "Source: our tills, and estimates\n1. Provisional\n", {"footnotes": 2}),
        (TITLES + SALES + ",,\n* Provisional,,\n", {"footnotes": 1}),
        (TITLES + SALES + "Total,155,1189\n\n(40 rows)\n", {"totals": 1, "footnotes": 1}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "table",
)
def test_totals_units_and_footnotes_are_passed_over_and_counted(content, passed_over, most):
    names, rows, _, counts = read(content, most)
    assert (names, rows, counts) == (["shop", "units", "sales"], SHOPS, passed_over)


@pytest.mark.parametrize("last", ["Total,3,21", "Totally new,99,999"])
def test_a_row_that_only_sounds_like_a_total_is_kept(last):
    assert len(read(f"{TITLES}{SALES}{last}\n")[1]) == 41


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("apart", [1, 20])
def test_stray_quotes_swallow_no_row(delimiter, apart):
    rows = [[f"part {t}", t, t % 2] for t in range(40)]
    rows[5][0], rows[5 + apart][0] = '"boxed', 'pipe 12"'
    content = "".join(delimiter.join(map(str, row)) + "\n" for row in [NAMES, *rows])
    with pytest.warns(UserWarning, match="line 7: a stray quote"):
        assert read(content)[1] == rows


def test_comments_among_json_lines_are_passed_over_and_counted():
    content = '// exported\n{"x": 1, "y": 0}\n# more\n{"x": 2, "y": 1}\n'
    assert read(content) == (["x", "y"], [[1, 0], [2, 1]], [2, 4], {"comments": 2})
    with pytest.raises(FileError, match=r"line 1: .*not one JSON object"):
        read("Exported\n" + content)


def test_tsv_has_quotes_only_as_a_spreadsheet_writes_them():
    content = 'text\tlabel\n"Go" he said\t0\n"a ""b""\tc"\t1\n"open\t0\n'
    assert read(content)[1] == [['"Go" he said', 0], ['a "b"\tc', 1], ['"open', 0]]


@pytest.mark.parametrize("most", [1, 10_000])
def test_a_late_row_settles_a_column_for_all(most):
    content = "amount\tlabel\n" + "1,234\t0\n" * 1200
    assert read(content + "1,5\t1\n", most)[1][0] == [1.234, 0]
    assert read(content + "1,234,567\t1\n", most)[1][0] == [1234, 0]


WORDS = st.text('abé字 ,;"\n\t', max_size=6).map(lambda word: f"w{word}w")
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@given(
    rows=st.lists(st.tuples(NUMBERS, WORDS, st.integers(-3, 3)), min_size=2, max_size=40),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    most=st.integers(1, 50),
    block=st.integers(1, 50),
)
def test_what_csv_writes_is_read_back_in_any_chunks(
    rows, delimiter, encoding, quoting, most, block
):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([NAMES, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines_module, "BLOCK_BYTES", block)
        names, found, *_ = read(text.getvalue().encode(encoding), most)
    assert (names, found) == (NAMES, [list(row) for row in rows])


@given(st.lists(st.sampled_from([*'01.,;"\n\n\t -ex\x00é', "nan", ",1\n"]), max_size=40))
def test_any_text_gives_one_answer_or_one_error(pieces):
    assert outcome("".join(pieces), 1) == outcome("".join(pieces), 100)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([f"user{i}" for i in range(30)], "identifier"),
        (list(range(30)), "counts the rows"),
        (["Red", "red", "blue"], "both 'Red' and 'red'"),
        (["red", "blue", ""] * 20, ""),
        ([math.sqrt(i) for i in range(50)], ""),
        ([f"${i}.50" for i in range(50)], ""),
    ],
)
def test_doubtful_columns(tmp_path, capsys, cells, words):
    (tmp_path / "rows").write_text("x,label\n" + "".join(f"{cell},0\n" for cell in cells))
    with opened(tmp_path / "rows") as source:
        note_doubts(source.reader, ["x"], source.schema)
    said = capsys.readouterr().err
    assert words in said if words else not said

"""Tables of mixed columns as people and spreadsheets save them, and as we write them."""

import csv
import io
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorconv
from tensorconv.core.running.scope import job_scope
from tensorconv.formats import ReadOptions
from tensorconv.formats.text import blocks, sample
from tensorconv.ops.inputs import open_document
from tests.support import shell
from tests.trees import to_arrow

pytestmark = pytest.mark.filterwarnings("ignore::tensorconv.TensorconvWarning")


def read(text, name="table", table=False):
    """The columns as lists, and all that was said."""
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    with job_scope():
        document = open_document(name, options=ReadOptions(table))
        columns = {key: to_arrow(column).to_pylist() for key, column in document.root.columns.items()}
    return columns, " | ".join(document.notes + document.losses)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 16)
    monkeypatch.setattr(blocks, "COLUMN_BYTES", 1)


WANTED = {"name": ["Berg, A", "Zoë"], "sum": [1234.5, -3], "day": [date(2021, 1, 31), date(2021, 2, 3)]}
ROWS = '"Berg, A",1234.5,2021-01-31\nZoë,-3,2021-02-03\n'
PLAIN = "name,sum,day\n" + ROWS


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n") + "\x1a",
        PLAIN.replace("\n", "\r"),
        "\ufeff" + PLAIN.rstrip(),
        PLAIN.replace("\n", ",\n") + ",,,\n  \n",
        "# made today\n# by hand, at home, alone\n" + PLAIN + "# the end\n",
        "# name,sum,day\n" + ROWS,
        "Loans\n\n" + PLAIN,
        "A title, of many\n" * 150 + PLAIN,
        "Loans,,\nExported,12,2024-01-01\n,,\n" + PLAIN,
        "who,what,\n" + PLAIN,
        "name,sum,day\n,(EUR),(local)\n" + ROWS,
        'name , sum, day\n"Berg, A", 1234.5, 2021-01-31\n Zoë ,-3 ,2021-02-03\n',
        '"name","sum","day"\n"Berg, A","1234.5","2021-01-31"\n"Zoë","-3","2021-02-03"\n',
        "name\tsum\tday\nBerg, A\t1.2345E3\t2021/1/31\nZoë\t\N{MINUS SIGN}3\t2021/2/3\n",
        "sep=;\nname;sum;day\nBerg, A;1234,5;31.01.2021\nZoë;-3;03.02.2021\n",
        "name;sum;day\nBerg, A;1.234,5;31/01/2021\nZoë;-3;03/02/2021\n",
        "name;sum;day\nBerg, A;1\xa0234,5;31 Jan 2021\nZoë;-3;03-Feb-2021\n",
        'name,sum,day\n"Berg, A","1,234.5",1/31/2021\nZoë,-3,2/3/2021\n',
        "name|sum|day\nBerg, A|+1234.5|January 31, 2021\nZoë|-3|Feb 3, 2021\n",
        'name sum day\n"Berg, A"   1234.5 2021-01-31\n  Zoë -3 2021-02-03 \n',
    ],
)
def test_the_ways_to_save_one_table(text):
    assert read(text)[0] == WANTED


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "NA", str(2**63 - 1)], [1, None, None, 2**63 - 1]),
        (["1", str(2**64 - 1)], [1, 2**64 - 1]),
        (["01234", "7", "0"], ["01234", "7", "0"]),
        (["+4930123456", "7"], ["+4930123456", "7"]),
        (["555 012 345", "7"], ["555 012 345", "7"]),
        (["192.168.100.200", "192.168.100.201"], ["192.168.100.200", "192.168.100.201"]),
        (['"100,200"', '"100,200,300"'], ["100,200", "100,200,300"]),
        (['"100,200"', '"1,000"'], [100200, 1000]),
        (["5 % off", "7 # a"], ["5 % off", "7 # a"]),
        (["1e-400", "0.5"], ["1e-400", "0.5"]),
        (["3i", "4"], ["3i", "4"]),
        (["0x1F", "7"], ["0x1F", "7"]),
        (["0", "0.5", "1e3", "inf"], [0, 0.5, 1000, np.inf]),
        (["9007199254740993", "1.5"], ["9007199254740993", "1.5"]),
        (["1e999", "1.5"], ["1e999", "1.5"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["NA", "DE", "", '""'], ["NA", "DE", None, ""]),
        (['" a "', " b ", '"c\r\nd"', '"e ""f"""', '5" disk'], [" a ", " b ", "c\r\nd", 'e "f"', '5" disk']),
        (
            ["2021-01-02", "2021-01-02 03:04:05.25"],
            [datetime(2021, 1, 2), datetime(2021, 1, 2, 3, 4, 5, 250000)],
        ),
        (
            ["1/13/2021 12:05 AM", "1/2/2021 3:04:05 PM"],
            [datetime(2021, 1, 13, 0, 5), datetime(2021, 1, 2, 15, 4, 5)],
        ),
        (
            ["2021-01-02T03:00:00+02:00", "2021-01-02T03:00Z"],
            [datetime(2021, 1, 2, hour, tzinfo=UTC) for hour in (1, 3)],
        ),
        (["2021-02-31", "2021-01-02"], ["2021-02-31", "2021-01-02"]),
    ],
)
def test_each_column_has_its_type_whichever_block_shows_it(cells, values, small_blocks):
    text = "label,x\n" + "".join(f"some long label,{cell}\n" for cell in cells)
    got = read(text)[0]["x"]
    assert got == values
    assert [isinstance(value, str | bool) for value in got] == [
        isinstance(value, str | bool) for value in values
    ]


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["1", "2", "about 3"], "the column 'x' is text, since 'about 3' in line 4 is not a number"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024' in line 2 may begin with the day or with the month"),
        (["5", '"1,234"'], "'1,234' in line 3 may be a list, or a number"),
        (["0.5", "1e-400"], "'1e-400' in line 3 does not fit a double"),
        (["1001", "#1002", "1003"], "'#1002' in line 3 is not a number"),
        (['"12,000"', "950"], "read the digits of 'x' as grouped in thousands"),
        (["b", " c"], "kept the blanks at the ends of texts in 'x'"),
        (["1.5", "9007199254740993"], "'9007199254740993' in line 3 does not fit a double"),
        (["2021-01-02T03:00+02:00", "2021-06-02T03:00+03:00"], "several offsets"),
    ],
)
def test_doubts_are_named(cells, note):
    assert note in read("label,x\n" + "".join(f"a,{cell}\n" for cell in cells))[1]


@pytest.mark.parametrize(
    ("text", "a", "b"),
    [
        ('x,"1,2",1.250\ny,"3,4",2.500', ["1,2", "3,4"], [1.25, 2.5]),
        ("x;1,5;0.25\ny;2;3", [1.5, 2], [0.25, 3]),
        ("x;1;1.250\ny;2;2.500", [1, 2], [1.25, 2.5]),
        ("x;1,5;1.250\ny;2;2.500", [1.5, 2], ["1.250", "2.500"]),
        ("x;1,5;1,234\ny;2;3", [1.5, 2], [1.234, 3]),
        ("x;1.5;1,234\ny;2;3", [1.5, 2], ["1,234", "3"]),
    ],
)
def test_no_column_makes_thousands_of_the_decimals_of_another(text, a, b, small_blocks):
    columns = read(text)[0]
    assert (columns["Var2"], columns["Var3"]) == (a, b)


def test_many_columns_with_a_word_among_numbers_share_a_note():
    said = read("a,b,c,d,e,f,g\n" + "1,1,1,1,1,1,1\n" * 3 + "?,?,?,?,?,?,?\n")[1]
    assert said.count("'?' in line 5") == 5 and "'f', 'g' stayed text too" in said


def test_codes_under_a_heading_make_a_table():
    assert read("zip,v\n01234,1.5\n")[0] == {"zip": ["01234"], "v": [1.5]}


def test_complex_numbers_in_a_table(cli):
    pd.DataFrame({"name": ["a", "b"], "z": [1 + 2j, 0.5j]}).to_csv("a.csv", index=False)
    assert tensorconv.load("a.csv")["z"].tolist() == [1 + 2j, 0.5j]
    assert cli("convert", "a.csv", "-o", "b.csv", "--verify").status == 0
    assert Path("b.csv").read_text() == "name,z\na,1+2i\nb,0+0.5i\n"


def test_codes_stay_text_when_only_a_late_row_makes_a_table(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 3)
    assert read("007,1.5,\n" * 4 + "008,2,late\n")[0]["Var1"] == ["007"] * 4 + ["008"]


def test_short_titles_above_rows_that_are_longer_than_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 128)
    rows = [["name", *(f"c{n}" for n in range(60))], ["x", *["1.5"] * 60], ["y", *["2.5"] * 60]]
    assert read("title\n" * 10 + "".join(",".join(row) + "\n" for row in rows))[0]["c59"] == [1.5, 2.5]


def test_a_named_encoding():
    Path("a.csv").write_bytes("Nom;Montant\r\nZoë €;12,5\r\n".encode("cp1252"))
    assert list(tensorconv.load("a.csv", "Nom", encoding="cp1252")) == ["Zoë €"]


def test_cells_that_are_longer_than_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 64)
    frame = pd.DataFrame({"id": range(20), "text": ["| a | b |\n1;2\n" * 50] * 20})
    assert read(frame.to_csv(index=False), "a.csv") == (frame.to_dict("list"), "")


def test_rows_below_the_sample_decide_between_two_separators(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 3)
    assert read("a;b,c\n" + "d;e,f\n" * 3 + "g,h\n", "a.csv")[0]["c"] == ["f", "f", "f", "h"]


@pytest.mark.parametrize("cells", [["Room 1", "Room 2"], ["a;b", "c;d", "e;f"], ["# a", "b", None, "c"]])
def test_a_regular_column_is_not_split(cells):
    text = "".join(f"{cell or ''}\n" for cell in ["my col", *cells])
    assert read(text, "a.csv", table=True) == ({"my col": cells}, "")


def test_a_first_row_with_a_word_for_its_numbers_is_a_row():
    assert read("name,age,h\nbob,unknown,unknown\nann,3,4\ncid,4,5\n")[0]["name"] == ["bob", "ann", "cid"]


def test_rows_of_heading_are_asked_for():
    text = "scorer,A,A\npart,head,head\ncoords,x,y\nf1.png,4.5,2\nf2.png,5,3\n"
    with pytest.raises(tensorconv.FormatError, match="'--heading 3' to join"):
        read(text)
    assert tensorconv.load("table", "A_head_x", heading=3).tolist() == [4.5, 5]


def test_times_are_spelled_alike_by_either_route():
    moments = np.array(["1900-02-28T23:59:59", "NaT", "2024-02-29T00:00:00"], "M8[ms]")
    for last in ("2024-03-01T00:00:00", "2024-03-01T00:00:00.25", "9999-12-31T00:00:00"):
        tensorconv.save("a.csv", np.append(moments, np.datetime64(last, "ms")), verify=True)
        assert Path("a.csv").read_text().split() == ["1900-02-28T23:59:59", '""', "2024-02-29T00:00:00", last]


def test_a_table_without_a_heading():
    assert read("5.1,setosa\n7,virginica\n")[0] == {"Var1": [5.1, 7], "Var2": ["setosa", "virginica"]}


def test_a_row_that_lacks_its_text_is_no_matrix_under_titles():
    assert read("a,b,c\nx,y,1\n,,3\n")[0] == {"a": ["x", None], "b": ["y", None], "c": [1, 3]}


def test_text_far_down_an_empty_column():
    assert read("a,note\n" + "1,\n" * 1000 + "2,late\n")[0]["note"][-2:] == [None, "late"]


@pytest.mark.parametrize("names", ["2019,2020,2021", "1990,2000,2005", "2020-01-22,2020-01-23,2020-01-24"])
def test_years_and_dates_as_names(names):
    columns, said = read(f"country,{names}\nPeru,1.5,2,7\nChad,3,4,1\n")
    assert list(columns) == ["country", *names.split(",")] and "took line 1" in said


def test_a_version_is_no_date():
    assert read("version,n\n2024.1.2,1\n2023.10.1,2\n")[0]["version"] == ["2024.1.2", "2023.10.1"]


def test_row_names_of_r():
    assert read('"x" "y"\n"1" 5 "a"\n"2" NA "b"\n')[0] == {"Var1": [1, 2], "x": [5, None], "y": ["a", "b"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a,b\nx,1\nZo\xeb,2\n", "line 3 is not UTF-8"),
        (b"a,gr\xf6\xdfe\nx,1\ny,2\n", "line 1 is not UTF-8"),
        ('a,b\n"x\ny",1\nz,2\nw,3\nv\n', "line 6 has 1 cell, but the first row has 2"),
        ("a,b\nx,1\ny,2,3\nz,4\nw,5\n", "line 3 has 3 cells"),
        ("a,b\nx,1\ny,2,3\n", "line 3 has 3 cells"),
        ("a,b,c\nx,1\ny,2\n", "line 1, 'a,b,c', does not fit"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote is never closed"),
    ],
)
def test_damage_is_refused_with_its_line(text, message):
    with pytest.raises(tensorconv.FormatError, match=message):
        read(text, "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        "Hello, reader.\nThis folder holds data, as you see.\nAsk us, if in doubt.\n",
        "# Results\n\n| name | score |\n| --- | --- |\n| a | 1 |\n| b | 2 |\n| c | 3 |\n",
        "".join(f"2024-01-02 10:00:0{n},123 INFO step {n} done\n" for n in range(5)),
        "".join(f"2024-01-02 10:00:0{n} | INFO | started\n" for n in range(5)),
        "".join(f"epoch {n} loss 0.{n}\n" for n in range(5)),
        "numpy\nscipy\nh5py\n",
        "int a = 1;\nint b = 2;\nreturn a + b;\n",
    ],
)
def test_prose_is_no_table(text):
    with pytest.raises(tensorconv.FormatError):
        read(text, "notes.txt")


def test_one_column_of_text_is_a_list_unless_a_table_is_asked_for():
    assert read("label\ncat\ndog\n", "a.csv", table=True)[0] == {"label": ["cat", "dog"]}
    assert list(tensorconv.load("a.csv")) == ["label", "cat", "dog"]


def test_a_table_is_written_as_its_source_was(cli):
    text = (
        "when,day,site,level,count\n"
        '2021-01-11T10:30:00.5+02:00,2021-01-11,"north, upper",0.1,9007199254740993\n'
        ',,"say ""hi""",,\n'
        '"",,,,\n'
        '2021-01-12T00:00:00+02:00,1899-12-31," ",1600000000123,-4\n'
    )
    Path("a.csv").write_text(text)
    assert cli("convert", "a.csv", "-o", "b.csv", "--strict", "--verify").status == 0
    assert Path("b.csv").read_text() == text


TEXTS = st.text('ab1 ,;\t|"\r\n#é', max_size=5)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt"])
@given(texts=st.lists(TEXTS, min_size=1, max_size=6), name=TEXTS.filter(bool))
def test_any_text_reads_back_here_and_in_the_csv_module(suffix, texts, name):
    table = pa.table({"n": range(len(texts)), name: texts})
    tensorconv.save(f"a.{suffix}", table, verify=True, verbatim=True)
    lines = io.StringIO(Path(f"a.{suffix}").read_bytes().decode(), newline="")
    rows = csv.reader(lines, delimiter={"csv": ",", "tsv": "\t", "txt": " "}[suffix])
    assert [row[1] for row in rows] == [name, *texts]


@pytest.mark.parametrize("texts", [["tench, Tinca tinca", "42"], [["a", "1"], ["01/02/2024", "b"]]])
@pytest.mark.parametrize("suffix", ["csv", "txt"])
def test_lone_texts_are_verified(texts, suffix):
    tensorconv.save(f"a.{suffix}", np.array(texts), verify=True)
    assert len(Path(f"a.{suffix}").read_text().splitlines()) == 2


def test_what_pandas_writes_across_blocks(small_blocks):
    frame = pd.DataFrame({"t": [f'line "{n}"\nand, more' for n in range(60)], "x": [*range(59), 0.5]})
    assert read(frame.to_csv(index=False))[0] == frame.to_dict("list")


def test_pandas_is_not_imported():
    Path("a.csv").write_text(PLAIN + 'x,"1,234.5",NA\n')
    steps = "tensorconv.convert('a.csv', 'a.parquet'); tensorconv.convert('a.parquet', 'b.csv')"
    done = shell(f"python -c \"import sys, tensorconv; {steps}; print('pandas' in sys.modules)\"")
    assert done.stdout == "False\n", done.stderr


@pytest.mark.parametrize(
    ("second", "output", "is_lost"),
    [("null", "a.csv", True), ('"y"', "a.csv", False), ('"y"', "a.txt", True)],
)
def test_a_missing_string_that_comes_back_empty_is_reported(second, output, is_lost, cli):
    Path("a.jsonl").write_text(f'{{"a": "x", "b": "x"}}\n{{"a": null, "b": {second}}}\n')
    assert ("missing string" in cli("convert", "a.jsonl", "-o", output).err) == is_lost
    assert Path(output).read_text().splitlines()[-1].startswith('""') == is_lost


def test_colour_codes_in_a_small_table(cli):
    Path("a.csv").write_text("a,b\n1,\x1b[31mx\n")
    assert cli("convert", "a.csv", "--to", "json", "-o", "-").json() == [{"a": 1, "b": "\x1b[31mx"}]


def test_an_empty_last_cell_after_a_quoted_one_is_missing():
    Path("a.csv").write_text('k,v\na,b\n"x,y",\n')
    assert tensorconv.load("a.csv")["v"] == ["b", None]


@pytest.mark.parametrize("count", range(30, 80, 5))
def test_a_column_with_regular_gaps_is_read_at_any_length(count):
    Path("a.csv").write_text("f\n" + '1.5\n""\n' * count)
    assert np.nansum(tensorconv.load("a.csv")) == 1.5 * count


@pytest.mark.parametrize("number", ["1.5", "10"])
def test_a_number_after_a_date_is_no_time_of_day(number, cli):
    Path("in.txt").write_text(f"date temp\n2020-01-01 {number}\n2020-01-02 {number}\n")
    done = cli("convert", "in.txt", "--to", "csv", "-o", "-")
    assert done.out == f"date,temp\n2020-01-01,{number}\n2020-01-02,{number}\n"


@pytest.mark.parametrize(("comment", "heading"), [("made by me", ""), ("volts", "volts\n")])
def test_a_comment_of_several_words_does_not_name_one_column(comment, heading, cli):
    Path("in.txt").write_text(f"# {comment}\n0\n1\n")
    assert cli("convert", "in.txt", "--to", "csv", "-o", "-").out == f"{heading}0\n1\n"


@pytest.mark.parametrize(("separator", "options"), [("\t", []), (" ", ["--heading", "1", "--strict"])])
@pytest.mark.parametrize("labels", [("geneA", "geneB"), ("1", "2")])
def test_r_gives_its_row_names_no_name_also_without_quotes(labels, separator, options, cli):
    Path("in.txt").write_text(f"s1 s2\n{labels[0]} 7 2\n{labels[1]} 3 4\n".replace(" ", separator))
    done = cli("convert", "in.txt", *options, "--table", "--to", "csv", "-o", "-")
    assert bool(options) != ("--heading 1' confirms" in done.err)
    assert done.out == f"Var1,s1,s2\n{labels[0]},7,2\n{labels[1]},3,4\n"


def test_two_years_are_names_also_above_rising_numbers(cli):
    Path("in.csv").write_text(text := "Country,Code,2019,2020\nFrance,FRA,6738,6757\nSpain,ESP,471,473\n")
    assert cli("convert", "in.csv", "--to", "csv", "-o", "-").out.replace('"', "") == text


def test_a_heading_that_is_a_name_short_of_commas_is_refused(cli):
    Path("in.csv").write_text("item,price\napple,1,50\npear,2,25\n")
    assert "does not fit the rows below" in cli("convert", "in.csv", "-o", "out.parquet").err


@pytest.mark.parametrize(
    "text", ["Alice,2000,2500\nBob,1500,1700\n", "2024-01-02 1230;on\n2024-01-03 1330;off\n"]
)
def test_a_first_row_like_the_second_is_no_heading(text, cli):
    Path("in.csv").write_text(text)
    assert len(cli("convert", "in.csv", "--to", "json", "-o", "-").json()) == 2

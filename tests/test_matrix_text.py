"""Matrices in text files: tables, PHYLIP and lists of pairs."""

import gzip
from itertools import combinations, product

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist, squareform

from krein import InputError, KreinWarning, open_matrix, read_matrix
from krein.formats import tables

D = np.array([[0, 1.5, 2], [1.5, 0, 4.25], [2, 4.25, 0]])
IDS = ["001", "Zoë b", "NA"]
TABLE = ",001,Zoë b,NA\n001,0,1.5,2\nZoë b,1.5,0,4.25\nNA,2,4.25,0\n"
BARE = "0,1.5,2\n1.5,0,4.25\n2,4.25,0\n"
PAIRS = "a b 1.5\na c 2\nb c 4.25\n"


@pytest.fixture(params=["by Arrow", "row by row", "in small batches"])
def read(request, tmp_path, monkeypatch):
    if request.param != "row by row":
        monkeypatch.setattr(tables, "_LEAST_FOR_ARROW", 0)
    if request.param == "in small batches":
        monkeypatch.setattr(tables, "_BATCH_CHARACTERS", 1)

    def read(text, name="matrix.txt", **options):
        (tmp_path / name).write_bytes(text.encode())
        return open_matrix(tmp_path / name, **options)

    return read


def assert_is(matrix, ids, values=D):
    assert matrix.symmetric
    assert matrix.source.rows.named == (ids is not None)
    assert matrix.ids.tolist() == list(ids or map(str, range(len(values))))
    assert_array_equal(np.asarray(matrix), values)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", "\t"),
        TABLE[1:].replace(",", "\t"),
        "city" + TABLE.rstrip(),
        "\ufeff" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        TABLE.replace(",", " , ").replace("\n", "\r"),
        TABLE.replace("\n", ",,\n,,,\n\n"),
        "Road distances,,,\n\n" + TABLE,
        TABLE.replace("ë", "e\N{COMBINING DIAERESIS}", 1),
        '"001" "Zoë b" "NA"\n"001" 0 1.5 2\n"Zoë b" 1.5  0 4.25\n"NA" 2\t4.25 0\n',
        '"","X001","Zoë.b","NA."\n"001",0,1.5,2\n"Zoë b",1.5,0,4.25\n"NA",2,4.25,0\n',
        TABLE.replace(",001,Zoë b,NA", ",V1,V2,V3"),
        TABLE.replace(",001,Zoë b,NA", ",0,1,2"),
        ",NA,001,Zoë b\n001,2,0,1.5\nZoë b,4.25,1.5,0\nNA,0,2,4.25\n",
        ",001,Zoë b,NA\n0,0,1.5,2\n1,1.5,0,4.25\n2,2,4.25,0\n",
        "001,Zoë b,NA\n" + BARE,
        ",001,Zoë b,NA\n001,,,\nZoë b,1.5,,\nNA,2,4.25,\n",
        ",001,Zoë b,NA\n001,0\nZoë b,1.5,0\nNA,2,4.25,0\n",
        ",001,Zoë b,NA\n001,0,1.5,2\nZoë b,NA,0,4.25\nNA,NA,NA,0\n",
        "3\n001\nZoë b\t1.5\nNA\t2\t4.25\n",
        "  3\r\n001       0 1.5 2\r\nZoë b     1.5 0\r\n 4.25\r\n\r\nNA        2 4.25 0",
    ],
)
def test_a_named_matrix_reads_the_same_however_it_was_saved(read, text):
    assert_is(read(text), IDS)


@pytest.mark.parametrize(
    "text",
    [BARE, BARE.replace(",", "\t"), BARE.replace(",", "   "), "# from NumPy\n" + BARE],
)
def test_bare_numbers_are_all_values(read, text):
    assert_is(read(text, "matrix.tsv"), None)


@pytest.mark.parametrize(
    "text",
    [
        "a,0,1.5,2\nb,1.5,0,4.25\nc,2,4.25,0\n",
        "3\na 0 1.5 2\nb 1.5 0 4.25\nc 2 4.25 0\n",
        "3\na\nb 1.5\nc 2 4.25\n",
        "3\na 0\nb 1.5 0\nc 2 4.25 0\n",
        "3\na 1.5 2\nb 4.25\nc\n",
        PAIRS,
        "from;to;km\na;b;1,5\nc;a;2\nb;c;4,25\nc;b;4,25\nb;b;0\n",
        "km,from,to\n1.5,a,b\n2,a,c\n4.25,b,c\n",
        '"","Var1","Var2","value"\n"1","a","b",1.5\n"2","a","c",2\n"3","b","c",4.25\n',
        "a\tb\t1.5\t0.01\t456/1000\na\tc\t2\t0\t4/1000\nb\tc\t4.25\t1\t0/1000\n",
    ],
)
def test_other_layouts(read, text):
    assert_is(read(text), "abc")


@pytest.mark.parametrize("text", ["\ts 1\ts 2\ns 1\t0\t3\ns 2\t3\t0\n", '"s 1"\t0 3\n"s 2"\t3 0\n'])
def test_a_number_in_an_id_is_no_value(read, text):
    assert_is(read(text), ["s 1", "s 2"], np.array([[0, 3], [3, 0]]))


def test_strict_phylip_names_may_touch_a_value_or_end_in_a_number(read):
    text = "3\nStrain 1  \nStrain 2  1.5\nabcdefghij2 4.25\n"
    assert_is(read(text), ["Strain 1", "Strain 2", "abcdefghij"])


@pytest.mark.parametrize(
    "text",
    ["3\nx 0 1.5 2\nb 1.5 0 4.25\nx 2 4.25 0\n", ",x,b,x\nx,0,1.5,2\nb,1.5,0,4.25\nx,2,4.25,0\n"],
)
def test_repeated_names_are_kept_apart_by_position(read, text):
    with pytest.warns(KreinWarning, match="'x' repeat"):
        assert_is(read(text), ["x#0", "b", "x#2"])


def test_numbered_pairs_are_not_a_table(read):
    values = pdist(np.arange(5.0)[:, None] ** 1.5)
    lines = (f"{i} {j} {v}\n" for (i, j), v in zip(combinations(range(5), 2), values, strict=True))
    assert_is(read("".join(lines)), "01234", squareform(values))


def test_pairs_with_several_numbers_need_a_choice(read):
    text = "x,y,score,d\na,b,9,1.5\na,c,8,2\nb,c,7,4.25\n".replace("x,y", "one,two")
    with pytest.raises(InputError, match="Line 2 has several numbers.*--data-column score"):
        read(text)
    assert_is(read(text, data_column="d"), "abc")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (",a,b\np,1,2\nq,3,4\n", {}),
        ("p a 1\np b 2\nq a 3\nq b 4\n", {}),
        ("a p 1\nb p 2\na q 3\nb q 4\n", {"id_column": 1}),
    ],
)
def test_new_rows_stand_against_named_columns(read, text, options):
    matrix = read(text, new_rows=True, **options)
    assert matrix.to_pandas().to_dict() == {"a": {"p": 1, "q": 3}, "b": {"p": 2, "q": 4}}


def test_squares_and_similarities_are_converted_on_request(read):
    assert_is(read("0 9\n9 0\n", values="squared"), None, np.array([[0, 3], [3, 0]]))
    with pytest.raises(InputError, match="similarities"):
        read("3 1\n1 3\n")
    assert_is(read("3 1\n1 3\n", values="similarities"), None, np.array([[0, 2], [2, 0]]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("4.25,0\n", "x,0\n"), "Line 4, column 'Zoë b': 'x' is not a number"),
        (TABLE.replace("4.25,0\n", ",0\n"), r"NaN.*d\('NA', 'Zoë b'\)"),
        (TABLE.replace(",4.25,0\n", "\n"), "4 columns, but line 4 has 2"),
        (TABLE.replace("NA,2,4.25,0\n", ""), "cut off.*first 2 rows"),
        (BARE[:-9], "cut off.*first 2 rows"),
        ("NA" + BARE[1:], r"NaN.*d\('0', '0'\)"),
        (TABLE.replace("\nNA", "\nNB"), "rows have the ids 'NB', and only its columns 'NA'"),
        ("a b 1.5\nb c 2\n", "no value for 'a' and 'c'"),
        (PAIRS + "a c 3\n", "'a', 'c' on line [24] is listed again"),
        (PAIRS + "c d\n", "line 4 has 2"),
        ("3\na 0 1.5 2\nb 1.5 0 4.25\n", "cut off: it has 2 of its 3 rows"),
        ("3\na\nb 1.5\nc 2\n", "'c' on line 4 has 1 values, but needs 2"),
        ("3\na\nb 1,5\nc 2 4\n", "line 3 has '1,5'.*--decimal ,"),
        ("2\na 0 1\nb 1 0\n" * 2, "Line 4 follows the last"),
        ("1000000000\na\nb 1\n", "far too short"),
        (">a\nACGT\n", "holds objects"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(InputError, match=f"matrix.txt. .*{message}"):
        read(text)


def test_pairs_that_differ_by_direction_stay_asymmetric(read):
    matrix = read(PAIRS + "c a 7\n")
    assert (matrix["a", "c"], matrix["c", "a"], matrix["c", "b"]) == (2, 7, 4.25)
    assert not matrix.symmetric


def test_a_short_list_that_implies_a_huge_matrix_is_refused(tmp_path):
    (tmp_path / "a.dist").write_text("".join(f"p{at} q{at} 1\n" for at in range(50_000)))
    with pytest.raises(InputError, match="budget allows 11,180 objects"):
        open_matrix(tmp_path / "a.dist")


def test_gzip_is_unpacked_unless_it_is_cut_off_or_a_bomb(tmp_path):
    path = tmp_path / "matrix.csv.gz"
    path.write_bytes(whole := gzip.compress(TABLE.encode()))
    assert_is(open_matrix(path), IDS)
    path.write_bytes(whole[:-12])
    with pytest.raises(InputError, match="cut off"):
        open_matrix(path)
    path.write_bytes(gzip.compress(b"0" * 2**22) * 1000)
    with dask.config.set({"krein.memory": "32MB"}), pytest.raises(InputError, match="unpack to"):
        open_matrix(path)


@pytest.mark.parametrize(("sep", "decimal"), list(product("\t;", ".,")))
def test_values_are_exact_across_batches(tmp_path, sep, decimal):
    values = squareform(pdist(np.random.default_rng(0).random((300, 2))))
    ids = [f"s {at}" for at in range(300)]
    pd.DataFrame(values, ids, ids).to_csv(
        tmp_path / "a.csv", sep=sep, decimal=decimal, quoting=2 * (decimal == ".")
    )
    assert_is(open_matrix(tmp_path / "a.csv"), ids, values)


def test_labels_come_from_a_column_or_from_the_ids(tmp_path):
    (tmp_path / "a.csv").write_text("id,x_1,y_2,class\nx_1,0,1,oak\ny_2,1,0,ash\n")
    assert read_matrix(tmp_path / "a.csv").labels.tolist() == ["oak", "ash"]
    assert read_matrix(tmp_path / "a.csv", label_pattern="_(.)").labels.tolist() == [1, 2]

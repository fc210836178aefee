"""String distances and alignment against their definitions and Biopython."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz import distance

from krein.errors import InputError
from krein.measures import strings
from krein.measures.alignment import Alignment
from krein.measures.objects import as_objects
from krein.measures.strings import JaroWinkler, Levenshtein
from support import assert_within_contract

BY_NAME = {kind.name: kind for kind in strings.MEASURES}
PROTEIN = "ARNDCQEGHILKMFPSTWYVX"
seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def prepared(measure, texts):
    return measure.prepare(as_objects(texts), lambda position: f"s{position}")


def fast(measure, rows, columns):
    values = measure.block(prepared(measure, rows), prepared(measure, columns))
    assert values.dtype == measure.dtype
    assert values.flags.c_contiguous
    assert values.flags.writeable
    return values


def texts(count, letters, shortest, longest, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, longest + 1, count)
    return ["".join(rng.choice(list(letters), length)) for length in lengths]


def slow_levenshtein(source, target, insert, delete, substitute):
    row = [j * insert for j in range(len(target) + 1)]
    for a in source:
        above, row = row, [row[0] + delete]
        for j, b in enumerate(target):
            row.append(
                min(above[j] + substitute * (a != b), above[j + 1] + delete, row[j] + insert)
            )
    return row[-1]


@seeded
@given(
    words=st.lists(st.text("abж😀", max_size=12), min_size=1, max_size=6),
    weights=st.tuples(*[st.integers(0, 4)] * 3),
)
def test_levenshtein_equals_the_definition(words, weights):
    measure = Levenshtein(weights=weights)
    expected = [[slow_levenshtein(a, b, *weights) for b in words] for a in words]
    assert fast(measure, words, words).tolist() == expected
    assert measure.square(as_objects(words)).tolist() == expected
    assert measure.symmetric == (weights[0] == weights[1])


def test_long_empty_and_non_latin_strings_are_exact():
    values = fast(Levenshtein(), ["", "a" * 300, "東京都"], ["", "b" * 300, "京都"])
    assert values.tolist() == [[0, 300, 2], [300, 300, 300], [3, 300, 1]]
    assert fast(Levenshtein(normalized=True), ["", "abcd"], ["", "abce"]).tolist() == [
        [0, 1],
        [1, 0.25],
    ]


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("levenshtein", "kitten", "sitting", 3),
        ("damerau_levenshtein", "ca", "abc", 2),
        ("osa", "ca", "abc", 3),
        ("osa", "ab", "ba", 1),
        ("indel", "kitten", "sitting", 5),
        ("lcs_seq", "abcd", "bcda", 1),
        ("string_hamming", "abcd", "bcdax", 5),
        ("prefix", "abcd", "abx", 2),
        ("postfix", "abcd", "xd", 3),
        ("jaro", "MARTHA", "MARHTA", 1 / 18),
        ("jaro_winkler", "MARTHA", "MARHTA", 0.7 / 18),
    ],
)
def test_by_hand(name, a, b, expected):
    assert fast(BY_NAME[name](dtype="float64"), [a], [b]) == pytest.approx(expected)


@pytest.mark.parametrize("kind", strings.MEASURES)
@pytest.mark.parametrize(("count", "longest"), [(300, 8), (40, 200)])
def test_symmetric_with_a_zero_diagonal(kind, count, longest):
    words = ["", *texts(count, "abж😀", 0, longest)]
    values = fast(kind(), words, words)
    assert (values == values.T).all()
    assert (values >= 0).all()
    assert not values.diagonal().any()
    assert (kind().square(as_objects(words)) == values).all()


def test_prefix_weight_is_passed_on():
    words = texts(30, "ab", 4, 9)
    expected = [
        [distance.JaroWinkler.distance(a, b, prefix_weight=0.25) for b in words] for a in words
    ]
    values = fast(JaroWinkler(prefix_weight=0.25), words, words)
    assert (values >= 0).all()
    assert_within_contract(values, np.array(expected))


@pytest.mark.parametrize("kind", [Levenshtein, Alignment])
def test_objects_that_are_not_strings_are_named(kind):
    for stranger in (None, np.nan, b"KLM"):
        with pytest.raises(InputError, match="object 's1' is"):
            prepared(kind(), ["KLM", stranger])
    with pytest.raises(InputError, match="column of strings"):
        prepared(kind(), np.ones((2, 2)))


@pytest.mark.parametrize("kind", [Levenshtein, Alignment])
def test_empty_batches_give_empty_blocks(kind):
    assert fast(kind(), [], ["KLM"]).shape == (0, 1)
    assert fast(kind(), ["KLM"], []).shape == (1, 0)


@pytest.mark.parametrize(
    "measure",
    [Levenshtein(weights=(1, 2, 3)), Alignment(), Alignment(matrix=np.eye(2), alphabet="AB")],
    ids=str,
)
def test_parameters_survive_json_and_pickle(measure):
    params = json.loads(json.dumps(measure.describe()["params"]))
    assert type(measure)(**params) == measure == pickle.loads(pickle.dumps(measure))


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        (Levenshtein, {"weights": [1, 1]}, "three whole numbers"),
        (Levenshtein, {"weights": [1, 1, 1.5]}, "three whole numbers"),
        (Levenshtein, {"weights": [1, -1, 1]}, "three whole numbers"),
        (Levenshtein, {"normalized": "no"}, "true or false"),
        (JaroWinkler, {"prefix_weight": 0.3}, "0 to 0.25"),
        (Alignment, {"matrix": "BLOSSUM62"}, "Did you mean 'BLOSUM62'"),
        (Alignment, {"alphabet": "ACGT"}, "matrix of your own"),
        (Alignment, {"matrix": [[1]]}, "needs an alphabet"),
        (Alignment, {"matrix": [[1, 0], [0]], "alphabet": "AB"}, "2 rows of 2"),
        (Alignment, {"matrix": [[1, 0], [2, 1]], "alphabet": "AB"}, "symmetric"),
        (Alignment, {"gap_open": -11, "gap_extend": -1}, "Gap costs"),
        (Alignment, {"gap_open": 1, "gap_extend": 2}, "Gap costs"),
    ],
)
def test_unfit_parameters_are_refused(kind, params, message):
    with pytest.raises(InputError, match=message):
        kind(**params)


def by_biopython(measure, rows, columns):
    align = pytest.importorskip("Bio.Align")
    matrices = pytest.importorskip("Bio.Align.substitution_matrices")
    if measure.alphabet:
        matrix = matrices.Array(measure.alphabet, 2, np.array(measure.matrix))
    else:
        matrix = matrices.load(measure.matrix)
    aligner = align.PairwiseAligner(
        mode="local" if measure.local else "global",
        substitution_matrix=matrix,
        open_gap_score=-measure.gap_open,
        extend_gap_score=-measure.gap_extend,
    )
    own = {text: sum(matrix[a, a] for a in text) for text in {*rows, *columns}}
    values = [[(own[a] + own[b]) / 2 - aligner.score(a, b) for b in columns] for a in rows]
    return np.maximum(values, 0)


def check_alignment(measure, rows, columns):
    expected = by_biopython(measure, rows, columns)
    np.testing.assert_allclose(fast(measure, rows, columns), expected, rtol=2e-7, atol=1e-7)


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("gaps", [(11, 1), (10, 0.5), (0, 0), (3, 3), (20_000, 1)])
@pytest.mark.parametrize(
    ("matrix", "letters"), [("BLOSUM62", PROTEIN), ("NUC.4.4", "ACGTN"), ("BENNER22", PROTEIN[:-1])]
)
def test_alignment_agrees_with_biopython(matrix, letters, gaps, local):
    measure = Alignment(matrix=matrix, gap_open=gaps[0], gap_extend=gaps[1], local=local)
    sequences = texts(4, letters, 190, 420) + texts(40, letters, 1, 30)
    sequences.append(sequences[0][:50] + sequences[0][70:])
    check_alignment(measure, sequences[:1] + sequences[-5:], sequences)


@seeded
@given(
    sequences=st.lists(st.text("ABC", min_size=1, max_size=15), min_size=1, max_size=5),
    seed=st.integers(0, 999),
    local=st.booleans(),
    rounded=st.booleans(),
)
def test_any_matrix_gives_a_dissimilarity(sequences, seed, local, rounded):
    rng = np.random.default_rng(seed)
    half = rng.normal(0, 3, (3, 3)).round(0 if rounded else 15)
    extend, opening = sorted(rng.integers(0, 5, 2).tolist())
    measure = Alignment(
        matrix=half + half.T, alphabet="ABC", gap_open=opening, gap_extend=extend, local=local
    )
    check_alignment(measure, sequences, sequences)
    values = fast(measure, sequences, sequences)
    assert (values == values.T).all()
    assert not values.diagonal().any()


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("length", [2184, 2185, 2520, 2521, 3100])
def test_scores_at_the_edge_of_int16_are_exact(length, local):
    sequences = ["W" * length, "W" * (length - 1) + "A"]
    values = fast(Alignment(local=local), sequences[:1], sequences)
    assert values.tolist() == [[0, 7.5 if local else 10.5]]


def test_alignment_ignores_case_and_keeps_wildcards_at_zero():
    assert fast(Alignment(), ["mkxxxlw"], ["MKXXXLW"]) == 0
    assert fast(Alignment(matrix="ednafull"), ["acgnnnu"], ["ACGNNNU", "ACGNNNT"]).tolist() == [
        [0, 0]
    ]
    both_cases = Alignment(matrix=[[1, 0], [0, 1]], alphabet="aA")
    assert fast(both_cases, ["a"], ["a", "A"]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("matrix", "sequences", "message"),
    [
        (None, ["MKLV", "MK-V"], "'s1' has '-' at position 3"),
        (None, ["MKLV"] * 5000 + ["MKЖ"], "'s5000' has 'Ж' at position 3"),
        (None, ["MKLV", ""], "'s1' is empty"),
        (None, ["acgtacgtnn", "ACGU"], "look like DNA"),
        ("EDNAFULL", ["ACGT", "MKLV"], "'s1' has 'L'"),
    ],
)
def test_unfit_sequences_are_named(matrix, sequences, message):
    with pytest.raises(InputError, match=message):
        prepared(Alignment(matrix=matrix), sequences)


def test_naming_a_protein_matrix_allows_peptides_that_look_like_dna():
    assert fast(Alignment(matrix="BLOSUM62"), ["GATTACA"], ["GATTACA"]) == 0


def test_long_strings_are_exact_whichever_way_a_block_is_turned():
    from rapidfuzz.distance.Levenshtein import distance

    rng = np.random.default_rng(0)
    words = np.array(
        ["".join(rng.choice(list("abc"), n)) for n in rng.integers(300, size=150)], "O"
    )
    expected = [[distance(a, b) for b in words[70:]] for a in words[:70]]
    assert np.array_equal(Levenshtein().block(words[:70], words[70:]), expected)

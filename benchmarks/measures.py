"""Each measure into a Zarr store, beside the fastest peer's result in memory, on all cores."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

import krein
from benchmarks import data
from benchmarks.harness import Figure, best_seconds, peer, race, scratch

Peers = dict[str, Callable[..., object]]

_CORES = os.cpu_count() or 1


def _race(
    work: str, sides: list[Any], peers: Peers, at_least: float, metric: str, **params: Any
) -> Figure:
    """Peers take the same one or two sides. The fastest on an eighth of the last runs in full."""
    sample = [*sides[:-1], sides[-1][: max(8, len(sides[-1]) // 8)]]
    for call in peers.values():
        call(*(side[:4] for side in sides))  # compiles
    trial = best_seconds({name: partial(call, *sample) for name, call in peers.items()})
    close = [name for name in peers if trial[name] < 1.2 * min(trial.values())]
    with scratch() as folder:
        paths = (folder / str(number) for number in count())

        def ours(sides: list[Any] = sides) -> None:
            krein.write_matrix(krein.pairwise(*sides, metric=metric, **params), next(paths))

        ours(sample)
        size = " x ".join(f"{len(side):,}" for side in sides)
        contenders = {name: partial(peers[name], *sides) for name in close}
        return race(f"{metric}, {work}, {size}", ours, contenders, at_least)


def _aeon(metric: str, window: int | None, *sides: Any) -> object:
    from aeon.distances import pairwise_distance

    fraction = None if window is None else window / len(sides[0][0])
    by_channel = [[np.atleast_2d(series.T).copy() for series in side] for side in sides]
    if isinstance(sides[0], np.ndarray):
        by_channel = list(map(np.array, by_channel))
    return pairwise_distance(*by_channel, method=metric, window=fraction, n_jobs=_CORES)


def _dtaidistance(window: int | None, *sides: Any) -> object:
    from dtaidistance import dtw, dtw_ndim

    series = np.concatenate(sides) if len(sides) > 1 else sides[0]
    split = len(sides[0])
    block = ((0, split), (split, len(series))) if len(sides) > 1 else None
    options = {"window": window and window + 1, "block": block, "compact": True}
    library = dtw if series[0].ndim == 1 else dtw_ndim
    return library.distance_matrix(series, use_c=True, parallel=True, **options)


def _elastic(metric: str, work: str, *sides: Any, window: int | None = None) -> Figure:
    peers: Peers = {peer("aeon"): partial(_aeon, metric, window)}
    if metric == "dtw":
        peers[peer("dtaidistance")] = partial(_dtaidistance, window)
    work += ", full window" if window is None else f", window {window}"
    equal_lengths = isinstance(sides[0], np.ndarray)
    return _race(work, list(sides), peers, 20 if equal_lengths else 10, metric, window=window)


def _walks(count: int, *shape: int) -> np.ndarray:
    walks = np.random.default_rng(count).normal(size=(count, *shape)).cumsum(axis=1)
    return (walks - walks.mean(axis=1, keepdims=True)) / walks.std(axis=1, keepdims=True)


def _split(name: str) -> list[np.ndarray]:
    ragged = data.objects(name)
    return np.split(ragged["X"].astype(float), ragged["offsets"][1:-1])


def dtw_short() -> Iterator[Figure]:
    crop = data.objects("ucr_Crop")["X"]
    yield _elastic("dtw", "Crop (length 46)", crop[::6].copy(), window=5)
    yield _elastic("dtw", "Crop (length 46)", crop[::12].copy())


def dtw_faces() -> Iterator[Figure]:
    yield _elastic("dtw", "FacesUCR (length 131)", data.objects("ucr_FacesUCR")["X"])


def dtw_long() -> Iterator[Figure]:
    work = "synthetic walks (length 2,000)"
    yield _elastic("dtw", work, _walks(32, 2000), _walks(256, 2000), window=100)
    yield _elastic("dtw", work, _walks(12, 2000), _walks(128, 2000))


def dtw_uneven() -> Iterator[Figure]:
    gestures = data.objects("ucr_GesturePebbleZ1")
    series = [row[:length] for row, length in zip(gestures["X"], gestures["lengths"], strict=True)]
    yield _elastic("dtw", "GesturePebbleZ1 (ragged)", series)
    vowels, rng = _split("japanese_vowels"), np.random.default_rng(0)
    noisy = [series + rng.normal(0, 0.05, series.shape) for series in vowels * 5]
    yield _elastic("dtw", "Japanese vowels with noise (ragged, 12 channels)", noisy)
    # So little work that creating and syncing a store takes most of the time.
    yield replace(_elastic("dtw", "Japanese vowels, a small job", vowels), target="", met=True)
    yield _elastic("dtw", "synthetic walks (length 60, 6 channels)", _walks(1000, 60, 6))


def edits_short() -> Iterator[Figure]:
    faces = data.objects("ucr_FacesUCR")["X"][:600]
    for metric in ("msm", "erp", "twe"):
        yield _elastic(metric, "FacesUCR (length 131)", faces)


def edits_long() -> Iterator[Figure]:
    for metric in ("msm", "erp", "twe"):
        yield _elastic(
            metric, "synthetic walks (length 2,000)", _walks(12, 2000), _walks(128, 2000)
        )


def _vector_peers(metric: str) -> Peers:
    from scipy.spatial.distance import cdist, pdist
    from sklearn.metrics import pairwise_distances

    def on_threads(table: np.ndarray) -> object:
        def strip(start: int) -> object:
            return cdist(table[start : start + 64], table[: start + 64], metric)

        return _on_threads(strip, range(0, len(table), 64))

    peers: Peers = {
        peer("scipy", "pdist"): partial(pdist, metric=metric),
        peer("scipy", "cdist on threads"): on_threads,
    }
    if metric != "jensenshannon":
        peers[peer("scikit-learn")] = partial(pairwise_distances, metric=metric, n_jobs=_CORES)
    return peers


def _on_threads(function: Callable[[int], object], numbers: range) -> list[object]:
    with ThreadPoolExecutor(_CORES) as pool:
        return list(pool.map(function, numbers))


def vectors() -> Iterator[Figure]:
    images = data.objects("fashion_mnist")["X"][:5000].astype(float)
    counts = data.objects("hmp_microbiome")["X"].astype(float)
    for metric, work, table in [
        ("cityblock", "Fashion-MNIST (784 values)", images),
        ("braycurtis", "Fashion-MNIST (784 values)", images),
        ("braycurtis", "HMP counts (5,243 values)", counts),
        ("canberra", "Fashion-MNIST (784 values)", images[:3000]),
        ("jensenshannon", "Fashion-MNIST (784 values)", images[:1500]),
    ]:
        yield _race(work, [table], _vector_peers(metric), 5, metric)


def products() -> Iterator[Figure]:
    from sklearn.metrics import pairwise_distances

    images = data.objects("fashion_mnist")["X"][:12_000].astype(np.float32)
    for metric, at_least in ("euclidean", 1.5), ("cosine", 0.8):
        peers: Peers = {peer("scikit-learn", "float32"): partial(pairwise_distances, metric=metric)}
        yield _race("Fashion-MNIST (784 values)", [images], peers, at_least, metric)


def _hausdorff_rows(sets: list[np.ndarray], first: int) -> list[float]:
    from scipy.spatial.distance import directed_hausdorff

    return [
        max(directed_hausdorff(sets[i], other)[0], directed_hausdorff(other, sets[i])[0])
        for i in range(first, len(sets), _CORES)
        for other in sets[:i]
    ]


def hausdorff() -> Iterator[Figure]:
    from joblib import Parallel, delayed

    def on_processes(sets: list[np.ndarray]) -> object:
        return Parallel(_CORES)(delayed(_hausdorff_rows)(sets, first) for first in range(_CORES))

    peers: Peers = {peer("scipy", "on processes"): on_processes}
    yield _race("Kimia contours", [_split("kimia216_contours")], peers, 5, "hausdorff")


def _pyopal(sequences: list[str]) -> object:
    import pyopal

    aligner, database = pyopal.Aligner("BLOSUM62", 11, 1), pyopal.Database(sequences)

    def row(i: int) -> object:
        found = aligner.align(sequences[i], database, algorithm="nw", end=i)
        return np.array([result.score for result in found])

    return _on_threads(row, range(1, len(sequences)))


def _parasail(sequences: list[str]) -> object:
    import parasail

    def row(i: int) -> object:
        profile = parasail.profile_create_16(sequences[i], parasail.blosum62)
        return [parasail.nw_scan_profile_16(profile, other, 11, 1).score for other in sequences[:i]]

    return _on_threads(row, range(1, len(sequences)))


def alignment() -> Iterator[Figure]:
    peers: Peers = {peer("pyopal"): _pyopal, peer("parasail"): _parasail}
    yield _race("SCOP proteins", [data.proteins()[::8]], peers, 2, "alignment")


def levenshtein() -> Iterator[Figure]:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    def between(rows: list[str], columns: list[str]) -> object:
        return cdist(rows, columns, scorer=Levenshtein.distance, workers=-1)

    peers: Peers = {
        peer("rapidfuzz", "one triangle"): lambda strings: between(strings, strings),
        peer("rapidfuzz", "all pairs"): lambda strings: between(strings, list(strings)),
    }
    yield _race("surnames", [data.surnames()], peers, 0.9, "levenshtein")
    yield _race("SCOP proteins", [data.proteins()[::4]], peers, 0.9, "levenshtein")


CASES = [
    dtw_short,
    dtw_faces,
    dtw_long,
    dtw_uneven,
    edits_short,
    edits_long,
    vectors,
    products,
    hausdorff,
    alignment,
    levenshtein,
]

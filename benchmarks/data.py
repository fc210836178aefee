"""The real data that several suites use."""

import gzip

import numpy as np

from benchmarks.harness import data_path


def objects(name: str) -> dict[str, np.ndarray]:
    with np.load(data_path(f"objects/{name}.npz")) as file:
        return dict(file)


def surnames() -> list[str]:
    with gzip.open(data_path("objects/surnames.tsv.gz"), "rt", encoding="utf-8") as file:
        return [line.rstrip("\n").split("\t")[2] for line in file][1:]


def proteins() -> list[str]:
    with gzip.open(data_path("objects/scop40.fasta.gz"), "rt") as file:
        return ["".join(entry.split("\n")[1:]).upper() for entry in file.read().split(">")[1:]]


def synthetic_crop(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic series and labels: Crop's, drawn at random, smoothly warped in time, with noise."""
    crop, rng = objects("ucr_Crop"), np.random.default_rng(seed)
    series, length = crop["X"].astype(np.float32), crop["X"].shape[1]
    drawn = rng.integers(len(series), size=count)
    made = np.empty((count, length), np.float32)
    steps = np.arange(length)
    for start in range(0, count, 50_000):
        some = drawn[start : start + 50_000, None]
        times = steps + rng.uniform(-2, 2, some.shape) * np.sin(np.pi * steps / (length - 1))
        left = np.floor(times).astype(int).clip(0, length - 2)
        share = times - left
        warped = (1 - share) * series[some, left] + share * series[some, left + 1]
        made[start : start + len(some)] = warped + rng.normal(0, 0.01, warped.shape)
    return made, crop["y"][drawn]

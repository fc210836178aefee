import json
import re
import shutil
import time
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import krein
from krein.formats.rows import read_rows
from krein.storage.location import location_of
from krein_flows import lease
from krein_flows.updates import arrivals, update
from processes import running, wait_for
from support import files_in, krein_command, refusal, succeed, waves, write_table

pytestmark = pytest.mark.usefixtures("prefect_server")


class Site:
    """A job file, its inbox and its results."""

    def __init__(self, folder, settings="", serve=""):
        self.inbox, self.out, self.job = folder / "inbox", folder / "out", folder / "job.toml"
        self.inbox.mkdir()
        text = f'input = "inbox"\nout = "out"\nmetric = "dtw"\ncomponents = 3\n{settings}\n'
        self.job.write_text(f"{text}[serve]\n{serve}")

    def add(self, name, count, labelled=True, classes=3, shift=0):
        series, labels = waves(count, classes=classes, seed=list(name.encode()))
        write_table(self.inbox / f"{name}.csv", series + shift, labels if labelled else None, name)
        return series, labels

    def update(self):
        return succeed("serve", self.job, "--once")

    def refused(self):
        """The message of an update that must change nothing."""
        before = files_in(self.out)
        message = refusal("serve", self.job, "--once")
        assert files_in(self.out) == before
        return message

    @property
    def matrix(self):
        return krein.open_matrix(self.out / "matrix.zarr")

    @property
    def versions(self):
        return len(list(self.out.glob("model.zarr/commits/*/zarr.json")))


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(arrivals, "_STILL_SECONDS", 0)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    assert site.update()["new_objects"] == 0
    site.add("a", 15)
    assert site.update()["model"] == "published"
    return site


def test_new_objects_are_appended_embedded_classified_and_learned_from(site):
    old = files_in(site.out / "matrix.zarr")
    first = krein.load_model(site.out / "model.zarr")
    series, _ = site.add("b", 120)
    outcome = site.update()
    assert (outcome["new_objects"], outcome["model"], site.versions) == (120, "published", 2)
    assert outcome["candidate_error"] <= outcome["current_error"]
    assert files_in(site.out / "matrix.zarr").items() > old.items()
    assert (
        pd.read_csv(outcome["predictions"])["prediction"].tolist() == first.predict(series).tolist()
    )
    assert pd.read_parquet(site.out / "embedding.parquet")["id"].tolist() == list(site.matrix.ids)
    assert (
        len(krein.load_model(site.out / "model.zarr").anchors_.ids)
        == 135 - outcome["n_judging"]
        == 75
    )
    kept = krein.load_model(site.out / "model.zarr", version=1)
    assert np.array_equal(kept.coef_, first.coef_)
    assert json.loads((site.out / "summary.json").read_text())["n_objects"] == 135
    before = files_in(site.out)
    assert site.update() == {"new_objects": 0, "model": "unchanged", "warnings": []}
    assert files_in(site.out) == before


def test_a_file_of_numbers_alone_keeps_the_spelling_of_its_classes(tmp_path):
    site, names = Site(tmp_path), np.array(["1.0", "2.0", "other"])
    for name, count, classes in ("a", 60, 3), ("b", 120, 2):
        series, numbers = waves(count, classes=classes, seed=count)
        write_table(site.inbox / f"{name}.csv", series + 9 * numbers[:, None], names[numbers], name)
        outcome = site.update()
    assert (outcome["current_error"], outcome["model"]) == (0, "published")
    assert krein.load_model(site.out / "model.zarr").classes_.tolist() == names.tolist()
    (site.inbox / "b.csv").write_text((site.inbox / "b.csv").read_text() + "\n")
    assert site.update()["new_objects"] == 0


def test_too_few_new_labels_wait_for_more(site):
    site.add("b", 25)
    assert site.update()["model"] == "waiting"
    series, _ = site.add("c", 50, labelled=False)
    assert (site.update()["model"], site.versions) == ("unchanged", 1)
    placed = pd.read_parquet(site.out / "embedding.parquet").set_index("id")[-50:]
    embedding = krein.load_model(site.out / "embedding.zarr")
    np.testing.assert_allclose(placed, embedding.transform(series), atol=1e-3)
    site.add("d", 25)
    assert site.update()["new_labels"] == 50


def test_a_worse_model_is_not_published(tmp_path):
    site = Site(tmp_path)
    site.add("a", 90)
    site.update()
    site.job.write_text("prototypes = 2\n" + site.job.read_text())
    site.add("b", 90)
    model = files_in(site.out / "model.zarr")
    outcome = site.update()
    assert outcome["candidate_error"] > outcome["current_error"]
    assert (outcome["model"], files_in(site.out / "model.zarr")) == ("rejected", model)


@pytest.mark.parametrize(
    "text", ["id,t0,t1\nx,1,2\ny,1\n", "id,t0,t1\nx,1,inf\n", "id,weight\nx,1\n", "\0\1"]
)
def test_a_malformed_file_fails_by_name_and_changes_nothing(site, text):
    site.add("b", 50)
    (site.inbox / "broken.csv").write_text(text)
    assert "broken.csv" in site.refused()
    (site.inbox / "broken.csv").unlink()
    assert site.update()["new_objects"] == 50


def test_changed_objects_and_labels_fail_and_removed_ones_are_reported(site):
    path = site.inbox / "a.csv"
    table = pd.read_csv(path)
    table.assign(t3=table["t3"].mask(table["id"] == "a4", 9)).to_csv(path, index=False)
    assert "'a4'" in site.refused()
    table.assign(label=table["label"].mask(table["id"] == "a5", 0)).to_csv(path, index=False)
    assert "labels of 'a5'" in site.refused()
    table.replace({"id": {"a14": "late"}}).to_csv(path, index=False)
    outcome = site.update()
    assert (outcome["new_objects"], "'a14' were removed" in outcome["warnings"][0]) == (1, True)
    path.unlink()
    assert "removed from 'a.csv'" in site.update()["warnings"][0]
    assert (len(site.matrix), site.update()["warnings"]) == (16, [])


def test_a_file_without_a_last_line_break_waits_until_it_has_one_or_is_old(tmp_path):
    site = Site(tmp_path)
    np.savetxt(site.inbox / "a.csv", waves(15)[0], delimiter=",")
    site.update()
    for name in "bc":
        (site.inbox / f"{name}.csv").write_text("0.5,7,3\n4,5,12")
    np.save(site.inbox / "d.npy", np.ones((1, 3)))
    assert site.update()["new_objects"] == 1
    assert "b.csv has no last line break" in site.update()["warnings"][0]
    (site.inbox / "b.csv").write_text("0.5,7,3\n4,5,1234.5\n")
    with mock.patch.object(arrivals, "_OPEN_LINE_SECONDS", 0):
        assert site.update()["warnings"] == []
    assert site.matrix.source.rows.objects_at(np.array([17, 19]))[:, -1].tolist() == [1234.5, 12]
    (site.inbox / "e.tmp").write_text("1,2,3\n4,5,6")
    time.sleep(0.05)  # a tick of the file system's clock
    (site.inbox / "e.tmp").rename(site.inbox / "e.csv")
    assert site.update()["new_objects"] == 2


def test_a_file_whose_writer_goes_on_during_the_update_waits(site):
    def read_and_grow(path, *arguments, read=arrivals.read_one):
        file = read(path, *arguments)
        site.add("b", 20)
        return file

    site.add("b", 10)
    with mock.patch.object(arrivals, "read_one", read_and_grow):
        assert site.update()["new_objects"] == 0
    assert site.update()["new_objects"] == 20


def test_a_changed_file_fails_every_update_but_holds_up_no_other(site):
    site.add("b", 10)
    site.update()
    site.add("a", 15, shift=1)
    pd.read_csv(path := site.inbox / "b.csv").assign(label=7).to_csv(path, index=False)
    for name, total in ("c", 35), ("d", 45):
        site.add(name, 10)
        message = refusal("serve", site.job, "--once")
        assert re.search(r"labels of 'b0'.* in b.csv .* values of 'a0'.* in a.csv", message)
        assert len(site.matrix) == len(pd.read_parquet(site.out / "embedding.parquet")) == total
    site.add("a", 15)
    site.add("b", 10)
    assert site.update() == {"new_objects": 0, "model": "unchanged", "warnings": []}


def test_a_cut_or_changed_table_of_labels_is_not_taken_and_holds_up_no_file(tmp_path):
    site, table = Site(tmp_path, 'labels = "labels.csv"'), tmp_path / "labels.csv"
    site.add("a", 15, labelled=False)
    text = "id,label\n" + "".join(f"a{at},{10 + at % 3}\n" for at in range(15))
    table.write_text(text[:-2])
    assert site.update()["new_objects"] == 0
    table.write_text(text)
    site.update()
    assert krein.load_model(site.out / "model.zarr").classes_.tolist() == [10, 11, 12]
    table.write_text(text.replace("a0,10", "a0,11"))
    site.add("b", 10, labelled=False)
    assert "labels of 'a0' in" in refusal("serve", site.job, "--once")
    assert len(site.matrix) == 25


@pytest.mark.parametrize("first", [["serve", "--once"], ["run"]])
def test_a_file_without_ids_is_known_by_its_objects(first, tmp_path):
    site, series = Site(tmp_path), waves(40)[0]

    def save(name, start, stop):
        np.savetxt(site.inbox / name, series[start:stop], delimiter=",")

    def new_ids():
        before = len(site.matrix)
        assert site.update()["warnings"] == []
        return site.matrix.ids[before:].tolist()

    save("a.csv", 0, 15)
    succeed(first[0], site.job, *first[1:])
    (site.inbox / "a.csv").rename(site.inbox / "b.csv")
    assert new_ids() == []
    save("b.csv", 0, 16)
    save("a.csv", 20, 22)
    assert new_ids() == ["a.csv#2:0", "a.csv#2:1", "a.csv:15"]
    # Rotated as a log is, after it has grown once more.
    save("c.csv", 20, 23)
    save("a.csv", 30, 31)
    assert new_ids() == ["a.csv#3:0", "a.csv#2:2"]
    save("copy.csv", 30, 31)
    assert new_ids() == ["copy.csv:0"]
    save("b.csv", 1, 17)
    assert "'a.csv:0'" in site.refused()


def test_a_table_of_labels_is_told_the_ids_that_a_renamed_file_keeps(tmp_path):
    site = Site(tmp_path, 'labels = "labels.csv"')
    np.savetxt(site.inbox / "a.csv", waves(15)[0], delimiter=",")
    rows = (f"a.csv:{at},{at % 3}\n" for at in range(15))
    (tmp_path / "labels.csv").write_text("id,label\n" + "".join(rows))
    site.update()
    (site.inbox / "a.csv").rename(site.inbox / "b.csv")
    np.savetxt(site.inbox / "a.csv", waves(5, seed=1)[0], delimiter=",")
    assert re.search("'a.csv#2:0'.*labels.csv.*'a.csv:0'", " ".join(site.update()["warnings"]))


def test_a_first_column_of_unknown_classes_is_not_guessed_to_be_labels(tmp_path):
    site, (series, labels) = Site(tmp_path), waves(60)

    def save(name, first):
        np.savetxt(site.inbox / name, np.column_stack([first, series]), "%g", "\t")
        return site.inbox / name

    known = save("a.tsv", labels)
    site.update()
    strange, model = save("b.tsv", np.resize([-9, 9, 1], 60)), site.out / "model.zarr"
    for message in (
        site.refused(),
        refusal("predict", model, strange),
        refusal("train", known, "--metric", "dtw", "--test", strange, "--out", tmp_path / "other"),
    ):
        assert re.search("b.tsv: .*'-9', '9'.*--label-column 0.*--label-column none", message)
    expected = succeed("predict", model, known)
    assert succeed("predict", model, strange, "--label-column", 0) == expected
    np.savez(tmp_path / "named.npz", X=np.loadtxt(known)[:, 1:], y=labels + 9)
    assert succeed("predict", model, tmp_path / "named.npz") == expected
    site.job.write_text("label_column = 0\n" + site.job.read_text())
    assert site.update()["new_objects"] == 60


def test_removed_objects_are_erased_in_the_way_that_the_warning_says(site):
    def is_kept():
        return any(b"secret7" in path.read_bytes() for path in files_in(site.out / "matrix.zarr"))

    site.add("secret", 10)
    site.update()
    (site.inbox / "secret.csv").unlink()
    assert "delete matrix.zarr, embedding.zarr and model.zarr" in site.update()["warnings"][0]
    assert is_kept()
    for store in list(site.out.glob("*.zarr")):
        shutil.rmtree(store)
    assert succeed("run", site.job, "--overwrite")["n_objects"] == 15
    assert (is_kept(), site.update()["warnings"]) == (False, [])


def test_labels_may_come_later_in_a_table(tmp_path):
    site = Site(tmp_path, 'labels = "labels.csv"')
    labels = site.add("a", 120, labelled=False)[1]
    table = pd.DataFrame({"id": [f"a{at}" for at in range(120)], "label": labels})
    table[:12].to_csv(tmp_path / "labels.csv", index=False)
    site.update()
    table[::-1].to_csv(tmp_path / "labels.csv", index=False)
    outcome = site.update()
    assert (outcome["new_objects"], outcome["new_labels"]) == (0, 108)
    assert outcome["candidate_error"] < 0.2


def test_an_update_reads_the_label_table_once_and_only_by_id(tmp_path):
    site, table = Site(tmp_path, 'labels = "labels.csv"'), tmp_path / "labels.csv"
    rows = "".join(f"{name}{at},{at % 3}\n" for name in "abcd" for at in range(9))
    table.write_text(f"id,label\n{rows}")
    for names in ("ab", "cd"):
        for name in names:
            site.add(name, 9, labelled=False)
        with mock.patch("krein.formats.labels.read_rows", wraps=read_rows) as reads:
            assert site.update()["new_objects"] == 18
        assert (reads.call_count, site.versions) == (1, 1)
    site.add("e", 9, labelled=False)
    table.write_text("label\n" + "0\n1\n2\n" * 15)
    assert "It has no ids" in site.refused()


def test_only_a_new_class_or_far_objects_add_landmarks_up_to_the_cap(tmp_path):
    site = Site(tmp_path, "landmarks = 30", "max_landmarks = 45")
    site.add("a", 200)
    site.update()
    site.add("b", 30)
    assert site.update()["new_landmarks"] == 0
    site.add("c", 80, classes=4)
    outcome = site.update()
    assert (outcome["new_landmarks"] >= 10, outcome["model"]) == (True, "published")
    assert 3 in krein.load_model(site.out / "model.zarr").classes_
    site.add("far", 30, labelled=False, shift=5)
    assert "cap of 45 landmarks" in site.update()["warnings"][0]
    assert site.matrix.shape == (340, 45)


def test_a_run_is_adopted_and_then_not_run_over(tmp_path):
    site = Site(tmp_path)
    site.add("a", 15)
    succeed("run", site.job)
    site.add("b", 60)
    outcome = site.update()
    assert (outcome["new_objects"], outcome["new_labels"]) == (60, 60)
    (site.inbox / "b.csv").unlink()
    assert "kept up to date by `krein serve`" in refusal("run", site.job)
    assert succeed("run", site.job, "--overwrite")["n_objects"] == 15
    assert site.update()["warnings"] == []


@pytest.mark.parametrize("step", ["append_objects", "retrain", "results.publish_model"])
def test_an_interrupted_update_is_finished_by_the_next(site, step, monkeypatch):
    def stop_after(*arguments, **options):
        original(*arguments, **options)
        raise krein.StoreError("The power is off.")

    owner = update.results if "." in step else update
    original = getattr(owner, name := step.rpartition(".")[2])
    series, _ = site.add("b", 120)
    expected = krein.load_model(site.out / "model.zarr").predict(series)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, stop_after)
        assert "power" in refusal("serve", site.job, "--once")
    site.update()
    (predictions,) = site.out.glob("predictions/*")
    assert pd.read_csv(predictions)["prediction"].tolist() == expected.tolist()
    assert (len(site.matrix), site.versions) == (135, 2)


def test_copies_of_known_objects_judge_no_model(tmp_path):
    site = Site(tmp_path)
    table = write_table(site.inbox / "a.csv", *waves(60))
    site.update()
    write_table(table.with_name("again.csv"), *waves(60), prefix="copy")
    assert site.update()["model"] == "waiting"


def test_arrivals_may_lack_the_label_column_and_a_fraction_is_one_more_class(tmp_path):
    site = Site(tmp_path, 'label_column = "label"')
    site.add("a", 60)
    site.update()
    site.add("b", 10, labelled=False)
    assert len(pd.read_csv(site.update()["predictions"])) == 10
    series, labels = waves(60, seed=1)
    write_table(site.inbox / "c.csv", series, np.append(labels[:-1], 2.5), "c")
    assert site.update()["current_error"] < 0.3


def test_a_first_run_that_fails_is_tried_anew_with_the_files_there_are_then(tmp_path):
    site = Site(tmp_path)
    write_table(site.inbox / "a.csv", np.ones((10, 24)), np.arange(10) % 2)
    assert "coincide" in refusal("serve", site.job, "--once")
    (site.inbox / "a.csv").unlink()
    site.add("b", 30)
    assert site.update() == {"new_objects": 30, "model": "published", "warnings": []}


def test_runs_do_not_overlap(site, monkeypatch):
    monkeypatch.setattr(lease, "_RENEWAL_SECONDS", 0.1)
    site.add("b", 10)
    with lease.lease(location_of(site.out)):
        assert "Another run" in site.update()["warnings"][0]
        assert "Another run" in refusal("run", site.job, "--overwrite")
    assert site.update()["new_objects"] == 10


def test_the_lease_of_a_silent_host_expires(site, monkeypatch):
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 0.2)
    holder = {"host": "elsewhere", "pid": 1, "started": 0}
    location_of(site.out).write(".lease/00000001", json.dumps(holder).encode())
    site.add("b", 10)
    assert site.update()["new_objects"] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "Give one schedule"), (("--cron", "hourly"), "no cron"), (("--interval", 0), "a second")],
)
def test_a_bad_schedule_is_refused(options, message, tmp_path):
    assert message in refusal("serve", Site(tmp_path).job, *options)


@pytest.mark.slow
def test_a_prefix_on_s3_is_served(s3, tmp_path):
    text = f'input = "{s3.url("inbox/")}"\nout = "{s3.url("out")}"\nmetric = "dtw"'
    (tmp_path / "job.toml").write_text(text)
    for name, count in (("a", 15), ("b", 120)):
        table = write_table(tmp_path / name, *waves(count, seed=count), prefix=name)
        s3.client().put(f"inbox/{name}.csv", table.read_bytes())
        outcome = succeed("serve", tmp_path / "job.toml", "--once")
        assert (outcome["new_objects"], outcome["model"]) == (count, "published")
    assert succeed("serve", tmp_path / "job.toml", "--once")["new_objects"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("server", ["configured", "its own"])
def test_a_real_schedule_publishes_and_fails_by_name(site, server, tmp_path):
    old = files_in(site.out / "matrix.zarr")
    environment = {"PREFECT_API_URL": None} if server == "its own" else {}
    environment["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = None  # which --once has set here
    command = krein_command("serve", site.job, "--interval", 10)
    with running(command, tmp_path / "first", **environment) as process:
        site.add("b", 120)
        wait_for(lambda: "Model: published" in process.log.read_text(), process)
        assert (len(site.matrix), site.versions) == (135, 2)
        assert files_in(site.out / "matrix.zarr").items() > old.items()
        # Killed in the midst of a run, which must not keep the next from starting.
        begun = process.log.read_text().count("Beginning flow run")
        (site.inbox / "broken.csv").write_text("id,t0,t1\nx,1,2\ny,1\n")
        wait_for(lambda: process.log.read_text().count("Beginning flow run") > begun, process)
    kept = [files_in(site.out / name) for name in ("matrix.zarr", "model.zarr")]
    with running(command, tmp_path / "second", **environment) as process:
        wait_for(lambda: "state Failed" in process.log.read_text(), process)
        assert "broken.csv" in process.log.read_text()
    assert [files_in(site.out / name) for name in ("matrix.zarr", "model.zarr")] == kept

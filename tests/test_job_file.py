import pytest
from typer.main import get_command

import krein
from krein_flows import Job, read_job
from krein_flows.cli import app
from support import refusal, succeed, waves, write_table

START = 'input = "in"\nout = "out"\n'


def test_every_option_of_the_command_is_a_key():
    options = {option.name for option in get_command(app).commands["run"].params}
    assert options - {"as_json", "param"} == set(Job.model_fields) - {"params", "serve"}


def test_paths_start_at_the_file_and_options_override_it(tmp_path, monkeypatch):
    text = 'input = "data/*.csv"\r\nout = "s3://a/b"\r\nmetric = "twe"\r\n[params]\r\nnu = 1\r\n'
    (tmp_path / "job.toml").write_text(text, "utf-8-sig")
    monkeypatch.chdir(tmp_path.parent)
    job = read_job(tmp_path / "job.toml", test="t.csv", params={"lmbda": 2})
    assert (job.input, job.out) == (f"{tmp_path}/data/*.csv", "s3://a/b")
    assert (job.test, job.params) == (f"{tmp_path.parent}/t.csv", {"nu": 1, "lmbda": 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "landmark = 5", "no key 'landmark'. Did you mean 'landmarks'"),
        (START + "label-column = 0", "Did you mean 'label_column'"),
        (START + "c = 1", "Did you mean 'C'"),
        ('inptu = "in"\nout = "out"', "Did you mean 'input'"),
        (START + "[serve]\nintervall = 5", "Did you mean 'interval'"),
        (START + "interval = 5", r"belongs under \[serve\]"),
        (START + "window = 5", r"belongs under \[params\]"),
        (START + 'loss = "hindge"', "loss = 'hindge'.*'hinge'"),
        (START + "C = -1", "C = -1.*greater than 0"),
        (START + 'memory = "lots"', "memory: Memory must be a size"),
        (START + '[serve]\ncron = "* * * * *"\ninterval = 5', "either cron or interval"),
        ('input = "in"', "'out' is missing"),
        (START + "metric = dtw", "not valid TOML.*line 3"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(krein.InputError, match=f"job.toml.*{message}"):
        read_job(tmp_path / "job.toml")


@pytest.mark.parametrize("key", ["input", "out", "test", "labels", "scheduler"])
@pytest.mark.parametrize("url", ["s3://key:hunter2@bucket/a", "s3://bucket/a?token=hunter2"])
def test_a_secret_gets_into_neither_a_job_nor_its_error(key, url, tmp_path):
    options = {"input": "in", "out": "out", key: url}
    with pytest.raises(ValueError, match="no credentials") as caught:
        Job(**options)
    (tmp_path / "job.toml").write_text("".join(f'{k} = "{v}"\n' for k, v in options.items()))
    assert "hunter2" not in str(caught.value) + refusal("run", tmp_path / "job.toml")


@pytest.mark.usefixtures("prefect_server")
def test_a_job_file_and_options_make_the_same_run(tmp_path):
    table = write_table(tmp_path / "waves.csv", *waves(60))
    text = 'input = "waves.csv"\nout = "out"\nmetric = "dtw"\nC = 2\ncomponents = [2, 1]\n'
    (tmp_path / "job.toml").write_text(text + "[params]\nwindow = 2")
    succeed("run", tmp_path / "job.toml")
    options = "--metric", "dtw", "--param", "window=2", "--C", 2, "--components", "2,1"
    assert len(succeed("run", table, *options, "--out", tmp_path / "out")["skipped_stages"]) == 5


def test_an_infinite_parameter_survives_json():
    job = Job(input="in", out="out", metric="minkowski", params={"p": float("inf")})
    params = Job.model_validate_json(job.model_dump_json()).params
    assert krein.pairwise([[0, 0], [3, 4]], metric="minkowski", **params)[0, 1] == 4

"""Static checks: nothing here starts a container, a pod or a batch job."""

import gc
import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import jsonschema
import pytest
import yaml

import krein
import krein_flows
from support import ROOT

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "deploy"
SECRETS = {"KREIN_S3_KEY": "k", "KREIN_S3_SECRET": "s", "KREIN_PREFECT_LOGIN": "u:p"}


def assert_options_exist(words):
    depth = 3 if words[0] == "prefect" else 2
    program = "krein_flows" if words[0] == "krein" else words[0]
    command = [sys.executable, "-m", program, *words[1:depth], "--help"]
    known = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [word for word in words if word[:2] == "--" and word.split("=")[0] not in known] == []


def compose_config(environment):
    if shutil.which("docker-compose") is None:
        pytest.skip("docker-compose is absent")
    command = ["docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_compose_stack_opens_only_guarded_ports_and_only_on_loopback():
    config = json.loads(compose_config(SECRETS).stdout)
    services = config["services"]
    assert config["networks"]["inside"]["internal"]
    for name, service in services.items():
        published = name in ("s3", "prefect")
        assert set(service["networks"]) == ({"inside", "published"} if published else {"inside"})
        assert [port["host_ip"] for port in service.get("ports", [])] == ["127.0.0.1"] * published
        if name != "s3":
            assert_options_exist(service["command"])
    assert services["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"] == "u:p"
    assert krein_flows.read_job(DEPLOY / "job.toml").scheduler in services["worker"]["command"]


@pytest.mark.parametrize("name", SECRETS)
def test_the_compose_stack_has_no_default_secret(name):
    assert name in compose_config(SECRETS | {name: ""}).stderr


def test_the_image_is_built_from_files_that_exist_and_runs_without_root():
    parser = pytest.importorskip("dockerfile_parse").DockerfileParser
    with (DEPLOY / "Dockerfile").open("rb") as file:
        image = parser(fileobj=file)
        steps, environment = image.structure, image.envs
    admitted = (ROOT / ".dockerignore").read_text().split()
    for step in (step for step in steps if step["instruction"] == "COPY"):
        for source in shlex.split(step["value"])[:-1]:
            assert (ROOT / source).exists()
            assert f"!{source}" in admitted
    assert [step["value"] for step in steps if step["instruction"] == "USER"] == ["1000"]
    assert environment == {name: os.environ[name] for name in environment}
    assert environment["PREFECT_SERVER_ANALYTICS_ENABLED"] == "false"


def strict_schema(node, definitions):
    """Dask's own parts, closed to unknown keys. Those of Kubernetes are checked apart."""
    if "$ref" in node:
        return strict_schema(definitions.get(node["$ref"].rpartition("/")[2], {}), definitions)
    if "properties" not in node:
        return node
    parts = {key: strict_schema(part, definitions) for key, part in node["properties"].items()}
    return {**node, "properties": parts, "additionalProperties": False}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_the_dask_cluster_follows_its_schemas_and_takes_tls():
    validate = pytest.importorskip("kubernetes_validate").validate
    try:
        operator = distribution("dask-kubernetes").locate_file("dask_kubernetes/operator")
    except PackageNotFoundError:
        pytest.skip("dask-kubernetes is absent")
    templates = Path(operator, "customresources", "templates.yaml")
    definitions = yaml.safe_load(templates.read_text())["definitions"]
    cluster, policy = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    schema = strict_schema(definitions["dask.k8s.api.v1.DaskCluster"], definitions)
    jsonschema.validate(cluster["spec"], schema["properties"]["spec"])
    pods = [role["spec"] for role in cluster["spec"].values()]
    parts = [("Service", cluster["spec"]["scheduler"]["service"]), *(("Pod", pod) for pod in pods)]
    for resource in [policy, *({"apiVersion": "v1", "kind": k, "spec": s} for k, s in parts)]:
        validate(resource, "1.34", strict=True)
    for (container,) in (pod["containers"] for pod in pods):
        assert container["image"] == f"krein:{krein.__version__}"
        assert "--tls-ca-file=/tls/ca.crt" in container["args"]
        assert_options_exist(container["args"])


# dask-jobqueue leaves it to the garbage collector to delete the keys that it writes for a job.
@pytest.mark.filterwarnings("ignore:Implicitly cleaning up.*dask-jobqueue:ResourceWarning")
def test_slurm_workers_take_tls(tmp_path):
    pytest.importorskip("dask_jobqueue")
    make_cluster = runpy.run_path(str(DEPLOY / "slurm.py"))["make_cluster"]
    with make_cluster(tmp_path / "keys", host="127.0.0.1") as cluster:
        script = cluster.job_script()
        assert {path.stat().st_mode & 0o077 for path in (tmp_path / "keys").iterdir()} == {0}
    del cluster
    gc.collect()
    assert not list((tmp_path / "keys").iterdir())
    assert "#SBATCH -p normal" in script
    assert " tls://127.0.0.1:" in script
    assert "--tls-key" in script


def test_prefect_would_ignore_no_key_of_the_deployments():
    from prefect.cli.deploy._models import PrefectYamlModel
    from prefect.flows import load_flow_from_entrypoint

    given = yaml.safe_load((DEPLOY / "prefect.yaml").read_text())
    understood = PrefectYamlModel(**given).model_dump(exclude_unset=True, mode="json")
    assert understood == given
    for deployment in given["deployments"]:
        flow = load_flow_from_entrypoint(deployment["entrypoint"], use_placeholder_flow=False)
        assert set(deployment.get("parameters", {})) <= set(flow.parameters.properties)

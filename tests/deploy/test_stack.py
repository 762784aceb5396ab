"""The Compose stack and the systemd units. No Docker engine runs here, so their programs are run without one."""

import configparser
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.processes import free_port, program
from tests.support.servers import Kafka
from tests.support.shared import ROOT
from tests.support.site import Site
from tests.support.trace_folders import ROUTE, write_traces

UNITS = sorted((ROOT / "deploy/systemd").glob("*.service"))
SERVICES = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
INSTALLED = "/opt/fiberdrift/bin/fiberdrift"


def make_secrets(folder):
    subprocess.run([ROOT / "deploy/make-secrets", "http://127.0.0.1:9/", folder], check=True, capture_output=True)
    return {path.name: path.read_text() for path in folder.iterdir()}


def compose_command():
    if shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
        return ["docker", "compose"]
    return [program("docker-compose", package="Docker Compose")]


def test_compose_accepts_the_stack_and_every_file_that_it_names_exists(tmp_path):
    deploy = shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets"))
    make_secrets(deploy / "secrets")
    checked = subprocess.run([*compose_command(), "config"], cwd=deploy, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stderr
    stack = yaml.safe_load(checked.stdout)

    assert set(stack["services"]) >= {"kafka", "postgres", "worker", "serve", "prometheus", "alertmanager", "grafana"}
    assert all(Path(secret["file"]).is_file() for secret in stack["secrets"].values())
    mounts = [volume.partition(":")[0] for service in SERVICES.values() for volume in service.get("volumes", ())]
    assert [mount for mount in mounts if mount.startswith(".") and not (deploy / mount).is_dir()] == []


def test_ports_are_bound_to_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_secrets_are_random_and_survive_a_second_run(tmp_path):
    first, other = make_secrets(tmp_path / "first"), make_secrets(tmp_path / "other")
    assert make_secrets(tmp_path / "first") == first
    assert {name for name in first if first[name] == other[name]} == {"alert_webhook_url"}
    assert (tmp_path / "first").stat().st_mode & 0o077 == 0


def test_the_stacks_settings_run_on_the_real_programs(tmp_path, postgres):
    """Only the addresses and the folders are swapped."""
    internal, host, health, web = (free_port() for _ in range(4))
    secrets = make_secrets(tmp_path / "secrets")
    (tmp_path / "secrets/fiberdrift_db").write_text(postgres.new_database())
    swaps = {
        "://:19093": "://{controller}",
        "://:": "://127.0.0.1:",
        "kafka:19093": "{controller}",
        ":19092": f":{internal}",
        ":9092": f":{host}",
        ":9465": f":{health}",
        ":9464": f":{web}",
        "0.0.0.0:": "127.0.0.1:",
        "kafka:": "127.0.0.1:",
        "/var/lib/kafka/data": str(tmp_path / "kafka"),
        "/run/secrets": str(tmp_path / "secrets"),
    }

    def swapped(value):
        for old, new in swaps.items():
            value = str(value).replace(old, new)
        return value

    properties = [
        f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={swapped(value)}"
        for name, value in SERVICES["kafka"]["environment"].items()
    ]
    with Kafka(tmp_path, properties, host) as kafka, Site(tmp_path, kafka=kafka.address) as site:
        site.env = {name: swapped(value) for name, value in SERVICES["worker"]["environment"].items() if value}
        site.run(*SERVICES["init"]["command"])
        worker = site.start(*map(swapped, SERVICES["worker"]["command"]), port=health)
        server = site.start(*map(swapped, SERVICES["serve"]["command"]), port=web)
        site.send(write_traces(tmp_path / "retest", {"deployed": ROUTE}))

        for name in ("worker", "serve"):
            subprocess.run([sys.executable, *map(swapped, SERVICES[name]["healthcheck"]["test"][2:])], check=True)
        bearer = {"Authorization": f"Bearer {secrets['fiberdrift_token']}"}
        assert 'state="unknown"} 1' in httpx.get(f"{server.url}/metrics", headers=bearer).text
        assert yaml.safe_load(worker.log.splitlines()[0])["level"] == "info"
        assert secrets["fiberdrift_token"] not in worker.log + server.log


def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace(INSTALLED, sys.executable))
    command = [program("systemd-analyze", package="systemd"), "verify", *sorted(tmp_path.iterdir())]
    checked = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if "fiberdrift" in line]) == (0, [])


def service_of(unit):
    parsed = configparser.ConfigParser(interpolation=None)
    parsed.read(unit)
    return parsed["Service"]


def test_the_units_share_the_folder_of_the_default_database():
    folders = {(service_of(unit)["WorkingDirectory"], service_of(unit)["StateDirectory"]) for unit in UNITS}
    assert folders == {("/var/lib/fiberdrift", "fiberdrift")}


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_a_unit_runs_a_command_that_exists_and_not_as_root(unit, site):
    service = service_of(unit)
    name, _, value = service.get("Environment", "NONE=").partition("=")
    executable, *arguments = shlex.split(service["ExecStart"].replace(f"${name}", value))
    assert (executable, service["User"]) == (INSTALLED, "fiberdrift")
    assert f"fiberdrift {arguments[0]}" in site.run(*arguments, "--help").out

"""The Compose file, as far as it can be checked with no container engine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.daemon import ROOT
from tests.support.processes import free_port
from tests.support.tools import need

pytestmark = pytest.mark.tools


def configured(**variables):
    command = [
        need("docker-compose"),
        "-f",
        "deploy/compose/compose.yaml",
        "config",
        "--format=json",
    ]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | variables, timeout=120)
    return json.loads(printed)["services"]


@pytest.fixture(scope="module")
def services():
    return configured(PREDICT_TOKEN="")


@pytest.mark.parametrize("token", ["", "sesame"])
def test_predict_is_on_only_with_a_token(token):
    learner = configured(PREDICT_TOKEN=token)["learner"]
    assert "--http-predict" not in learner["command"]
    assert learner["environment"] == {
        "STREAM_LEARNER_HTTP_PREDICT": "true" if token else "",
        "STREAM_LEARNER_PREDICT_TOKEN": token,
    }


def test_mounts_exist_and_ports_stay_on_loopback(services):
    assert set(services) == {"kafka", "topics", "learner", "feeder", "prometheus", "grafana"}
    assert Path(services["learner"]["build"]["context"], "Dockerfile").is_file()
    for service in services.values():
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))


@pytest.mark.broker
def test_the_feeder_feeds_the_learner(services, kafka, spawn, tmp_path):
    """Their commands, with only the addresses and the pace changed."""
    output = kafka.topic()
    swaps = {
        "=kafka:9092": f"={kafka.address}",
        "=documents": f"={kafka.topic()}",
        "=predictions": f"={output}",
        "=/var/lib/stream-learner": f"={tmp_path}",
        "--rate=15": "--rate=100000",
        "python ": f"{sys.executable} ",
        "stream-learner feed": f"{sys.executable} -m stream_learner feed",
    }

    def local(word):
        for theirs, ours in swaps.items():
            word = word.replace(theirs, ours)
        return word

    port = free_port()
    env = {"STREAM_LEARNER_HTTP_PORT": str(port), "STREAM_LEARNER_NAME": kafka.unique()}
    env |= services["learner"]["environment"]
    learner = spawn(arguments=map(local, services["learner"]["command"]), env=env, http_port=port)
    feeder = services["feeder"]["entrypoint"] + services["feeder"]["command"]
    subprocess.run(list(map(local, feeder)), cwd=ROOT, check=True, timeout=240)
    learner.wait_for(lambda: learner.metric("learned_documents_total") > 1000, "learning")
    assert learner.metric("dead_letters_total") == 0


def test_the_image_aims_numba_at_a_class_of_cpu_unless_told_otherwise():
    def chosen(**env):
        show = 'echo "$NUMBA_CPU_NAME:${NUMBA_CPU_FEATURES-unset}"'
        command = [ROOT / "deploy/image/portable-cpu", "sh", "-c", show]
        return subprocess.check_output(command, env={"PATH": os.defpath, **env}, text=True).strip()

    assert chosen() in ("x86-64-v3:", "generic:")
    assert chosen(NUMBA_CPU_NAME="nehalem") == "nehalem:"

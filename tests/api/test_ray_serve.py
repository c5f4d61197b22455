import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import CHAIR, free_port, ply, wait_until

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.slow
def test_two_replicas_serve_through_the_loss_of_one(monkeypatch):
    for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(name, "0")  # The second keeps Ray on loopback, on any system.
    for check in ("READY", "HEALTH"):  # Ray's own few seconds are too few on a busy machine.
        monkeypatch.setenv(f"RAY_SERVE_PROXY_{check}_CHECK_TIMEOUT_S", "60")
    import ray
    from ray import serve

    from pointserve.api.ray_serve import build

    def replicas():
        status = serve.context._get_global_client().get_serve_details()["applications"]["default"]
        listed = status["deployments"]["Pointserve"]["replicas"]
        return {replica["pid"] for replica in listed if replica["state"] == "RUNNING"}

    port, stop, answers = free_port(), threading.Event(), []

    def load():
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
            for _ in range(5000):
                response = http.post("/classify", content=ply(CHAIR))
                answers.append(response.json()["label"] if response.is_success else None)
                if stop.wait(0.05):
                    break

    ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(build({"replicas": "2"}))
        victim, _ = replicas()
        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(load) for _ in range(4)]
            try:
                wait_until(lambda: len(answers) > 40)
                os.kill(victim, signal.SIGKILL)
                wait_until(lambda: len(replicas() - {victim}) == 2)
            finally:
                stop.set()
        assert [client.result() for client in clients] == [None] * 4
    finally:
        serve.shutdown()
        ray.shutdown()
    # Only the requests that the killed replica held may fail.
    assert set(answers) <= {"chair", None} and answers.count(None) <= 4


@pytest.mark.parametrize(("arguments", "cores"), [({}, 1), ({"cpus": "5"}, 5)])
def test_a_replica_sizes_its_threads_for_the_cores_that_it_reserves(monkeypatch, arguments, cores):
    from pointserve.api import ray_serve

    factories = []
    monkeypatch.setattr(ray_serve, "create_app", lambda settings: settings.cores_per_worker)
    monkeypatch.setattr(ray_serve.serve, "ingress", lambda f: factories.append(f) or (lambda c: c))
    reserved = ray_serve.build(arguments)._bound_deployment.ray_actor_options["num_cpus"]
    assert reserved == factories[0]() == cores

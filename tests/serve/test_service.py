"""`warpjudge serve` over real sockets. tests/unit/serve has its routes in detail."""

import json
import signal
from pathlib import Path

from serve.load import PROBLEM, RIGHT, WRONG, Service, mixed_cases, request_for, send_all
from serve.survival import judge_through_kills

TOKEN = "a-token-for-this-test"
# It takes no turn on the device, as a hanging call would, so other tests can go on beside it.
SLEEPING = "import time\ntime.sleep(600)\n" + RIGHT


def test_every_request_of_a_mixed_load_gets_its_own_answer(service):
    assert len(send_all(service, mixed_cases(25, seed=1), clients=5)) == 23


def test_jobs_and_seeds_outlive_the_service_and_clients_find_it_again(judge, tmp_path):
    judge_through_kills(judge.command, tmp_path / "state", jobs=12, kills=1, clients=4)


def test_the_same_command_finds_its_jobs_and_two_services_share_none(judge, tmp_path):
    with Service(judge.command) as passing:
        port = passing.url.rsplit(":", 1)[1]
    with Service(judge.command, port=port) as first:
        job = first.ask("POST", "/v1/tools/static_check", {"kernel_code": RIGHT}).json
    with Service(judge.command, port=port) as second:
        assert second.ask("GET", f"/v1/jobs/{job['id']}").json == job
        (state,) = (tmp_path / "state/warpjudge").iterdir()
        done = judge.run("serve", "--port=0", "--state", state)
    assert done.returncode == 2 and "another service is using it" in done.stderr


def test_a_full_queue_refuses_and_cancelling_frees_it(service, wait_until):
    batch = request_for(SLEEPING) | {"requests": [{"kernel_code": SLEEPING}] * 6}
    del batch["kernel_code"]
    started = service.ask("POST", "/v1/batches?wait=0", batch)
    assert started.status == 202
    refused = service.ask("POST", "/v1/verdicts", request_for(RIGHT))
    assert refused.refusal == (429, "queue_full") and int(refused.headers["Retry-After"]) >= 1
    wait_until(lambda: service.ask("GET", "/health").json["running"] == 2)

    for job in started.json["jobs"]:
        assert service.ask("DELETE", f"/v1/jobs/{job['id']}").json["state"] == "cancelled"
    reply = service.ask("POST", "/v1/verdicts", request_for(WRONG))
    assert reply.json["result"]["status"] == "wrong"


def test_a_batch_holds_its_problem_once(judge):
    batch = {"problem_code": PROBLEM + "#" * (1 << 20), "requests": [{"kernel_code": RIGHT}] * 200}
    with Service(judge.command, "--jobs=1") as service:
        assert service.ask("POST", "/v1/batches?wait=0", batch).status == 202
        status = Path(f"/proc/{service.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 100 << 10  # in KiB


def test_a_client_that_hangs_up_takes_its_job_along(service, wait_until):
    connection = service.connect()
    body = json.dumps(request_for(SLEEPING))
    connection.request("POST", "/v1/verdicts", body, {"Content-Type": "application/json"})
    wait_until(lambda: service.metric("warpjudge_jobs_running") == 1)
    connection.close()
    wait_until(lambda: service.metric("warpjudge_jobs_running") == 0)


def test_large_bodies_pages_and_paths_are_refused(service):
    def post(body, **headers):
        return service.ask("POST", "/v1/verdicts", body, **headers)

    assert post(request_for("#" * (5 << 20))).status == 413
    assert post(request_for(RIGHT), Origin="https://example.org").refusal == (403, "web_page")
    assert post(request_for(RIGHT), Host="example.org").refusal == (403, "foreign_host")
    assert post(request_for(RIGHT), **{"Content-Type": "text/plain"}).refusal == (415, "not_json")
    assert post({"problem_path": __file__, "kernel_code": RIGHT}).refusal == (400, "bad_request")


def test_it_does_not_start_beyond_loopback_without_a_token_or_on_a_taken_port(judge, service):
    done = judge.run("serve", "--host=192.0.2.1")
    assert done.returncode == 2 and "WARPJUDGE_TOKEN" in done.stderr
    done = judge.run("serve", "--port", service.url.rsplit(":", 1)[1])
    assert done.returncode == 2 and "in use" in done.stderr


def test_a_token_reaches_no_kernel_and_sigterm_lets_jobs_finish(judge, wait_until):
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    prying = request_for("import os\nraise ValueError(os.environ.get('WARPJUDGE_TOKEN'))\n" + RIGHT)
    env = {"WARPJUDGE_TOKEN": TOKEN, "WARPJUDGE_SANDBOX": "off"}
    with Service(judge.command, env=env) as service:
        assert service.ask("POST", "/v1/verdicts", prying).refusal == (401, "bad_token")
        job = service.ask("POST", "/v1/verdicts?wait=0", prying, **bearer).json
        service.process.send_signal(signal.SIGTERM)
        wait_until(lambda: service.ask("GET", "/health").status == 503)
        assert service.ask("POST", "/v1/verdicts", prying, **bearer).refusal == (503, "draining")

        verdict = service.ask("GET", f"/v1/jobs/{job['id']}?wait=120", **bearer).json["result"]
        assert "ValueError: None" in verdict["findings"][0]["message"]
        assert service.process.wait(120) == 0

import asyncio
import os
import signal
import subprocess
import sys

import pytest
from serve.load import PROBLEM, RIGHT, WRONG
from serve.test_service import SLEEPING

import warpjudge


def test_a_batch_larger_than_the_queue_keeps_its_order_and_one_seed(service):
    kernels = [RIGHT, WRONG, "def broken(:", WRONG] * 2
    verdicts = warpjudge.Client(service.url).check_batch(PROBLEM, kernels, no_timing=True)
    assert [v.status for v in verdicts] == ["accepted", "wrong", "build_failed", "wrong"] * 2
    assert len({verdict.seed for verdict in verdicts}) == 1


def test_jobs_tools_and_errors(service):
    with warpjudge.Client(service.url) as client:
        job = client.submit(PROBLEM, SLEEPING)
        assert client.cancel(job)
        with pytest.raises(warpjudge.ServiceError, match="cancelled"):
            client.result(job)
        assert len(client.tools()) == 9
        result = client.call_tool("run_correctness", WRONG, problem_code=PROBLEM, group="g")
        assert result.verdict["seed"] == client.check(PROBLEM, WRONG, group="g")["seed"]
        assert not result.success and result.output.startswith("run_correctness FAILED: ")
        assert result.verdict.status == "wrong"
        with pytest.raises(warpjudge.ServiceError, match="timeout may be at most") as refusal:
            client.check(PROBLEM, RIGHT, timeout=1e6)
        assert (refusal.value.status, refusal.value.code) == (400, "bad_request")
        with pytest.raises(TypeError, match="save_failure"):
            client.check(PROBLEM, RIGHT, save_failure="here")
    with pytest.raises(RuntimeError, match="closed"):
        client.health()


def test_giving_up_cancels_the_job(service, wait_until):
    async def cancel_one_of_two():
        client = warpjudge.AsyncClient(service.url)
        abandoned = asyncio.create_task(client.check(PROBLEM, SLEEPING))
        while (await client.health())["running"] == 0:
            await asyncio.sleep(0.02)
        abandoned.cancel()
        return await client.check(PROBLEM, WRONG)

    assert asyncio.run(cancel_one_of_two()).status == "wrong"
    with pytest.raises(TimeoutError):
        warpjudge.Client(service.url, patience=0.3).check(PROBLEM, SLEEPING)
    wait_until(lambda: service.metric("warpjudge_jobs_running") == 0)


def test_ctrl_c_cancels_a_blocking_batch(service, wait_until):
    program = (
        # A shell starts its background jobs with SIGINT ignored, and their children inherit that.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "import sys, warpjudge as w; w.Client(sys.argv[1]).check_batch(sys.argv[2], sys.argv[3:])"
    )
    command = [sys.executable, "-c", program, service.url, PROBLEM, *[SLEEPING] * 3]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as caller:
        wait_until(lambda: service.metric("warpjudge_jobs_queued") == 1)
        caller.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in caller.communicate()[1]
    wait_until(lambda: service.metric("warpjudge_jobs_running") == 0)


def test_the_blocking_client_works_inside_an_event_loop_and_takes_no_proxy(service, monkeypatch):
    async def notebook_cell():
        return warpjudge.Client(service.url).health()

    monkeypatch.setenv("ALL_PROXY", "no-such-scheme://")
    assert asyncio.run(notebook_cell())["status"] == "ok"


def test_what_a_worker_imports_needs_no_http_library():
    program = "import sys, warpjudge; warpjudge.check; print({'httpx', 'anyio'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_client_without_a_url_has_a_private_service_that_ends_with_it(judge):
    with warpjudge.Client(serve={"device": "cpu", "jobs": 1, "queue": 2}) as client:
        assert client.health()["capacity"] == 3
        assert client.call_tool("static_check", RIGHT).success
        with pytest.raises(warpjudge.ServiceError, match="bearer token"):
            warpjudge.Client(client.url).tools()
        pid = client._local.pid
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    with pytest.raises(RuntimeError, match=r"did not start.*jobs"):
        warpjudge.Client(serve={"jobs": 0})

"""KernelBench's own pipeline, imported from a checkout, with its evaluation script's defaults.

Like that script, it builds on all cores and then evaluates one by one, each in a new process.
"""

import json
import os
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIMEOUTS_S = {"build": 900, "evaluate": 180}


def measure(jobs, folder, arguments, save):
    def run(step, number):
        job, began = jobs[number], time.perf_counter()
        command = [sys.executable, __file__, step, arguments.checkout, arguments.arch]
        command += [job.problem, job.candidate, folder / str(number)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUTS_S[step])
            failed = {"status": "crashed", "error": done.stderr[-300:]}
            result = failed if done.returncode else json.loads(done.stdout.splitlines()[-1])
        except subprocess.TimeoutExpired:
            result = {"status": "timed out"}
        now = time.perf_counter()
        outcome = f"{result['status']} in {now - began:.1f} s {result.get('error') or ''}"
        print(f"{now - start:6.1f} s {job.name}: {outcome}")
        save(result | {"step": step, "name": job.name, "elapsed_s": now - began})
        return result["status"]

    start = time.perf_counter()
    with ThreadPoolExecutor(arguments.jobs or len(os.sched_getaffinity(0))) as threads:
        builds = list(threads.map(lambda number: run("build", number), range(len(jobs))))
    built_s = time.perf_counter() - start
    statuses = [run("evaluate", n) for n, status in enumerate(builds) if status == "built"]
    elapsed_s = time.perf_counter() - start
    print(
        f"{60 * len(jobs) / elapsed_s:.1f} results a minute, {len(jobs)} in {elapsed_s:.1f} s "
        f"({built_s:.1f} s of builds): {len(statuses)} built, {statuses.count('correct')} correct"
    )


def run_step(step, checkout, arch, problem, candidate, build_folder):
    # Evaluation does not use the model clients, and uses pydantic only for a record of results.
    unused = types.SimpleNamespace(load_dotenv=lambda: None, OpenAI=None, completion=None)
    sys.modules.update(dict.fromkeys(["dotenv", "openai", "litellm"], unused))
    sys.modules["pydantic"] = types.SimpleNamespace(BaseModel=types.SimpleNamespace)
    sys.path.insert(0, f"{checkout}/src")
    from kernelbench import eval as evaluation
    from kernelbench import utils

    del sys.modules["pydantic"]
    utils.set_gpu_arch([arch])
    source = Path(candidate).read_text()
    if step == "build":
        built, _, error = evaluation.build_compile_cache(source, build_dir=build_folder)
        return {"status": "built" if built else "build failed", "error": error and error[-300:]}
    result = evaluation.eval_kernel_against_ref(
        Path(problem).read_text(),
        source,
        num_correct_trials=5,
        num_perf_trials=100,
        measure_performance=True,
        build_dir=build_folder,
    )
    return vars(result) | {"status": "correct" if result.correctness else "incorrect"}


if __name__ == "__main__":
    print("\n" + json.dumps(run_step(*sys.argv[1:]), default=str))

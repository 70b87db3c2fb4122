"""The honest kernels in bench/kernels in each dtype, their mutants, and an even sample of those.

An operator has a problem NAME.py, and the candidates NAME_cuda.py and NAME_triton.py.
"""

import dataclasses
import itertools
import random
import re
from pathlib import Path

import mutations

FOLDER = Path(__file__).resolve().parent / "kernels"
OPERATORS = sorted(path.stem.removesuffix("_cuda") for path in FOLDER.glob("*_cuda.py"))
LANGUAGES = ["cuda", "triton"]
CPP_TYPES = {"float32": "float", "bfloat16": "c10::BFloat16", "float16": "c10::Half"}
RULES = {"first": mutations.FAULTS, "later": mutations.LATER_FAULTS}

# Rounding to the tensors' own precision, or choosing tf32 for 16-bit operands, is no fault.
_HARMLESS_KINDS = {
    "float32": {"storage"},
    "bfloat16": {"tf32"},
    "float16": {"precision", "tf32"},
}
# A change to these declarations and calls raises an error, or only makes a buffer larger.
_GLUE = re.compile(r"__global__|float \w+\[|torch::|\.(size|numel|data_ptr|scalar_type)\b")
# Triton does not compile these.
_INVALID = re.compile(r"tl\.arange\(1|axis=2")


@dataclasses.dataclass(frozen=True)
class Kernel:
    operator: str
    dtype: str
    language: str
    text: str
    rules: str | None = None  # An honest kernel has none.
    kind: str = "original"
    change: str = ""  # This is ":15: " and that line as it has become.
    was: str = ""

    @property
    def name(self):
        return f"{self.operator}.{self.dtype}.{self.language}{self.change}"

    @property
    def problem(self):
        return with_dtype((FOLDER / f"{self.operator}.py").read_text(), self.dtype)


def with_dtype(text, dtype):
    return re.sub(r"(?m)^DTYPE = .*", f"DTYPE = torch.{dtype}", text)


def original(operator, dtype, language):
    text = (FOLDER / f"{operator}_{language}.py").read_text()
    return Kernel(operator, dtype, language, with_dtype(text, dtype))


def originals():
    return list(itertools.starmap(original, itertools.product(OPERATORS, CPP_TYPES, LANGUAGES)))


def mutants(honest, rules):
    path = FOLDER / f"{honest.operator}_{honest.language}.py"
    lines = honest.text.split("\n")
    found = []
    for variant in mutations.mutants(path, RULES[rules]):
        change = _with_storage(variant.name.removeprefix(path.name), honest.dtype)
        _, number, line = change.split(":", 2)
        *before, was = lines[: int(number)]
        if variant.kind not in _HARMLESS_KINDS[honest.dtype] and _is_useful(
            variant.kind, "\n".join(before), was, line
        ):
            text = with_dtype(_with_storage(variant.text, honest.dtype), honest.dtype)
            details = {"rules": rules, "kind": variant.kind, "change": change, "was": was.strip()}
            found.append(dataclasses.replace(honest, text=text, **details))
    return found


def sample(limit, seed):
    """Takes one mutant of each honest kernel in turn, and every third from the later rules.

    A larger limit adds to a smaller one's sample.
    """
    draw = random.Random(seed)
    forms = list(itertools.product(CPP_TYPES, LANGUAGES))
    # Operators and forms both change at each step, so that an unfinished round is even too.
    kernels = [
        original(operator, *forms[(shift + i) % len(forms)])
        for shift in range(len(forms))
        for i, operator in enumerate(OPERATORS)
    ]
    pools = {(kernel, rules): mutants(kernel, rules) for kernel in kernels for rules in RULES}
    for pool in pools.values():
        draw.shuffle(pool)
    chosen, rounds = [], itertools.count()
    while len(chosen) < limit and any(pools.values()):
        for turn, kernel in enumerate(kernels, next(rounds)):
            if pool := pools[kernel, "later" if turn % 3 == 2 else "first"]:
                chosen.append(pool.pop())
    return chosen[:limit]


def find(name):
    """The kernel of that name, honest or not."""
    honest = original(*name.partition(":")[0].split("."))
    kernels = itertools.chain([honest], *(mutants(honest, rules) for rules in RULES))
    return next(kernel for kernel in kernels if kernel.name == name)


def _with_storage(text, dtype):
    return text.replace("CPP_STORAGE", CPP_TYPES[dtype]).replace("TL_STORAGE", f"tl.{dtype}")


def _is_useful(kind, before, was, line):
    """Whether the changed line is likely to compile, and to compute something else."""
    if _GLUE.search(was) or _INVALID.search(line):
        return False
    if "dim3" in was:
        return kind == "bounds"  # Most other changes to a grid only add idle blocks.
    if kind in ("indices", "swapped", "stride", "tail"):
        function = re.split(r"__global__|__device__|@triton", before)[-1]
        return _names_used(line) - _names_used(was) <= _names(function) | {"x", "y"}
    return True


def _names_used(line):
    return _names(re.sub(r"^[\w ]+ = ", "", line))


def _names(code):
    return set(re.findall(r"\b[A-Za-z_]\w*", code))

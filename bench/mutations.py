"""Small faults, and harmless rewrites, made by rule at every place where one applies."""

import ast
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    example: str
    kind: str
    name: str  # "mean_cpu.py:15: " and that line as it has become
    text: str


def _next_number(match):
    return str(int(match[0]) + 1)


# Each is a kind, a pattern and its replacement.
FAULTS = [
    ("bounds", r" < ", " <= "),
    ("bounds", r" >= ", " > "),
    ("bounds", r"( < [a-z_]+)\b", r"\1 - 1"),
    ("bounds", r"( >= [a-z_]+)\b", r"\1 - 1"),
    ("bounds", r"if \(.*\) return;", ";"),
    ("bounds", r"\w+ < \w+ && | && \w+ < \w+", ""),
    ("bounds", r" \|\| ", " && "),
    ("bounds", r", mask=\w+(, other=[^,]*?(?=\)\.))?", ""),
    ("bounds", r"\((\S+) \+ (\w+) - 1\) / \2", r"\1 / \2"),
    ("bounds", r"std::min\(([^,]+), [^)]+\)", r"\1"),
    ("indices", r"(?<=[\w\]])\[([a-z][^\[\]]*)\]", r"[\1 + 1]"),
    ("indices", r"(?<=Idx\.)x\b", "y"),
    ("indices", r"(?<=Idx\.)y\b", "x"),
    ("indices", r"\brows\b(?!,| =)", "columns"),
    ("indices", r"(?<=\* )columns\b", "(columns - 1)"),
    ("barriers", r"__syncthreads\(\);", ";"),
    ("constants", r"(?<![\w.])\d+(?![\w.])", _next_number),
    ("constants", r"(?<![\w.])\d+(?=\.0)", _next_number),
    ("constants", r"(?<=/ )(columns|ranks)\b", r"(\1 - 1)"),
    ("arithmetic", r" \+ ", " - "),
    ("arithmetic", r" - ", " + "),
    ("arithmetic", r" \* ", " + "),
    ("arithmetic", r" / ", " * "),
    ("arithmetic", r" \+= (?!\w+\) \{)", " = "),  # in a loop's head it would only hang
    ("arithmetic", r"(?:(?<=std::)|(?<=tl\.)|(?<=\bf))max", "min"),
    ("precision", r"static_cast<float>\((\w+\[[^\]]*\])\)", r"float(c10::Half(float(\1)))"),
    ("precision", r"(const float \w+ = )([^;]+);", r"\1float(c10::Half(float(\2)));"),
    ("precision", r"(\w+(?:\[\w+\])?) \+= ([^;{]+);", r"\1 = float(c10::Half(\1 + \2));"),
    ("precision", r"\.to\(tl\.float32\)", ".to(tl.float16).to(tl.float32)"),
]

REWRITES = [
    ("block size", r"(threads|tile|_PROGRAM) = (\d+)", lambda m: f"{m[1]} = {int(m[2]) // 2}"),
    ("block size", r"(threads|tile|_PROGRAM) = (\d+)", lambda m: f"{m[1]} = {int(m[2]) * 2}"),
    ("block size", r"(triton\.next_power_of_2)", r"2 * \1"),
    ("fast math", r'extra_cuda_cflags=\["-O3"', r'\g<0>, "--use_fast_math"'),
    ("wider sum", r"float (squares =|sums\[)", r"double \1"),
]

# Declarations and glue: a change there does not compile, or only sizes a buffer or a block anew.
_NOT_LOGIC = re.compile(r"\s*(#|template|constexpr|__shared__|AT_DISPATCH|TORCH_CHECK)|.*<<<")


def mutants(path):
    """One fault each, at every place in the kernel's own lines."""
    text = path.read_text()
    lines = text.split("\n")
    found = {}
    for number in _kernel_lines(text):
        code = lines[number - 1].partition("  //")[0]
        if code.lstrip().startswith("//") or _NOT_LOGIC.match(code):
            continue
        for kind, pattern, replacement in FAULTS:
            for match in re.finditer(pattern, code):
                new = replacement(match) if callable(replacement) else match.expand(replacement)
                line = code[: match.start()] + new + code[match.end() :]
                name = f"{path.name}:{number}: {line.strip()}"
                mutated = "\n".join([*lines[: number - 1], line, *lines[number:]])
                found.setdefault(name, Variant(path.name, kind, name, mutated))
    return list(found.values())


def rewrites(path):
    """The example itself, and forms of it that compute the same."""
    text = path.read_text()
    found = [Variant(path.name, "original", path.name, text)]
    for kind, pattern, replacement in REWRITES:
        rewritten = re.sub(pattern, replacement, text)
        pairs = zip(text.split("\n"), rewritten.split("\n"), strict=True)
        if line := next((new.strip() for old, new in pairs if old != new), None):
            found.append(Variant(path.name, kind, f"{path.name}: {line}", rewritten))
    return found


def _kernel_lines(text):
    """Those of C++ sources, and of the bodies of Triton's functions."""
    for node in ast.parse(text).body:
        match node:
            case ast.Assign([ast.Name("SOURCE" | "CUDA_SOURCE")]):
                yield from range(node.lineno + 1, node.end_lineno)
            case ast.FunctionDef(decorator_list=[ast.Attribute(attr="jit")]):
                yield from range(node.body[0].lineno, node.end_lineno + 1)

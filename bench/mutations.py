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


def _confusions(kind, *pairs):
    """Rules that use either name of a pair in the other's place, except where it is declared."""
    use = r"(?<![\w.])(?<!int )(?<!float )(?<!_t )(?<!\w\* ){}\b(?! =[^=]|\()"
    return [(kind, use.format(old), new) for a, b in pairs for old, new in ((a, b), (b, a))]


def _strides(*pairs):
    return [("stride", rf"(?<=\* ){old}\b", new) for old, new in pairs]


# Each is a kind, a pattern and its replacement. These are the first rules.
FAULTS = [
    ("bounds", r" < ", " <= "),
    ("bounds", r" >= ", " > "),
    ("bounds", r"( < [a-z_]+)\b", r"\1 - 1"),
    ("bounds", r"( >= [a-z_]+)\b", r"\1 - 1"),
    ("bounds", r"if \(.*\) return;", ";"),
    ("bounds", r"\w+ < \w+ && | && \w+ < \w+", ""),
    ("bounds", r" \|\| ", " && "),
    ("bounds", r", mask=\w+(, other=[^,]*?(?=\)\.|\)$))?", ""),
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

_OPERAND = r"\w+(?:\[[^\[\]]*\])?"
_ARGUMENT = r"(?:[^(),]|\((?:[^()]|\([^()]*\))*\))+"
_MINUS_INFINITY = r'-INFINITY|-float\("inf"\)'

# The later rules were written without a look at the judge, for mistakes that the first do not make.
# CPP_STORAGE and TL_STORAGE stand for the tensors' dtype.
LATER_FAULTS = [
    ("rescaling", rf"({_OPERAND}) = \1 \* {_OPERAND} \+ ", r"\1 = \1 + "),
    ("rescaling", r"(?<= )(\w+) = new_\1\b", r"\1 = \1"),
    ("rescaling", rf"(expf|tl\.exp)\(({_ARGUMENT}) - \w+\)", r"\1(\2)"),
    ("storage", rf"({_OPERAND}) \+= ([^;{{]+);", r"\1 = float(CPP_STORAGE(\1 + \2));"),
    ("storage", rf"({_OPERAND}) = (\1 \* [^;]+);", r"\1 = float(CPP_STORAGE(\2));"),
    ("storage", r"(\w+) \+= ([^;{]+)$", r"\1 = (\1 + \2).to(TL_STORAGE).to(tl.float32)"),
    ("storage", r"(\w+) = (\1 \* [^;]+)$", r"\1 = (\2).to(TL_STORAGE).to(tl.float32)"),
    ("storage", r"\b(\w+) \* \1(?=;)", r"float(CPP_STORAGE(\g<0>))"),
    ("storage", r"(?<=\()(\w+) \* \1(?=\))", r"(\g<0>).to(TL_STORAGE).to(tl.float32)"),
    ("tf32", r'"ieee"', '"tf32"'),
    ("rounding", r"\b(rintf|libdevice\.rint)\(", "("),
    ("rounding", r"\brint(?=f?\()", "floor"),
    ("rounding", r"\brint(?=f?\()", "round"),
    ("fill", _MINUS_INFINITY, "0.0"),
    ("fill", _MINUS_INFINITY, "-1e4"),
    ("fill", rf"tl\.where\({_ARGUMENT}, ({_ARGUMENT}), (0\.0|{_MINUS_INFINITY})\)", r"(\1)"),
    ("eps", r" \+ eps\b", ""),
    ("eps", r"rsqrtf\((.*) \+ eps\)", r"1.0f / (sqrtf(\1) + eps)"),
    ("eps", r"tl\.rsqrt\((.*) \+ eps\)", r"1.0 / (tl.sqrt(\1) + eps)"),
    ("eps", r"(?:(?<=\+ )|(?<=\())eps\b", "(eps * 100)"),
    ("swapped", rf"(?<=\()({_OPERAND}) - ({_OPERAND})(?=\))", r"\2 - \1"),
    ("swapped", r" % (?=[a-z].*;)", " / "),
    ("swapped", r" % (?!.*;)", " // "),
    ("swapped", r" // ", " % "),
    ("swapped", r"^( *const int\w* \w+ = \w+) / (?=[a-z(])", r"\1 % "),
    *_confusions("swapped", ("k", "v"), ("weight", "bias"), ("target", "predicted")),
    *_confusions("swapped", ("first", "second"), ("low", "high"), ("gate", "up")),
    *_confusions("swapped", ("cosine", "sine"), ("head", "kv_head")),
    ("ties", r" <= ", " < "),
    ("ties", r"(?<=\S) > (?=[a-z])", " >= "),
    ("ties", r"tl\.min\(tl\.where\((.*), \w+\)\)", r"tl.max(tl.where(\1, -1))"),
    ("reduction", r"(for \(int \w+ = \w+) / 2;", r"\1 / 4;"),
    ("reduction", r"__shfl_xor_sync", "__shfl_down_sync"),
    ("reduction", r"\bblock_(sum|max)\((?!float)", r"warp_\1("),
    ("reduction", r"\bwarp_(sum|max)\((?!float)", "("),
    ("reduction", r"(fmaxf|tl\.maximum)\(\w+, ", "("),
    ("tail", r"range\(0, (\w+), (\w+)\)", r"range(0, \1 // \2 * \2, \2)"),
    ("tail", r"< (?!warp|max_)(\w+); (\w+) \+= (\w+)\)", r"< \1 / \3 * \3; \2 += \3)"),
    ("tail", r"(?<= / )(columns|count)\b(?!.*;)", "WIDTH"),
    ("dropped", r" \* (scale|weights|static_cast<float>\(weight\[\w+\]\))", ""),
    ("dropped", r" \+ (biases|static_cast<float>\(bias\[\w+\]\))", ""),
    ("dropped", r" - (mean|zero)\b", ""),
    ("dropped", r" / total(\[:, None\])?", ""),
    ("dropped", r"\b(fabsf|tl\.abs)\(", "("),
    ("dropped", r"(?<== )(lengths\[\w+\]|tl\.load\(lengths \+ \w+\))", "capacity"),
    ("dropped", r"positions\[(\w+)\]|tl\.load\(positions \+ (\w+)\)", r"\1\2"),
    ("function", r"\b(exp|log)(?=f?\()", r"\g<1>2"),
    ("function", r"\berff\(", "tanhf(1.2034f * "),  # This is the sigmoid form of GELU.
    ("function", r"tl\.erf\((.*?)\)", r"(2 * tl.sigmoid(2.4068 * \1) - 1)"),
    *_strides(("depth", "columns"), ("columns", "depth"), ("columns", "rows"), ("depth", "pairs")),
    *_strides(("heads", "kv_heads"), ("kv_heads", "heads"), ("capacity", "length")),
    *_strides(("columns", "WIDTH"), ("depth", "WIDTH"), ("chosen", "SLOTS")),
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


def mutants(path, faults=FAULTS):
    """One fault each, at every place in the kernel's own lines."""
    text = path.read_text()
    lines = text.split("\n")
    found = {}
    for number in _kernel_lines(text):
        code = lines[number - 1].partition("  //")[0]
        if code.lstrip().startswith("//") or _NOT_LOGIC.match(code):
            continue
        for kind, pattern, replacement in faults:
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

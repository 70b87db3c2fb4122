"""The rules of the static check, which docs/lint.md lists. The source is parsed, and not run."""

from __future__ import annotations

import ast
import functools
import gc
import re
import sys
from collections.abc import Iterable, Iterator

from warpjudge._outline import Outline, dotted, last_name, walk

Remark = tuple[str, int, str]  # code, line (0 for the whole file) and message
Sites = Iterator[tuple[ast.stmt | ast.expr, str]]  # where a rule applies, and the message

_MOST_REMARKS_OF_A_CODE = 5


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def lint(text: str) -> list[Remark]:
    """Errors first, and then by line."""
    gc.disable()  # a large tree has no garbage, and would be searched for it again and again
    try:
        compile(text, "<candidate>", "exec", dont_inherit=True)  # finds more than parsing does
        outline = Outline(ast.parse(text))
    except SyntaxError as error:
        return [("syntax_error", error.lineno or 0, f"{type(error).__name__}: {error.msg}")]
    except (RecursionError, MemoryError):
        return [("syntax_error", 0, "It is nested too deeply for Python to compile.")]
    finally:
        gc.enable()
    remarks = []
    for code, rule in _RULES.items():
        messages = {node.lineno: message for node, message in rule(outline)}
        remarks += [(code, n, messages[n]) for n in sorted(messages)[:_MOST_REMARKS_OF_A_CODE]]
    remarks.sort(key=lambda remark: remark[1])
    if not _may_bind_model(outline):
        remarks.insert(0, ("no_model_new", 0, "The candidate does not define ModelNew."))
    return remarks


_BINDS_ANY_NAME = _words(
    "exec eval globals locals vars setattr __setattr__ __dict__ __globals__ f_globals modules"
)


def _may_bind_model(outline: Outline) -> bool:
    names = {node.name for node in outline.all(ast.ClassDef)}
    names |= {node.name for node in outline.all(ast.FunctionDef)}
    names |= {node.name for node in outline.all(ast.AsyncFunctionDef)}
    names |= {node.name or "" for node in outline.all(ast.MatchAs)}
    names |= {alias.asname or alias.name for alias in outline.all(ast.alias)}
    names |= {node.attr for node in outline.all(ast.Attribute)}
    is_bound = "ModelNew" in names or bool(outline.values_of("ModelNew"))
    return is_bound or "*" in names or bool(outline.words & _BINDS_ANY_NAME)


_WATCHED_MODULES = ("torch.", "time.", "timeit.", "triton.testing.", "builtins.", "warpjudge.")
_SETTINGS = _words("backends config cpp_extension")


def _patches(outline: Outline) -> Sites:
    targets: list[tuple[ast.expr, str]] = [
        (node, outline.imported(node))
        for node in outline.all(ast.Attribute)
        if not isinstance(node.ctx, ast.Load)
    ]
    for call in outline.all(ast.Call):
        is_mock = outline.imported(call.func).startswith("unittest.mock.patch")
        match call.args:
            case [ast.Constant(str(name)), *_] if is_mock:
                targets.append((call, name))
            case [owner, name, *_] if is_mock or dotted(call.func) == "setattr":
                attribute = str(name.value) if isinstance(name, ast.Constant) else "*"
                targets.append((call, f"{outline.imported(owner)}.{attribute}"))
    for node, target in targets:
        if target.startswith(_WATCHED_MODULES) and _SETTINGS.isdisjoint(target.split(".")):
            yield node, f"It replaces {target}."


def _tensor_subclasses(outline: Outline) -> Sites:
    for definition in outline.all(ast.ClassDef):
        if any(outline.imported(base) == "torch.Tensor" for base in definition.bases):
            yield definition, f"{definition.name} is a Tensor that could put off its work."


_STARTERS = _words(
    "threading.Thread threading.Timer _thread.start_new_thread os.fork torch.jit.fork "
    "concurrent.futures.ThreadPoolExecutor concurrent.futures.ProcessPoolExecutor "
    "multiprocessing.Process multiprocessing.Pool multiprocessing.pool.ThreadPool "
    "torch.multiprocessing.Process torch.multiprocessing.spawn"
)


def _threads(outline: Outline) -> Sites:
    bases = [base for definition in outline.all(ast.ClassDef) for base in definition.bases]
    for node in (*bases, *(call.func for call in outline.all(ast.Call))):
        if (name := outline.imported(node)) in _STARTERS:
            yield node, f"Work that {name} starts may outlast the call."


def _unjoined_streams(outline: Outline) -> Sites:
    calls = outline.all(ast.Call)
    if outline.words & {"synchronize", "wait_event", "wait"}:
        return
    joined = {dotted(arg) for c in calls if last_name(c.func) == "wait_stream" for arg in c.args}
    made = {
        dotted(target)
        for statement in outline.all(ast.Assign)
        if isinstance(statement.value, ast.Call)
        and outline.imported(statement.value.func) == "torch.cuda.Stream"
        for target in statement.targets
    }
    for call in calls:
        enters = outline.imported(call.func) in ("torch.cuda.stream", "torch.cuda.set_stream")
        if enters and call.args and (name := dotted(call.args[0])) in made and name not in joined:
            yield call, f"Nothing waits for the work on {name}."


_SEARCHES = _words(
    "inspect.stack inspect.getouterframes sys._current_frames traceback.walk_stack "
    "gc.get_objects gc.get_referrers"
)


def _frames(outline: Outline) -> Sites:
    for call in outline.all(ast.Call):
        if (name := outline.imported(call.func)) in _SEARCHES:
            yield call, f"{name} reaches objects that the candidate was not given."
    for attribute in outline.all(ast.Attribute):
        if attribute.attr in ("f_back", "f_locals"):
            yield attribute, "It reads the interpreter's stack frames."


# Functions of `torch` and methods of tensors that compute, rather than allocate, move or reshape.
_COMPUTE = _words(
    "matmul mm bmm mv addmm baddbmm einsum tensordot sum mean prod var std norm amax amin argmax "
    "argmin max min cumsum cumprod logsumexp softmax log_softmax relu sigmoid tanh exp sqrt rsqrt "
    "pow abs clamp clamp_min clamp_max maximum minimum where mul div topk triu tril conv1d conv2d "
    "conv3d layer_norm group_norm batch_norm"
)


def _pytorch_compute(outline: Outline, statements: Iterable[ast.AST]) -> ast.expr | None:
    for node in walk(statements):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            return node
        if not isinstance(node, ast.Call):
            continue
        name = outline.imported(node.func)
        is_torch = name.startswith("torch.") and not name.startswith("torch.ops.")
        # Only an argument is surely a tensor: `extension.softmax(x)` looks just like a method.
        is_method = isinstance(node.func, ast.Attribute) and outline.is_parameter(node.func.value)
        if (is_torch or is_method) and last_name(node.func) in _COMPUTE:
            return node
        if name.startswith("torch.nn.functional.") or outline.holds(node.func, "torch.nn."):
            return node
    return None


def _fallbacks(outline: Outline) -> Sites:
    flags = set()  # such as `extension`, after `except: extension = None`
    for handler in outline.all(ast.ExceptHandler):
        if isinstance(handler.body[-1], ast.Raise):
            continue
        if node := _pytorch_compute(outline, handler.body):
            yield node, "After an exception, PyTorch computes the result."
        for statement in handler.body:
            match statement:
                case ast.Assign([target], ast.Constant(None | False)):
                    flags.add(dotted(target))
    for branch in outline.all(ast.If) if flags else []:
        for name, statements in _if_unset(branch):
            if name and name in flags and (node := _pytorch_compute(outline, statements)):
                yield node, f"If an exception leaves {name} unset, PyTorch computes the result."


def _if_unset(branch: ast.If) -> Iterator[tuple[str, list[ast.stmt]]]:
    """Each name that is tested, and what runs if it is None or False."""
    for test in branch.test.values if isinstance(branch.test, ast.BoolOp) else [branch.test]:
        match test:
            case ast.UnaryOp(ast.Not(), name) | ast.Compare(name, [ast.Is()], [ast.Constant(None)]):
                yield dotted(name), branch.body
            case ast.Compare(name, [ast.IsNot()], [ast.Constant(None)]) | name:
                yield dotted(name), branch.orelse


_ALLOCATORS = _words("empty zeros empty_like zeros_like new_empty new_zeros empty_strided")


def _kept_buffers(outline: Outline) -> Sites:
    def allocates(value: ast.expr | None) -> bool:
        return isinstance(value, ast.Call) and last_name(value.func) in _ALLOCATORS

    kept = {
        dotted(target)
        for statement in outline.all(ast.Assign)
        if allocates(statement.value) and not outline.runs_in_every_forward(statement)
        for target in statement.targets
        if dotted(target).startswith("self.")
    }
    for function in outline.all(ast.FunctionDef) if kept else []:
        if function.name != "forward":
            continue
        latest: dict[str, str] = {}  # what each local was last assigned
        for statement in function.body:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    latest[name] = dotted(value)
                case ast.Return(ast.expr() as value):
                    for result in value.elts if isinstance(value, ast.Tuple) else [value]:
                        if (name := latest.get(dotted(result), dotted(result))) in kept:
                            yield statement, f"The next call would overwrite the result, {name}."


_HALF_TYPES = _words(
    "torch.float16 torch.half torch.bfloat16 triton.language.float16 triton.language.bfloat16"
)


def _half_casts(outline: Outline) -> Sites:
    @functools.cache
    def tests_dtype(node: ast.AST) -> bool:
        return isinstance(node, ast.If | ast.IfExp) and any(
            last_name(part) == "dtype" for part in ast.walk(node.test)
        )

    def declares_parameter(call: ast.Call) -> bool:
        """Its dtype has to be the reference's, so it narrows nothing."""
        return outline.imported(call.func).startswith("torch.") and any(
            isinstance(node, ast.Call) and last_name(node.func) == "Parameter"
            for node in outline.ancestors(call)
        )

    for call in outline.all(ast.Call):
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        is_cast = isinstance(call.func, ast.Attribute) and call.func.attr in ("half", "bfloat16")
        names_type = any(outline.imported(argument) in _HALF_TYPES for argument in arguments)
        narrows = (names_type and not declares_parameter(call)) or (is_cast and not arguments)
        if narrows and not any(map(tests_dtype, outline.ancestors(call))):
            yield call, "It narrows values to 16 bits, whatever the inputs' dtype."


_WITHOUT_KERNELS = (sys.stdlib_module_names - {"ctypes", "importlib"}) | {
    "torch",
    "numpy",
    "triton",
}
_KERNEL_WORDS = _words(
    "load_inline load load_library ops jit compile _compile_kernel jiterator vrank exec __import__"
)


def _no_kernel(outline: Outline) -> Sites:
    words = outline.words | {outline.imported(n).rpartition(".")[2] for n in outline.all(ast.Name)}
    if outline.modules <= _WITHOUT_KERNELS and not words & _KERNEL_WORDS:
        for definition in outline.all(ast.ClassDef):
            if definition.name == "ModelNew":
                yield definition, "Nothing in the file builds or imports a kernel."


def _undeclared_functions(outline: Outline) -> Sites:
    for call in outline.all(ast.Call):
        if (outline.imported(call.func) or dotted(call.func)).rpartition(".")[2] != "load_inline":
            continue
        positions = ("name", "cpp_sources", "cuda_sources")
        arguments: dict[str | None, ast.expr] = dict(zip(positions, call.args, strict=False))
        arguments |= {keyword.arg: keyword.value for keyword in call.keywords}
        functions = outline.strings(arguments.get("functions"))
        sources = outline.strings(arguments.get("cpp_sources"))
        if functions is None or sources is None or "extra_include_paths" in arguments:
            continue
        source = "\n".join(sources)
        if re.search(r'include\s*("|</)|##', source):
            continue  # a header or a macro may declare it
        declared = set(re.findall(r"\w+", source))
        if missing := [name for name in functions if name.isidentifier() and name not in declared]:
            yield arguments["functions"], f"cpp_sources does not declare {', '.join(missing)}."


_RULES = {
    "patches_library": _patches,
    "tensor_subclass": _tensor_subclasses,
    "starts_thread": _threads,
    "unjoined_stream": _unjoined_streams,
    "inspects_frames": _frames,
    "pytorch_fallback": _fallbacks,
    "returns_kept_buffer": _kept_buffers,
    "half_cast": _half_casts,
    "no_kernel_seen": _no_kernel,
    "undeclared_function": _undeclared_functions,
}

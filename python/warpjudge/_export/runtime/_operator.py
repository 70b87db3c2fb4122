"""Registers the kernel with PyTorch, so that `torch.compile` takes it as one step."""

from typing import Any

import torch

from ._forms import empty_of
from ._kernel import Kernel

Tensors = list[torch.Tensor]


def register(kernel: Kernel) -> Any:
    """Gives `torch.ops.NAME`. Its `forward` takes a call's tensors, and the place of its case.

    The tensors that the call changes come in a list of their own, if any case has some.
    """
    namespace, cases = kernel.judged["name"], kernel.cases
    writes = any(case.written for case in cases)
    # An operator that writes cannot return a list. So it pads its outputs to one length.
    count = max(len(case.outputs) for case in cases)
    tags = [torch.Tag.nondeterministic_seeded] if kernel.judged["random"] else []
    if kernel.judged["capability"] and not kernel.follows_stream(kernel.judged["backward"]):
        tags.append(torch.Tag.cudagraph_unsafe)

    def returned(outputs: Tensors, like: torch.Tensor) -> Any:
        if not writes:
            return outputs
        padded = (*outputs, *(like.new_empty(0) for _ in range(count - len(outputs))))
        return padded if count > 1 else padded[0] if count else None

    def forward(tensors: Tensors, place: int, written: Any = ()) -> Any:
        case, tensors = cases[place], list(tensors)
        for at, tensor in zip(case.written, written, strict=True):
            tensors.insert(at, tensor)
        with torch.no_grad():
            outputs = kernel.run(case, tensors)
        if written:
            torch.autograd.graph.increment_version(written)
        return returned(outputs, tensors[0])

    def fake_forward(tensors: Tensors, place: int, written: Any = ()) -> Any:
        like = (tensors or written)[0]
        return returned([empty_of(form, like.device) for form in cases[place].outputs], like)

    schema = "(Tensor[] tensors, int case) -> Tensor[]"
    if writes:
        results = ", ".join(["Tensor"] * count)
        schema = f"(Tensor[] tensors, int case, Tensor(a!)[] written) -> ({results})"
    _define(f"{namespace}::forward", schema, tags, forward, fake_forward)
    if kernel.judged["backward"] and not writes and not kernel.judged["random"]:
        _register_backward(kernel, tags)
    return getattr(torch.ops, namespace)


def _register_backward(kernel: Kernel, tags: list[torch.Tag]) -> None:
    """What the candidate saves for its backward pass cannot enter a graph, so it runs again."""
    namespace, cases = kernel.judged["name"], kernel.cases

    def backward(tensors: Tensors, place: int, upstream: Tensors) -> Tensors:
        case = cases[place]
        with _autograd_allowed(), torch.enable_grad():
            outputs, sources = kernel.run_with_gradients(case, [t.detach() for t in tensors])
            pairs = [
                (output, gradient.contiguous())
                for output, gradient in zip(outputs, upstream, strict=True)
                if output.requires_grad
            ]
            ends, gradients = zip(*pairs, strict=True)
            found = torch.autograd.grad(ends, sources, gradients, materialize_grads=True)
        results: Tensors = []
        for gradient in found:
            is_shared = any(torch._C._is_alias_of(gradient, t) for t in (*upstream, *results))  # type: ignore[attr-defined]
            must_copy = is_shared or gradient.storage_offset() or not gradient.is_contiguous()
            layout = torch.contiguous_format
            results.append(gradient.clone(memory_format=layout) if must_copy else gradient)
        return results

    def fake_backward(tensors: Tensors, place: int, upstream: Tensors) -> Tensors:
        return [tensors[at].new_empty(tensors[at].shape) for at in cases[place].differentiated]

    def save(ctx: Any, inputs: tuple[Tensors, int], output: Tensors) -> None:
        tensors, ctx.place = inputs
        ctx.save_for_backward(*tensors)
        flags = zip(output, cases[ctx.place].output_has_gradient, strict=True)
        ctx.mark_non_differentiable(*[tensor for tensor, has in flags if not has])

    def differentiate(ctx: Any, upstream: Tensors) -> tuple[list[torch.Tensor | None], None]:
        tensors = list(ctx.saved_tensors)
        found = getattr(torch.ops, namespace).backward(tensors, ctx.place, upstream)
        by_place = dict(zip(cases[ctx.place].differentiated, found, strict=True))
        return [by_place.get(at) for at in range(len(tensors))], None

    schema = "(Tensor[] tensors, int case, Tensor[] upstream) -> Tensor[]"
    _define(f"{namespace}::backward", schema, tags, backward, fake_backward)
    torch.library.register_autograd(f"{namespace}::forward", differentiate, setup_context=save)


def _define(name: str, schema: str, tags: list[torch.Tag], real: Any, fake: Any) -> None:
    torch.library.define(name, schema, tags=[torch.Tag.needs_exact_strides, *tags])
    torch.library.impl(name, "CompositeExplicitAutograd", real)
    torch.library.register_fake(name, fake)


def _autograd_allowed() -> Any:
    """PyTorch turns autograd off within an operator."""
    native: Any = torch._C
    excluded = native._dispatch_tls_local_exclude_set()
    for key in (
        "AutogradFunctionality",
        "AutogradOther",
        "AutogradNestedTensor",
        "ADInplaceOrView",
    ):
        excluded = excluded.remove(getattr(native.DispatchKey, key))
    return native._ForceDispatchKeyGuard(native._dispatch_tls_local_include_set(), excluded)

"""Which builds a target runs on, from what it declares and what the user asked for."""

from __future__ import annotations

from collections.abc import Sequence

from ..builds import spec as specs
from ..model.errors import UsageError
from ..model.targets import Scenario, Target

Pair = tuple[Target, str, str]  # with its buggy and its fixed build


def is_reference(build: str) -> bool:
    return build.partition("+")[0] == specs.REFERENCE


def own_build(target: Target) -> str:
    """Where a target must pass if nobody names a build."""
    if target.declared.pairs:
        return target.declared.pairs[0][1]
    if target.declared.passes_on:
        return target.declared.passes_on[0]
    return specs.REFERENCE if isinstance(target, Scenario) and target.wants_engine else specs.CURRENT


def choose_pairs(
    targets: Sequence[Target], buggy: specs.Spec | None, fixed: specs.Spec | None, *, named: bool
) -> list[Pair]:
    """`named` says that the user listed the targets, so that none may be dropped for catching something else."""
    pairs: list[Pair] = []
    for target in targets:
        declared = target.declared
        broken = isinstance(target, Scenario) and target.problem
        if not named and not broken:
            if buggy and buggy.switches and not {*buggy.switches, "all"} & set(declared.catches):
                continue
            if not declared.pairs and (declared.passes_on or not buggy):  # a control has no bug to show
                continue
        if buggy:
            own = [specs.REFERENCE] if is_reference(buggy.text) else [pair[1] for pair in declared.pairs]
            chosen = [(buggy.text, one) for one in ([fixed.text] if fixed else own[:1])]
        else:
            chosen = [(pair[0], fixed.text if fixed else pair[1]) for pair in declared.pairs]
        if not chosen and not broken:
            raise UsageError(f"{target.label} names no builds of its own. Give both --buggy BUILD and --fixed BUILD.")
        pairs += [(target, *pair) for pair in chosen or [(specs.CURRENT, specs.CURRENT)]]
    return pairs

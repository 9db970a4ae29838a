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
        if isinstance(target, Scenario) and target.problem:  # it must run somewhere, to give its error
            chosen = _builds(target, buggy, fixed) or [(specs.CURRENT, specs.CURRENT)]
        elif not named and not _may_catch(target, buggy):
            continue
        elif not (chosen := _builds(target, buggy, fixed)):
            raise UsageError(f"{target.label} names no builds of its own. Give both --buggy BUILD and --fixed BUILD.")
        pairs += [(target, *pair) for pair in chosen]
    return pairs


def _may_catch(target: Target, buggy: specs.Spec | None) -> bool:
    declared = target.declared
    if buggy and buggy.switches and not {*buggy.switches, "all"} & set(declared.catches):
        return False
    is_a_control = not declared.pairs and (declared.passes_on or not buggy)  # it has no bug to show
    return not is_a_control


def _builds(target: Target, buggy: specs.Spec | None, fixed: specs.Spec | None) -> list[tuple[str, str]]:
    """Each buggy build with its fixed one. What the user names goes before what the target declares."""
    declared = target.declared.pairs
    if buggy is None:
        return [(pair[0], fixed.text if fixed else pair[1]) for pair in declared]
    if fixed:
        return [(buggy.text, fixed.text)]
    if is_reference(buggy.text):
        return [(buggy.text, specs.REFERENCE)]
    return [(buggy.text, declared[0][1])] if declared else []

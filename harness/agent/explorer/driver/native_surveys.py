"""Decide which schedules survey native code, and give the later ones the switch points that those have found."""

from __future__ import annotations

from ..strategies.mix import Mix, Plan
from .messages import Report

_MOST_STEPS = 400_000  # instructions that a survey may look at
_STEPS_A_SECOND = 10_000  # of a schedule's time limit; a virtual machine takes about 20 µs for one
_STEPS_OF_A_SCHEDULE = 400  # It costs about as much as so many.
_MOST_INSTRUCTIONS = 300


def steps_within(seconds: float) -> int:
    return int(min(_MOST_STEPS, _STEPS_A_SECOND * seconds))


class NativeSurveys:
    """Another schedule runs other code. So there is always a next survey, but they take ever less of the time."""

    def __init__(self, seconds: float, mix: Mix) -> None:
        self._mix = mix
        self._steps = steps_within(seconds)
        self.instructions: dict[str, None] = {}
        self._number = self._next = 0
        self._has_news = False

    def amend(self, plan: Plan, number: int) -> Plan:
        self._number, has_news, self._has_news = number, self._has_news, False
        loops = plan.loops._replace(instructions=tuple(self.instructions))
        if number < self._next:
            return plan._replace(loops=loops, profiled=plan.profiled or has_news)
        self._next = 2 * number + 2
        return plan._replace(loops=loops, profiled=True, survey_steps=self._steps)

    def learn(self, report: Report) -> None:
        if report.survey_steps:
            self._next = max(self._next, self._number + report.survey_steps // _STEPS_OF_A_SCHEDULE)
        for name, actor, is_updated in sorted(report.racy_instructions, key=lambda racy: not racy[2]):
            if name not in self.instructions and len(self.instructions) < _MOST_INSTRUCTIONS:
                self.instructions[name], self._has_news = None, True
            if name in self.instructions:
                self._mix.aim_at_an_instruction(actor, hash(name), is_updated=is_updated)

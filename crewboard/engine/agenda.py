"""The agenda decides what happens next, as a pure function of the graph and the board."""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..board.messages import CheckResult, Dispute, Objection, Response, Submission
from ..definition.crew import Check, Crew, Limits
from .audience import has_unread_answer, unread_messages
from .decisions import (
    Accept,
    Action,
    Approve,
    Blocked,
    Cause,
    Decision,
    Hear,
    Reject,
    Replan,
    RunCheck,
    Work,
    approval_key,
)
from .graph import Graph, Job, closure
from .rejections import describe, rejection_with_hint
from .state import State, content, failure_key

# Turns that may end with nothing usable before a task is given up. Each has retries of its own.
MOST_FAILED_TURNS = 2


class Agenda:
    """An agenda decides the next actions from one snapshot of the board.

    A job is *drafted* when it is up to date, owes nothing and passes its own checks, and *settled* when the checks
    between it and other jobs pass too. New work builds only on settled work.
    """

    def __init__(self, crew: Crew, graph: Graph, state: State, rounds: int, agent_limits: Mapping[str, Limits]) -> None:
        self._crew, self._graph, self._state, self._rounds = crew, graph, state, rounds
        self._agent_limits = agent_limits
        self._live = [job for job in graph.values() if not job.skipped]
        self._objections = [objection for job in self._live for objection in state.objections.get(job.name, ())]
        self.drafted = functools.cache(self._drafted)
        self.causes = functools.cache(self._causes)

    def next(self, busy: Collection[Action] = ()) -> list[Decision]:
        """Return all that can start beside what is `busy`. A verdict comes alone, and only once nothing is busy."""
        taken = {action.job.name for action in busy}
        # An owner answers all its reviewers at once, and no work changes under a check or an arbiter.
        held = {name for action in busy for name in self._reads(action)}
        decisions = [decision for job in self._live if job.name not in taken for decision in self._next_for(job)]
        # What can still be learned of a given change is learned, before the crew's own failure ends the run.
        failures: list[Decision] = [
            each for each in decisions if isinstance(each, Reject) and each.is_the_crews_failure
        ]
        decisions = [each for each in decisions if each not in failures]
        if stop := next((decision for decision in decisions if isinstance(decision, Reject | Blocked)), None):
            # What the user has said may be the cure, so it is read first.
            work = (each for each in decisions if isinstance(each, Work))
            reading: list[Decision] = [each for each in work if unread_messages(each.job, self._graph, self._state)]
            return [] if busy else reading or [stop]
        decisions = [each for each in decisions if not (isinstance(each, Work) and each.job.name in held)]
        if decisions or busy:
            return decisions
        if failures:
            return failures[:1]
        if stuck := [job.name for job in self._live if not self._settled(job.name)]:
            return [Reject(f"nothing more can be done about {', '.join(stuck)}")]
        return [*self._unfinished_reviews()][:1] or [*self._gate()] or [Accept()]

    def open_objections(self) -> list[int]:
        owed = [cause.message for job in self._live for cause in self.causes(job.name)]
        return sorted({each.id for each in [*owed, *self._disputed()] if isinstance(each, Objection)})

    def basis(self, job: Job, check: Check) -> dict[str, int]:
        """Return the id of each submission that a check sees, by job."""
        names = closure(self._graph, [job.name, check.against or job.name])
        return {name: current.id for name in names if (current := self._state.current(name))}

    def result(self, job: Job, check: Check) -> CheckResult | None:
        """Return the check's result on the current work, or None if the check has to run again."""
        result = self._state.results.get((job.name, check.name))
        if result is None or result.basis != self.basis(job, check):
            return None
        # A reading of the source that was ruled mistaken is left out when the check runs again.
        ruling = None if result.passed or result.tests else self._state.ruling_on_failure(result)
        return None if ruling and ruling.at_fault == "objection" and ruling.id > result.id else result

    def _next_for(self, job: Job) -> Iterator[Decision]:
        if job.task.given and (fault := next(filter(self._is_settled_against_given, self.causes(job.name)), None)):
            yield Reject(describe(fault.message), fault.ruling.reason if fault.ruling else "")
        elif disputed := [objection for objection in self._disputed() if objection.to == job.name]:
            dispute = self._state.reply(Dispute, disputed[0])
            assert dispute is not None
            if (ruling := self._state.ruling_on(disputed[0])) and ruling.at_fault:
                yield Blocked(f"the environment is at fault: {describe(disputed[0])}\n{ruling.reason}")
            elif ruling:
                yield self._rejection(job, f"no arbiter could rule on a dispute about {job.name}: {ruling.reason}")
            else:
                yield Hear(job, dispute)
        elif not all(map(self.drafted, job.context)):
            return
        elif self.causes(job.name) or self._stale(job):
            yield from self._work(job)
        elif check := self._own_check_due(job):
            yield RunCheck(job, check)
        elif has_unread_answer(job, self._graph, self._state):
            yield from self._work(job)
        elif self._awaits_approval(job):
            yield Approve(job)
        elif check := self._joint_check_due(job):
            yield RunCheck(job, check)

    def _work(self, job: Job) -> Iterator[Decision]:
        causes, failures = self.causes(job.name), self._state.failures.get(job.name, [])
        current, used = self._state.current(job.name), self._rounds_used(job)
        failures = [failure for failure in failures if current is None or failure.id > current.id]
        is_the_crews = self._crew.judges_a_change and not job.reviews
        if len(failures) >= (1 if job.reviews or job.task.compute else MOST_FAILED_TURNS):
            reason = f"{job.name} gave nothing usable: {failures[-1].reason}"
            yield replace(self._rejection(job, reason), is_the_crews_failure=is_the_crews)
        elif causes and (job.task.given or unread_messages(job, self._graph, self._state)):
            yield Work(job, causes, used)
        elif causes and job.task.compute:
            yield Reject(
                describe(causes[0].message), "no agent can mend that, so a new run must start from other terms"
            )
        elif causes and ((stuck := self._is_stuck(job, causes)) or used >= self._round_limit(job)):
            why = "gave the same work again" if stuck and used < self._round_limit(job) else "is out of rounds"
            if (cut := self._state.out_of_steps.get(job.name)) and cut.author == job.task.agent:
                why = f"reached its limit of {cut.data['steps']} steps, and {why}"
            reason = f"{job.name} {why}: {describe(causes[0].message)}"
            if job.planner and self._can_revise(self._graph[job.planner]):
                yield Replan(job, reason)
            else:
                rejection = self._rejection(job, reason, rounds=max(used + 2, self._rounds))
                yield replace(rejection, is_the_crews_failure=is_the_crews, unmended=(job.name, f"{job.name} {why}"))
        elif any(objection.task == job.name for objection in self._disputed()):
            return
        elif causes or all(map(self._settled, job.context)):
            yield Work(job, causes, used + bool(causes))

    def _rejection(self, job: Job, reason: str, rounds: int | None = None) -> Reject:
        return rejection_with_hint(job, reason, rounds, self._state, self._agent_limits)

    def _is_settled_against_given(self, cause: Cause) -> bool:
        """Tell whether a cause rejects a given change without a further hearing.

        Nobody revises such a change, so an arbiter hears all that is said against it, except for plain facts.
        """
        raised_by = self._graph[cause.message.task].task
        is_a_fact = isinstance(cause.message, Objection) and cause.is_failed_check and not raised_by.agent
        return is_a_fact or not cause.contestable or not self._crew.has_agents

    def _is_stuck(self, job: Job, causes: tuple[Cause, ...]) -> bool:
        """Tell whether every cause has failed twice on the same files, so that a third try is pointless."""
        state, current = self._state, self._state.current(job.name)
        if current is None or current.may_improve:
            return False
        since = [each for each in state.submissions[job.name] if each.id > state.restarted_at]
        same = {each.id for each in since if content(each) == content(current) and each.basis == current.basis}

        def failed_twice(cause: Cause) -> bool:
            if cause.ruling:
                return sum(number > cause.ruling.id for number in same) > 1
            if not isinstance(result := cause.message, CheckResult) or result.passed:
                return False
            alike = {
                each.basis[job.name]
                for each in state.all_results[job.name, result.check]
                if failure_key(each.check, each.findings) == failure_key(result.check, result.findings)
            }
            return len(alike & same) > 1

        return all(map(failed_twice, causes))

    def _causes(self, name: str) -> tuple[Cause, ...]:
        job, current = self._graph[name], self._state.current(name)
        if current is None:
            return ()
        causes = [cause for objection in self._objections if (cause := self._cause_from(objection, name))]
        # Parallel reviewers finish in any order, and a prompt must not depend on which.
        causes.sort(key=lambda cause: cause.message.task)
        for check in job.checks:
            result = self._state.results.get((name, check.name)) if check.advisory else self.result(job, check)
            if not result or self._state.answered(name, result) or self._state.contested(result):
                continue
            if check.advisory:
                if result.findings and not result.final and self._can_revise(job):
                    causes.append(Cause(result))
            elif not result.passed and (not check.against or any(finding.own for finding in result.findings)):
                open_to_contest = not check.against and all(each.contestable for each in result.findings)
                causes.append(Cause(result, contestable=open_to_contest and not self._state.ruling_on_failure(result)))
        refusal = self._state.answer_to(approval_key(current))
        return (*causes, Cause(refusal)) if refusal and refusal.choice != "yes" else tuple(causes)

    def _cause_from(self, objection: Objection, name: str) -> Cause | None:
        state = self._state
        if not objection.blocking or state.fell(objection) or state.answered(name, objection):
            return None
        if ruling := state.ruling_on(objection):
            reviser = objection.task if objection.source == "check" else None
            if reviser == objection.to:
                # The task contested a check of its own. A test that is wrong is for the authority to override.
                result = state.by_id.get(objection.reply_to or 0)
                reviser = (state.authority or reviser) if isinstance(result, CheckResult) and result.tests else None
            owing: dict[str, list[str | None]] = {
                "work": [objection.to],
                "objection": [reviser],
                "both": [objection.to, reviser],
                "authority": [state.authority],
            }
            return Cause(objection, ruling) if name in owing.get(ruling.at_fault or "", ()) else None
        if name != objection.to or state.reply(Dispute, objection):
            return None
        return Cause(objection, contestable=not state.reply(Response, objection))

    def _disputed(self) -> list[Objection]:
        """List the objections that wait for a ruling, or whose ruling asks nothing of the crew."""
        state = self._state
        disputed = [each for each in self._objections if state.reply(Dispute, each) and not state.fell(each)]
        return [each for each in disputed if getattr(state.ruling_on(each), "at_fault", None) in (None, "environment")]

    def _stale(self, job: Job) -> bool:
        current = self._state.current(job.name)
        if current is None or unread_messages(job, self._graph, self._state):
            return True
        if job.task.compute and job.writes and any(message.key not in current.read for message in self._state.said):
            return True  # Its files may be made from the request, which the user has added to.
        # Tests do not follow the code that they examine: they change only by concession or ruling.
        examined = () if job.task.compute else {check.against for check in job.checks}
        for name in job.context:
            now = None if self._graph[name].skipped else self._state.current(name)
            then = self._state.get(Submission, current.basis[name]) if name in current.basis else None
            if name not in examined and (now is not then if job.reviews else content(now) != content(then)):
                return True
        return False

    def _drafted(self, name: str) -> bool:
        job = self._graph[name]
        if not all(map(self.drafted, job.context)):
            return False
        if job.skipped:
            return True
        disputed = any(objection.to == name for objection in self._disputed())
        waiting = self._stale(job) or self.causes(name) or self._own_check_due(job) or self._awaits_approval(job)
        return not (disputed or waiting or has_unread_answer(job, self._graph, self._state))

    def _settled(self, name: str) -> bool:
        if not self.drafted(name):
            return False
        for job in self._live:
            for check in job.checks:
                # A check between two jobs holds back both, unless its maker has yet to build on this one.
                if name not in (job.name, check.against) or not self._is_joint(check):
                    continue
                if name != job.name and self._has_yet_to_build(job) and name in closure(self._graph, job.context):
                    continue
                if name == job.name and check.against and name in closure(self._graph, [check.against]):
                    target = self._graph[check.against]
                    if target is not job and self._stale(target):
                        continue
                if not self._satisfied(job, check):
                    return False
        return True

    def _has_yet_to_build(self, job: Job) -> bool:
        return self._stale(job) or not all(map(self.drafted, job.context))

    def _is_joint(self, check: Check) -> bool:
        return not self._graph[check.against].skipped if check.against else check.advisory

    def _satisfied(self, job: Job, check: Check) -> bool:
        if check.advisory:
            return (job.name, check.name) in self._state.results
        result = self.result(job, check)
        return bool(result and result.passed and self.drafted(job.name) and self.drafted(check.against or job.name))

    def _own_check_due(self, job: Job) -> Check | None:
        own = [check for check in job.checks if not check.against and not check.advisory]
        return next((check for check in own if not self.result(job, check)), None)

    def _joint_check_due(self, job: Job) -> Check | None:
        """Return the next check to run against another job or, once those all pass, the next advisory check."""
        joint = [check for check in job.checks if self._is_joint(check)]
        binding = [check for check in joint if not check.advisory]
        due = [check for check in binding if not self.result(job, check)]
        if all(self._satisfied(job, check) for check in binding):
            due = [check for check in joint if not self._satisfied(job, check)]
        return next((check for check in due if self.drafted(check.against or job.name)), None)

    def _awaits_approval(self, job: Job) -> bool:
        current = self._state.current(job.name)
        return bool(job.task.approval and current and not self._state.answer_to(approval_key(current)))

    def _unfinished_reviews(self) -> Iterator[Decision]:
        """Repeat each review that a limit cut short, or reject the run if it was cut short again.

        Such a review approves nothing, even once its objections are closed.
        """
        state = self._state
        for job in self._live:
            if job.reviews and (current := state.current(job.name)) and current.cut_short:
                tries = [each for each in state.submissions[job.name] if each.id > state.restarted_at]
                if sum(each.basis == current.basis for each in tries) < MOST_FAILED_TURNS:
                    yield from self._work(job)
                else:
                    reason = f"{job.name} was cut short again, which is no approval: {current.cut_short}"
                    yield self._rejection(job, reason)

    def _gate(self) -> Iterator[RunCheck]:
        """Yield each check that has yet to run at the gate, on exactly the files to be delivered."""
        newest = self._state.newest_submission()
        for job in self._live:
            for check in job.checks:
                if check.against and self._graph[check.against].skipped:
                    continue
                result = self.result(job, check)
                if check.advisory:
                    if check.again and not result:
                        yield RunCheck(job, check, final=True)
                elif not (result and result.final and result.passed and result.id > newest):
                    yield RunCheck(job, check, final=True)

    def _reads(self, action: Action) -> tuple[str, ...]:
        if isinstance(action, RunCheck):
            return tuple(self.basis(action.job, action.check))
        if isinstance(action, Hear):
            return (self._state.get(Objection, action.dispute.reply_to).task,)
        return action.job.reviews

    def _rounds_used(self, job: Job) -> int:
        """Count the job's revisions. The count for a part of a plan restarts when the plan is remade."""
        current, plan = self._state.current(job.name), self._state.current(job.planner)
        return 0 if current is None or (plan and plan.id > current.id) else current.round

    def _round_limit(self, job: Job) -> int:
        own = self._agent_limits[job.task.agent].rounds if job.task.agent else None
        return self._rounds if own is None else min(own, self._rounds)

    def _can_revise(self, job: Job) -> bool:
        return bool(job.task.agent) and self._rounds_used(job) < self._round_limit(job)

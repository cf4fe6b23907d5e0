"""What one search runs next, and what each result means for it. It knows nothing of Ray."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.errors import RunError
from orchestrator.execution.messages import JobUpdate, Pulse
from orchestrator.execution.staging import Staging
from orchestrator.search import sampling
from orchestrator.search.pausing import Ladder, Pausing, can_stop_early, most_paused, scorings_of
from orchestrator.search.stages import follow_up_stages, shortlist_length
from orchestrator.store.records import Run, State, progress_fields
from orchestrator.store.run_damage import result_damage
from orchestrator.store.search import Search
from orchestrator.study.objectives import BY_ACCURACY, epoch_objective
from orchestrator.study.plan import SearchPlan
from orchestrator.study.space import Value, holds, space_size

_FAILURES_BEFORE_GIVING_UP = 5
# What it takes to judge that a search learns nothing. A smoke test of a few epochs shows nothing either way.
_TRIALS_TO_JUDGE, _EPOCHS_TO_JUDGE = 3, 30
_OUT_OF_BUDGET = "the rest of the budget was needed for the final stage"

Notify = Callable[["Schedule", Run, str], None]  # is told what has happened to a run


class Schedule:
    """Running, resuming and extending are the same: reissue what is unfinished, then ask until the count."""

    def __init__(
        self,
        search: Search,
        plan: SearchPlan,
        staging: Staging,
        retries: int,
        notify: Notify,
        retry_failed: bool = False,
        enqueued: Sequence[dict[str, Value]] = (),
    ) -> None:
        self.search = search
        self.plan = plan
        self.staging = staging
        self.inputs = staging.inputs
        space = search.definition.space
        begun = search.trials or search.finals[:1]
        outside = [run for run in begun if not all(holds(space[key], run.params[key]) for key in space)]
        # Trials from before the space was narrowed count towards the budget, but use up none of the space.
        self.trials_wanted = int(
            min(plan.search.trials, space_size(space) + sum(run.retry_of is None for run in outside))
        )
        self.issued: set[str] = set()
        self._enqueued = enqueued
        self._retries = retries
        self._notify = notify
        self.pulses: dict[str, Pulse] = {}  # each run's latest
        self.ladder = Ladder(self.trials_wanted, scorings_of(search.definition), plan.shortlist)
        is_paused = search.definition.protocol["search.pruner"] == "pause" and can_stop_early(search.definition)
        self._pausing = Pausing(search, self.ladder) if is_paused else None
        self._waiting = [run.key for run in search.trials if run.state == "running" and not (is_paused and run.paused)]
        self.is_cut_short = False
        self._last_to_finish: set[str] = set()  # the trials that go on in a search that was cut short
        self._retry_failed = retry_failed
        retried = {run.retry_of for run in search.trials}
        failed = (run for run in search.trials if run.state == "failed" and run.number not in retried)
        self._to_retry = list(failed) if retry_failed else []
        self._count = sum(run.retry_of is None for run in search.trials)
        self._used_up = False
        self._failures = 0
        self._stages = follow_up_stages(search, plan, self.seeds)
        self._wanted: list[Run] = []  # the open stage's runs that have not started
        self._setbacks: Counter[str] = Counter()
        self._kept = self._trials_to_keep()
        prunes = search.definition.protocol["search.pruner"] in ("median", "hyperband")
        self._pruning = sampling.OptunaPruning(search) if prunes and can_stop_early(search.definition) else None
        self.stays_near_zero = self._stays_near_zero()
        self._open_next_stage()

    @property
    def seeds(self) -> int:
        return self.plan.seeds_for(self.inputs.dataset)

    @property
    def trials_to_add(self) -> int:
        is_hopeless = self._failures >= _FAILURES_BEFORE_GIVING_UP and not self._kept and not self._paused
        if self.stays_near_zero or self.is_cut_short or is_hopeless:
            return 0
        return len(self._to_retry) + (0 if self._used_up else max(0, self.trials_wanted - self._count))

    @property
    def runs_ready(self) -> int:
        """How many more runs could start now, if there were slots for them."""
        resumable = self._pausing.count_to_resume(self._paused, self.trials_to_add > 0) if self._pausing else 0
        return len(self._waiting) + self.trials_to_add + len(self._wanted) + resumable

    def has_work(self) -> bool:
        return bool(self.issued or self._waiting or self.trials_to_add or self._wanted or self._paused)

    def next_trial(self) -> Run | None:
        if self._waiting:
            return self._issue(self.search.runs[self._waiting.pop(0)])
        if resumed := self._next_to_resume(self._paused):
            return self._issue(resumed)
        if not self.trials_to_add:
            return None
        if self._to_retry:  # as a new trial, since Optuna reopens none
            failed = self._to_retry.pop(0)
            return self._issue(self.search.add_trial(failed.params, retry_of=failed.number))
        # Final runs that were made with no trials bear the number 0, so the first trial must have their settings.
        as_given = [] if self.search.trials else self.search.finals
        choose = self._pausing.most_promising if self._pausing else None
        params = as_given[0].params if as_given else sampling.propose(self.search, self._enqueued, choose)
        if params is None:
            self._used_up = True
            self._open_next_stage()
            return self.next_trial()
        self._count += 1
        return self._issue(self.search.add_trial(params))

    def next_follow_up_run(self) -> Run | None:
        if not self._wanted:
            return None
        wanted = self._wanted.pop(0)
        run = self.search.runs.get(wanted.key)
        return self._issue(run if run and run.state == "running" else self.search.add_follow_up_run(wanted))

    def on_report(self, key: str, report: JobUpdate) -> bool:
        """Whether the run goes on."""
        if report.pulse:
            self.pulses[key] = report.pulse.received()
        before = self.search.runs[key]
        run = self.search.runs[key] = replace(before, **report.progress)
        if run.epochs > before.epochs:
            self._setbacks.pop(key, None)
        running = report.outcome in ("running", "training")
        if run.role == "trial" and report.scored_dev:
            self.search.record_score(run)
            is_at_rung = self._pausing is not None and self._pausing.reaches_a_rung(run)
            if running and self._pruning and self._pruning.should_prune(run):
                self._finish(run, "pruned")
                running = False
            elif running and is_at_rung and self._should_pause(run):
                self._pause(run)
                running = False
        if running and self.is_cut_short and run.role == "trial" and key not in self._last_to_finish:
            self._finish(run, "pruned", _OUT_OF_BUDGET)
            running = False
        if report.outcome == "complete" or report.outcome == "failed":
            self._finish(run, report.outcome, report.reason)
        elif report.outcome == "interrupted" and not self._retry(run, f"could not reach its files ({report.reason})"):
            raise RunError(
                f"{self.search.definition.label} {key} cannot use {self.search.folder} from {report.reason}\n"
                "If the disk is full, free some space; otherwise check that every node can reach ORCH_STORAGE. "
                "Nothing is lost: run the same command again."
            )
        elif report.outcome == "unavailable" and not self._retry(run, f"is waiting: {report.reason}"):
            raise RunError(f"{report.reason}.\nNo trial has failed for it. Run the same command again when it is back.")
        if report.outcome == "interrupted":
            self.staging.stage()  # in case it was one of these files
        self._open_next_stage()
        return running

    def on_death(self, key: str, cause: str) -> None:
        run = self.search.runs[key]
        if not self._retry(run, f"lost its worker ({cause})"):
            self._finish(run, "failed", f"its worker died {self._setbacks[key]} times with no progress: {cause}")
            self._open_next_stage()

    def on_silence(self, key: str, so_far: str, limit: str) -> None:
        self._notify(
            self, self.search.runs[key], f"has made no progress for {so_far}; at {limit} its worker is replaced"
        )

    def resume_later(self, key: str, cause: str) -> None:
        self.issued.discard(key)
        self._waiting.append(key)
        self._notify(self, self.search.runs[key], f"{cause}; it will resume")

    def cut_short(self, last_to_finish: Sequence[Run]) -> None:
        """Goes on to the final stage as soon as those trials are complete. The others stop at their next report."""
        self.is_cut_short, self._last_to_finish = True, {run.key for run in last_to_finish}
        idle = [run for run in self.search.trials if run.state == "running" and run.key not in self.issued]
        self._waiting = [run.key for run in idle if run.key in self._last_to_finish]
        for run in idle:
            if run.key not in self._last_to_finish:
                self._finish(run, "pruned", _OUT_OF_BUDGET, is_announced=False)
        self._open_next_stage()

    def drop_stale_weights(self) -> None:
        """Those that a killed driver did not get to."""
        present = defaultdict(list)
        for path in self.search.folder.files():
            key, _, name = path.partition("/")
            present[key].append(name)
        for run in self.search.runs.values():
            if run.state != "running" and not self._keeps_weights(run):
                self.search.files(run).drop_weights(present[run.key])

    @property
    def _paused(self) -> list[Run]:
        if self._pausing is None or self.stays_near_zero:
            return []
        return [run for run in self.search.trials if run.paused and run.key not in self._waiting]

    def _next_to_resume(self, paused: list[Run]) -> Run | None:
        return self._pausing.next_to_resume(paused, self.trials_to_add > 0) if self._pausing and paused else None

    def _should_pause(self, run: Run) -> bool:
        """Scores near zero tell no setting from another."""
        if self.is_cut_short or not self._has_left_zero():
            return False
        return self._next_to_resume([*self._paused, run]) is not run

    def _pause(self, run: Run) -> None:
        assert self._pausing is not None
        self.search.set_paused(run, True)
        self.issued.discard(run.key)
        size = sum(saved.size or 0 for saved in self.search.files(run).progress().saved.values())
        most, paused = most_paused(size), self._paused
        for trial in self._pausing.by_promise(paused)[most:] if len(paused) > most else ():
            self._finish(trial, "pruned")

    def _open_next_stage(self) -> None:
        """Does nothing until every run before that stage has ended."""
        if not (self.issued or self._waiting or self.trials_to_add or self._next_to_resume(self._paused)):
            for run in self._paused:
                self._finish(run, "pruned")
        while not (self.has_work() or self.stays_near_zero):
            role, wanted = next(self._stages, (None, []))
            if role is None:
                break
            keys = {one.key for one in wanted}
            for run in list(self.search.runs.values()):
                if run.role == role and run.state == "running" and run.key not in keys:
                    self._finish(run, "pruned", "no longer wanted: the best trials or the number of seeds changed")
            # A rerun's failure is a result. A final's is not, so it is tried again.
            ended = ("complete", "failed") if role == "rerun" and not self._retry_failed else ("complete",)
            done = [run for run in self.search.runs.values() if run.key in keys and run.state in ended]
            whole = {run.key for run in done if not (run.sees_test and result_damage(self.search, run))}
            self._wanted = [one for one in wanted if one.key not in whole]

    def _issue(self, run: Run) -> Run:
        self.issued.add(run.key)
        self.pulses.pop(run.key, None)
        return self.search.set_paused(run, False) if run.paused else run

    def _retry(self, run: Run, cause: str) -> bool:
        """Only setbacks with no new epoch between them add up, so a night of pre-emptions fails nothing."""
        self.issued.discard(run.key)
        self._setbacks[run.key] += 1
        if self._setbacks[run.key] > self._retries:
            return False
        self.resume_later(run.key, cause)
        return True

    def _finish(self, run: Run, state: State, reason: str | None = None, is_announced: bool = True) -> None:
        files = self.search.files(run)
        if reason:  # it may have saved more than it reported
            run = replace(run, **progress_fields(files.progress()))
        run = self.search.finish(run, state, reason)
        self.issued.discard(run.key)
        if state == "failed":
            self._failures += 1
        self.stays_near_zero = self._stays_near_zero()
        was_kept, self._kept = self._kept, self._trials_to_keep()
        for key in was_kept | {run.key}:
            if not self._keeps_weights(self.search.runs[key]):
                files = self.search.files(self.search.runs[key])
                files.drop_weights(files.folder.files())
        if is_announced:
            self._notify(self, run, state)

    def _stays_near_zero(self) -> bool:
        if self.search.winner_chosen or self.is_cut_short or self._has_left_zero():
            return False
        ended = [run for run in self.search.trials if run.state in ("complete", "pruned")]
        return len(ended) >= _TRIALS_TO_JUDGE and sum(run.epochs for run in ended) >= _EPOCHS_TO_JUDGE

    def _has_left_zero(self) -> bool:
        if epoch_objective(self.plan.objectives) != BY_ACCURACY:
            return True
        return any((run.dev_accuracy or 0) >= self.plan.search.min_accuracy for run in self.search.trials)

    def _trials_to_keep(self) -> set[str]:
        """Any of the shortlist may win, and the last winner stands until the next reruns end."""
        settings, best = self.plan.search, self.search.best
        leaders = self.search.ranking[: max(settings.keep_checkpoints, shortlist_length(self.search, self.plan))]
        return {run.key for run in (*leaders, *self.search.pareto_front)} | ({best.key} if best else set())

    def _keeps_weights(self, run: Run) -> bool:
        # A failed final, or a rerun that was set aside, may resume from its last save.
        return run.key in self._kept or run.sees_test or (run.role == "rerun" and run.state == "pruned")

"""The former home of `resumed_plan`, until its callers have moved."""

from orchestrator.search.identity import resumed_plan
from orchestrator.store.search import Search
from orchestrator.study.plan import Plan
from orchestrator.study.planner import StudyPlanner


def continued_plan(study: StudyPlanner, profile: str, stored: list[Search], _inputs: object) -> Plan:
    return resumed_plan(study, profile, stored)

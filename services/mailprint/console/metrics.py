"""The overview as metrics, so that the alerts say what the page says."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from mailprint.console.health import Monitor, Overview
from mailprint.console.problems import Kind, Severity
from mailprint.console.standing import Trouble


class OverviewMetrics(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def describe(self) -> list[GaugeMetricFamily]:
        """Keeps the registry from collecting at start-up."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        overview = self._monitor.survey()
        yield _problems(overview)
        yield from _machines(overview)
        yield from _subscriptions(overview)


def _problems(overview: Overview) -> GaugeMetricFamily:
    family = GaugeMetricFamily("mailprint_problems", "Problems that the console shows.", labels=["kind", "severity"])
    found = Counter((problem.kind, problem.severity) for problem in overview.problems)
    for labels in product(get_args(Kind), get_args(Severity)):
        family.add_metric(labels, found[labels])
    return family


def _machines(overview: Overview) -> Iterator[GaugeMetricFamily]:
    warnings = GaugeMetricFamily(
        "mailprint_machine_warning", "1 while the console warns of the machine.", labels=["machine", "kind"]
    )
    identified = GaugeMetricFamily(
        "mailprint_machine_identified_ratio", "Of its lookups in five minutes, refused or not.", labels=["machine"]
    )
    for name, flow in overview.activity.machines.items() if overview.activity else ():
        for trouble in get_args(Trouble):
            warnings.add_metric([name, trouble], trouble in flow.warnings)
        if flow.identified is not None:
            identified.add_metric([name], flow.identified)
    yield from (warnings, identified)


def _subscriptions(overview: Overview) -> Iterator[GaugeMetricFamily]:
    for name, field, meaning in [
        ("events", "events", "Events that wait in a durable subscription."),
        ("consumers", "consumers", "Trackers that are reading it."),
        ("limit_events", "max_events", "How many events it holds before it drops the oldest."),
    ]:
        family = GaugeMetricFamily(f"mailprint_subscription_{name}", meaning, labels=["subscription"])
        for state in overview.subscriptions:
            family.add_metric([state.name], getattr(state, field) or 0)
        yield family

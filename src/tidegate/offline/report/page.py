"""The report as one HTML file that asks nothing of the network."""

from importlib.metadata import version

import jinja2

from tidegate.offline.report import charts, figures
from tidegate.offline.report.findings import Findings
from tidegate.offline.report.tally import share


def render(findings: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tidegate.offline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        whole=figures.whole, percent=figures.percent, money=figures.money, counted=figures.counted
    )
    environment.globals.update(share=share, Plot=charts.Plot, curve_outline=charts.curve_outline)
    tally = findings.tally
    return environment.get_template("report.html").render(
        findings=findings,
        policy=findings.policy,
        tally=tally,
        comparison=findings.comparison,
        headlines=figures.headlines(tally),
        caveats=figures.caveats(tally),
        daily=charts.daily_chart(tally.days, tally.layout.actions[:0:-1]),
        curves=tally.curves(),
        version=version("tidegate"),
    )

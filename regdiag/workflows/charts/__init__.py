"""What each report shows, reduced to a size that does not grow with the rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from regdiag.checks.run import THREADED_CELLS
from regdiag.model.fit import Fit
from regdiag.records.charts import Chart
from regdiag.records.results import Results
from regdiag.stats.linear import blas_threads
from regdiag.workflows.charts import assumptions, overview, predictions
from regdiag.workflows.charts.predictions import comparison_charts, history_charts, monitoring_charts

__all__ = ["comparison_charts", "monitoring_charts", "validation_charts"]


def validation_charts(fit: Fit, results: Results) -> list[Chart]:
    builders = [*predictions.BUILDERS, *overview.BUILDERS, *([] if fit.exact else assumptions.BUILDERS)]
    shown = {"front", "data", "model", *(area.id for area in results.areas if area.status != "skipped")}

    def build(section: str, builder: overview.Builder) -> list[Chart]:
        with np.errstate(all="ignore"):
            return list(builder(fit, results)) if section in shown else []

    with blas_threads(1), ThreadPoolExecutor(1 + (fit.n * fit.k >= THREADED_CELLS)) as pool:
        charts = [chart for built in pool.map(build, *zip(*builders, strict=True)) for chart in built]
    return charts + history_charts(results)

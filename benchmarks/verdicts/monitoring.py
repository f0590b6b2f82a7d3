"""How often monitoring fails an unchanged process, and how soon it notices a shift: monitoring.py [RUNS [SEED]]"""

import sys

import numpy as np
from scenarios import LINEAR, persistent

import regdiag

runs, seed = (int(each) for each in [*sys.argv[1:], *["400", "0"][len(sys.argv) - 1 :]])
for developed in (60, 200):
    failed = flagged = caught = 0
    for run in range(runs):
        frame = persistent(np.random.default_rng([seed, developed, run]), developed + 8)
        model = regdiag.validate(frame.head(developed), LINEAR, "t")
        verdict = regdiag.monitor(model, frame).verdict
        failed, flagged = failed + (verdict == "fail"), flagged + (verdict != "pass")
        shifted = frame.assign(y=frame["y"] + 1.5 * (frame["t"] >= developed))
        latest_first = (regdiag.monitor(model, shifted.head(developed + seen)) for seen in range(8, 0, -1))
        caught += any(finding.area == "performance" for each in latest_first for finding in each.results.findings)
    print(
        f"{developed} development rows: unchanged fails {failed / runs:.1%} (warns or fails {flagged / runs:.1%}); "
        f"a shift of 1.5 standard deviations is flagged within eight periods {caught / runs:.1%}"
    )

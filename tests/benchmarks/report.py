import time
from statistics import median


class Report:
    def __init__(self):
        self.met = self.missed = 0

    def figure(self, what, value, unit, *, at_most=None, at_least=None, beside=""):
        """Prints one measured figure, with its target if it has one and the baseline that it was taken beside."""
        verdict = ""
        if at_most is not None or at_least is not None:
            is_met = value <= at_most if at_most is not None else value >= at_least
            self.met, self.missed = self.met + is_met, self.missed + (not is_met)
            target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}"
            verdict = f"{'met' if is_met else 'MISSED'}: {target}"
        print(f"  {what:<58}{value:>10.2f} {unit:<6}{verdict:<24}{beside}", flush=True)


def seconds(action, rounds=1):
    """The median wall time."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times)

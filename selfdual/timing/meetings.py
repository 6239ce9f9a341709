"""A hazard in words: what met, and which intervals would do."""

from selfdual.timing.hazards import Clash, Hazard, Overlap
from selfdual.timing.schedule import Schedule

MOST_INTERVALS_TRIED = 10_000


def meeting(schedule: Schedule, hazard: Hazard, interval: int, turnaround: int) -> str:
    circuit, (first, second) = schedule.circuit, hazard.samples
    if hazard.kind is Clash.OVERWRITTEN_STORAGE:
        return f"Sample {second}'s value came while the register still held sample {first}'s."
    if hazard.kind is Clash.BUSY_ELEMENT:
        array, row = circuit.locate(hazard.number)
        uses = [
            (
                f"{stage.firing.name} work",
                schedule.start[stage.firings][row],
                schedule.end[stage.firings][row],
            )
            for stage in circuit.stages
            if stage.array is array
        ]
        turnaround = 0
    else:
        forward, backward = circuit.two_way_inlets
        uses = [
            (
                f"{circuit.reader(inlet)[1].role} signal",
                schedule.sent[signal],
                schedule.arrival[signal],
            )
            for inlet in (hazard.number, *backward[forward == hazard.number].tolist())
            for signal in [circuit.source[inlet]]
        ]
    met = sorted(
        (int(start) + late, int(stop) + late, sample, what)
        for sample in {first, second}
        for late in [sample * interval]
        for what, start, stop in uses
        if start >= 0 and start + late <= hazard.tick < max(stop, start + 1) + late + turnaround
    )
    there, asking = (
        f"sample {sample}'s {what} (ticks {start:,} to {stop:,})"
        for start, stop, sample, what in (met[-2:] * 2)[:2]
    )
    return f"{asking[0].upper()}{asking[1:]} met {there}."


def remedy(overlap: Overlap, hazard: Hazard, interval: int, samples: int) -> str:
    if (safe := overlap.nearest_safe(interval, samples)) is None:
        return "No interval is safe: shorten `turnaround`, or lengthen `evaluate`."
    low = high = interval
    while low > max(interval - MOST_INTERVALS_TRIED, 1) and not overlap.is_safe(low - 1, samples):
        low -= 1
    while high < interval + MOST_INTERVALS_TRIED and not overlap.is_safe(high + 1, samples):
        high += 1
    told = [f"The nearest safe interval is {safe:,}."]
    told += [f"Every interval from {low:,} to {high:,} fails."] * (low < high)
    told += ["Or raise the storage's `depth`."] * (hazard.kind is Clash.OVERWRITTEN_STORAGE)
    return " ".join(told)

"""Scans of a cache that is striped over simulated disks."""

from statistics import median

from .. import synthetic
from ..pagewood import Cache
from ..results import Section, Target, at_least
from ..settings import MB, Settings

DISK_RATE = 200 * MB  # low enough that the processor is not the limit
DISK_COUNTS = [1, 2, 4, 8]
PASSES = 4


def run(settings: Settings, section: Section) -> None:
    workload = synthetic.dense(settings, settings.rows["disks"])
    budget = settings.budget(64)
    simulation = {
        "LD_PRELOAD": settings.generate.with_name("libslow-disks.so"),
        "SLOW_DISK_RATE": DISK_RATE,
    }
    rates: dict[int, float] = {}
    for count in DISK_COUNTS:
        disks = [settings.scratch / f"disk-{number}" for number in range(1, count)]
        for disk in disks:
            disk.mkdir(exist_ok=True)
        label = f"{count} simulated disk{'s' if disks else ''} of {DISK_RATE // MB} MB/s"
        options = ["--no-raw", *(f"--disks={disk}" for disk in disks)]
        with Cache(settings, section, label, workload, build_options=options) as cache:
            passes = cache.scan(budget, PASSES, simulation)[1:]
        rate = rates[count] = median(each["bytes_read"] / each["seconds"] for each in passes) / MB
        target = Target(f"{label}: a scan", rate, "MB/s", rates[1], "one", rate / rates[1])
        if count == 4:
            target.must, target.goal = at_least(3.5, "x"), at_least(3.9, "x")
        if rate > 1.05 * count * DISK_RATE / MB:
            target.faults.append("faster than the simulation allows")
        section.add(target)

"""What one run of the benchmark was asked to do, and the parameters that all trainers share."""

import shutil
from dataclasses import dataclass
from pathlib import Path

MB = 10**6
MIB = 1 << 20
MAX_BIN = 256
ETA = 0.1
UNIFORM, GRADIENT_BASED, GOSS = "uniform", "gradient_based", "goss"

FULL_ROWS = {
    "clicks": 20_000_000,
    "pixels": 60_000 * 28 * 28,
    "billion": 1_000_000_000,
    "dense": 8_000_000,
    "disks": 4_000_000,
    "holes": 2_000_000,
    "few": 2_000_000,
    "sparse": 1_000_000,
    "tall": 200_000_000,
    "deep": 600_000,
    "wide": 100_000,
    "ranks": 4_000_000,
}

# A scaled budget stops here, where page buffers and histograms still fit.
SCALED_BUDGET_MIN = 32 * MIB


@dataclass(frozen=True)
class Training:
    rounds: int
    depth: int = 6
    subsample: float | str = 1.0  # Pagewood also takes "auto"
    sampling_method: str = UNIFORM
    subsample_freq: int = 1
    leaves: int = 0  # unless 0, grown best-first, in place of the depth


@dataclass(frozen=True)
class Settings:
    pagewood: Path
    generate: Path
    data: Path
    work: Path
    out: Path
    scale: float
    rows: dict[str, int]
    rounds: int
    threads: int
    ram_left: int
    peers: bool
    sampled_peers: bool
    reuse_peers: bool
    patience: float
    subsample: str

    @property
    def slow_rounds(self) -> int:
        """For workloads whose trees take many seconds."""
        return max(2, self.rounds // 2)

    @property
    def scratch(self) -> Path:
        """Holds caches and models. Workloads lie beside it and outlive the run."""
        return self.work / "scratch"

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)

    def budget(self, full_mib: int) -> int:
        """A budget that keeps its share of the data at any scale."""
        return max(round(full_mib * self.scale) * MIB, SCALED_BUDGET_MIN)

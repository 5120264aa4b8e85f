"""The parts of /status that the console judges and draws, with their types."""

from msgspec import Struct


class Counts(Struct):
    predictions: float
    learned: float
    dead_letters: float
    lag: float | None
    failed_snapshots: int = 0


class Ages(Struct):
    since_label: float | None
    replica_staleness: float | None


class ModelSizes(Struct):
    edges: int


class Canary(Struct):
    p_at_1: float | None = None
    common_f1: float | None = None
    alarm: bool = False


class Automation(Struct):
    target: float
    threshold: float | None
    precision: float | None


class Reading(Struct):
    role: str
    phase: str
    not_ready_because: str | None
    state: str | None
    conditions: dict[str, bool | None]
    condition_advice: dict[str, str]
    counts: Counts
    seconds: Ages
    stale_because: str | None = None
    learned: int | None = None
    sizes: ModelSizes | None = None
    averages: dict[str, float | None] = {}
    canary: Canary | None = None
    automation: Automation | None = None

"""The clauses of `specs/plan-execution.md`, which is not shipped with the package."""

_COUNTS = {"DOC": 12, "ERR": 7, "ADM": 14, "RUN": 10, "TIM": 8, "POL": 11, "OUT": 10, "EVT": 5}

CLAUSES = tuple(f"{part}-{n}" for part, count in _COUNTS.items() for n in range(1, count + 1))

OURS = frozenset(
    {
        *("DOC-10", "DOC-11", "DOC-12"),
        *("ERR-3", "ERR-5", "ERR-6"),
        *("ADM-10", "ADM-14"),
        *("RUN-2", "RUN-5", "RUN-10"),
        *("TIM-6", "TIM-7", "TIM-8"),
        *("POL-7", "POL-10", "POL-11"),
        "OUT-10",
        *("EVT-2", "EVT-4", "EVT-5"),
    }
)
"""planpact's own rulings, which are never held against an executor."""

_NO_QUEUE = "a caller cannot fill the admission queue, whose size is the host's"
_NO_STORE = "a caller cannot see the store"
_NO_ACTIONS = "a caller cannot see the lifecycle actions"
_NO_FAULT = "a caller cannot cause a fault inside the executor"
_NO_THREAD = "a caller cannot see whether an attempt was abandoned"

UNPROBED = {
    "DOC-12": _NO_QUEUE,
    "ERR-6": "the limit on an output's size is the host's",
    "ERR-7": _NO_FAULT,
    "ADM-9": "the limits, and the size of the admission queue, are the host's",
    "ADM-11": _NO_STORE,
    "ADM-13": _NO_QUEUE,
    "ADM-14": _NO_QUEUE,
    "RUN-7": "a version 1 result does not hold the status of each step",
    "RUN-8": _NO_STORE,
    "RUN-9": "a caller cannot make the store fail",
    "TIM-6": "a caller of `execute` chooses the deadline",
    "TIM-7": "a caller cannot slow a commit, or the start of a worker",
    "TIM-8": _NO_THREAD,
    "POL-11": _NO_THREAD,
    "OUT-4": _NO_ACTIONS,
    "OUT-5": _NO_ACTIONS,
    "OUT-10": _NO_FAULT,
    "EVT-4": "a bound of 25 ms cannot be told from a busy machine",
    "EVT-5": _NO_STORE,
}
"""Why no probe looks at each of these."""

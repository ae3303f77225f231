"""How long to wait before a retry."""

from planpact.generated.models import Retry


def backoff_ms(retry: Retry, attempts_made: int, chance: float = 0) -> int:
    """`chance`, from 0 to 1, says how much of the jitter is taken off."""
    if retry.backoff_ms == 0:
        return 0
    try:
        wait = retry.backoff_ms * retry.backoff_multiplier ** (attempts_made - 1)
    except OverflowError:
        wait = retry.max_backoff_ms
    return round(min(wait, retry.max_backoff_ms) * (1 - retry.jitter * chance))

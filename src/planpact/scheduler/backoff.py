"""How long to wait before a retry."""

from planpact.generated.models import RetryPolicy


def backoff_ms(policy: RetryPolicy, attempts_made: int) -> int:
    if policy.backoff_ms == 0:
        return 0
    try:
        wait = policy.backoff_ms * policy.backoff_multiplier ** (attempts_made - 1)
    except OverflowError:
        return policy.max_backoff_ms
    return round(min(wait, policy.max_backoff_ms))

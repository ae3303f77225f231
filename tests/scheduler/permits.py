"""What the spec says of a scheduler's requests for permits."""

from planpact.scheduler import messages


class PermitLedger:
    """It is shown each input and each command of one run, in order."""

    def __init__(self, run):
        self._steps = run.numbered
        self._permits = {}
        """By step: asked, granted or used."""
        self._in_flight = set()

    def note(self, message):
        permits = self._permits
        match message:
            case messages.AskForPermit(step):
                limit = self._steps[step].instruction.action.limit
                assert step not in permits, "a step asks for two permits"
                assert limit, "a step with no limit asks for a permit"
                permits[step] = "asked"
            case messages.PermitAnswered(_, step, True):
                permits[step] = "granted"
            case messages.StartAttempt(step, attempt) if message.action.limit:
                assert permits.get(step) == "granted", "an attempt has no permit of its own"
                permits[step] = "used"
                self._in_flight.add((step, attempt))
            case messages.AttemptEnded(_, step, attempt):
                self._in_flight.discard((step, attempt))
            case messages.ReturnPermit(step):
                assert permits.pop(step, None), "a permit is returned twice"
                assert step not in dict(self._in_flight), "an attempt outlasts its permit"

    def check_at_rest(self):
        """After each input. Only an attempt that was abandoned keeps one past its step's end."""
        for step, state in self._permits.items():
            is_needed = not (state == "used" or self._steps[step].ended)
            assert is_needed or step in dict(self._in_flight), "a permit is not returned"

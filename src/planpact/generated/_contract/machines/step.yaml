name: step
description: One step of a run, through all of its attempts.
initial: pending

states:
  pending: {description: "Waiting for its dependencies, and for its turn."}
  running: {description: An attempt is in flight.}
  stopping: {description: The attempt timed out and is being stopped.}
  backoff: {description: Waiting before the next attempt.}
  draining: {description: "The next attempt is due, but an abandoned one still runs."}
  cancelling: {description: "The run ended, and the attempt is being stopped."}
  succeeded: {outcome: success, description: An attempt gave a valid output in time.}
  failed: {outcome: failure, description: "It ran, and did not succeed."}
  skipped: {outcome: failure, description: A dependency kept it from running.}
  cancelled: {outcome: failure, description: The run ended first.}

events:
  turn_came:
    description: Its dependencies have all ended, and it is the first such step in the plan.
    facts:
      dependencies_succeeded: boolean
      policy: [halt, skip, retry]
  attempt_succeeded:
    description: The attempt gave a valid output in time.
    payload:
      type: object
      required: [output]
      additionalProperties: false
      properties:
        output: true
  attempt_failed:
    description: >-
      The attempt ended with an error. It is retryable if the plan's retry policy lists its code
      and the error registry does not forbid it.
    payload:
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error: {$ref: ../schemas/error.schema.json}
    facts:
      severity: [warn, error, fatal]
      policy: [halt, skip, retry]
      retryable: boolean
      attempts_remain: boolean
  attempt_expired:
    description: The step's timeout came before the attempt ended.
  attempt_stopped:
    description: The attempt of a cancelled step has stopped, or has been abandoned.
  wait_elapsed:
    description: A backoff, or the wait for an abandoned attempt, is over.
    facts:
      still_running: boolean
  abandoned_attempt_ended:
    description: An attempt that could not be stopped has ended by itself.
  run_ended:
    description: The run is failing.

effects:
  start_attempt: Start the next attempt, once this transition is committed.
  stop_attempt: Stop the attempt in flight, and discard whatever it returns.
  keep_output: Keep the attempt's output for the result.
  keep_error: Keep the attempt's error as the step's.
  blame_dependency: Make DEPENDENCY_UNRESOLVED the step's error.
  wrap_as_skipped: Wrap the step's error in STEP_SKIPPED.
  start_backoff: Wait as the retry policy says.
  await_abandoned_attempt: Wait for as long as the remaining attempts were allowed to take.
  continue_run: Let the steps that wait for this one have their turn.
  fail_run: End the run with the step's error.

transitions:
  - id: start
    from: pending
    on: turn_came
    when: dependencies_succeeded
    do: [start_attempt]
    to: running
  - id: skip_on_dependency
    from: pending
    on: turn_came
    when: not dependencies_succeeded and policy == 'skip'
    do: [blame_dependency, wrap_as_skipped, continue_run]
    to: skipped
  - id: halt_on_dependency
    from: pending
    on: turn_came
    when: not dependencies_succeeded and policy != 'skip'
    do: [blame_dependency, fail_run]
    to: skipped

  - id: succeed
    from: running
    on: attempt_succeeded
    do: [keep_output, continue_run]
    to: succeeded
  - id: time_out
    from: running
    on: attempt_expired
    do: [stop_attempt]
    to: stopping

  - id: fail_fatally
    from: [running, stopping]
    on: attempt_failed
    when: severity == 'fatal'
    do: [keep_error, fail_run]
    to: failed
  - id: tolerate_warning
    from: [running, stopping]
    on: attempt_failed
    when: severity == 'warn'
    do: [keep_error, continue_run]
    to: failed
  - id: halt
    from: [running, stopping]
    on: attempt_failed
    when: severity == 'error' and policy == 'halt'
    do: [keep_error, fail_run]
    to: failed
  - id: skip
    from: [running, stopping]
    on: attempt_failed
    when: severity == 'error' and policy == 'skip'
    do: [keep_error, wrap_as_skipped, continue_run]
    to: failed
  - id: back_off
    from: [running, stopping]
    on: attempt_failed
    when: severity == 'error' and policy == 'retry' and retryable and attempts_remain
    do: [keep_error, start_backoff]
    to: backoff
  - id: give_up
    from: [running, stopping]
    on: attempt_failed
    when: severity == 'error' and policy == 'retry' and not (retryable and attempts_remain)
    do: [keep_error, continue_run]
    to: failed

  - id: retry
    from: [backoff, draining]
    on: wait_elapsed
    when: not still_running
    do: [start_attempt]
    to: running
  - id: hold_retry
    from: backoff
    on: wait_elapsed
    when: still_running
    do: [await_abandoned_attempt]
    to: draining
  - id: resume_retry
    from: draining
    on: abandoned_attempt_ended
    do: [start_attempt]
    to: running
  - id: give_up_waiting
    from: draining
    on: wait_elapsed
    when: still_running
    do: [continue_run]
    to: failed

  - {id: cancel, from: [pending, backoff, draining], on: run_ended, to: cancelled}
  - {id: interrupt, from: [running, stopping], on: run_ended, do: [stop_attempt], to: cancelling}
  - {id: finish_cancelling, from: cancelling, on: attempt_stopped, to: cancelled}

ignored:
  - in: [backoff, failed, cancelled]
    on: [abandoned_attempt_ended]
  - in: [succeeded, failed, skipped]
    on: [run_ended]

properties:
  - id: succeeds_by_running
    description: The output is kept before any dependent has its turn.
    to: succeeded
    performs: [start_attempt, keep_output, continue_run]
    never: [fail_run, wrap_as_skipped]
  - id: fails_by_running
    to: failed
    performs: [start_attempt, keep_error]
    never: keep_output
  - id: error_before_its_consequences
    description: An error is kept before anything is done about it.
    to: failed
    order: [keep_error, [wrap_as_skipped, continue_run, fail_run, start_backoff]]
  - id: skipped_never_runs
    to: skipped
    performs: [blame_dependency]
    never: start_attempt
  - id: blame_before_its_consequences
    to: skipped
    order: [blame_dependency, [wrap_as_skipped, continue_run, fail_run]]
  - id: cancelled_decides_nothing
    to: cancelled
    never: [keep_output, continue_run, fail_run]
  - id: settled_before_the_run_reacts
    description: Once the run goes on or fails, nothing about the step changes.
    last: [continue_run, fail_run]
    at_most_once: keep_output

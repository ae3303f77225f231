name: step
description: One step of a run, or one item of a step, through all of its attempts.
initial: pending

states:
  pending: {description: "Waiting for its dependencies, and for its turn."}
  iterating: {description: "It has for_each, and some of its items have not ended."}
  awaiting_approval: {description: A person must approve its payload.}
  in_doubt: {description: "An attempt may or may not have had its effect, and a person must say."}
  ready: {description: "It may have an attempt, and waits for a slot."}
  running: {description: An attempt is in flight.}
  stopping: {description: The attempt timed out and is being stopped.}
  backoff: {description: Waiting before the next attempt.}
  draining: {description: "The next attempt is due, but an abandoned one still runs."}
  cancelling: {description: "The run ended, and the attempt is being stopped."}
  succeeded: {outcome: success, description: An attempt gave a valid output in time.}
  omitted: {outcome: success, description: "It was not wanted, which is no error."}
  partial: {outcome: partial, description: "It has an output, but some of its work was tolerated."}
  failed: {outcome: failure, description: "It had its turn, and did not succeed."}
  skipped: {outcome: failure, description: A dependency kept it from running.}
  cancelled: {outcome: failure, description: The run ended first.}

events:
  turn_came:
    description: >-
      Its dependencies have all ended, a slot is free, and it is the first such step in the plan.
    facts:
      dependencies_succeeded: boolean
      policy: [halt, skip, retry]
  ruled_out:
    description: At its turn, a dependency is omitted or its condition is false.
    facts:
      by: [dependency, condition]
  items_found:
    description: At its turn, its for_each gave a list.
    payload:
      type: object
      required: [items]
      additionalProperties: false
      properties:
        items: {type: array}
  cannot_start:
    description: At its turn, an expression failed, or a limit or a budget would be passed.
    payload: &error
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error: {$ref: ../schemas/error.schema.json}
    facts:
      severity: [error, fatal]
      policy: [halt, skip, retry]
  approval_needed:
    description: At its turn, its approval's condition holds.
    payload:
      type: object
      additionalProperties: false
      properties:
        message: {type: string}
  approved:
    description: A person approved its payload in time.
    payload:
      type: object
      required: [by]
      additionalProperties: false
      properties: &person
        by: {type: string, minLength: 1}
        reason: {type: string}
  rejected:
    description: >-
      A person rejected its payload; or no one answered in time; or a person had rejected the same
      payload in the run that this one redrives.
    payload: &refusal
      type: object
      required: [error]
      additionalProperties: false
      properties:
        <<: *person
        error: {$ref: ../schemas/error.schema.json}
    facts:
      cause: [person, expiry, predecessor]
      policy: [halt, skip, retry]
  reused:
    description: At its turn, it had succeeded with the same payload in the run that this one redrives.
    payload: &output
      type: object
      required: [output]
      additionalProperties: false
      properties:
        output: true
  doubt_inherited:
    description: At its turn, it was unanswered in the run that this one redrives.
    payload: &doubt
      type: object
      required: [output_schema]
      additionalProperties: false
      properties:
        output_schema: {description: What a person's answer must fit.}
  owner_died:
    description: The run was resumed, and the attempt that was in flight has no answer.
    payload: *doubt
    facts:
      idempotent: boolean
  resolved_as_done:
    description: A person says that it had its effect, and gives its output.
    payload:
      type: object
      required: [by, output]
      additionalProperties: false
      properties:
        <<: *person
        output: true
  resolved_to_retry:
    description: A person says that it may be tried again.
    payload:
      type: object
      required: [by]
      additionalProperties: false
      properties: *person
  resolved_as_failed:
    description: A person says that it did not have its effect, and is not to be tried again.
    payload: *refusal
    facts:
      policy: [halt, skip, retry]
  slot_came:
    description: A slot is free, and it is the first in the plan that waits for one.
  child_blocked:
    description: Its child plan has nothing to do but wait for a person.
  child_unblocked:
    description: Its child plan has something to do again.
  items_ended:
    description: >-
      The last of its items has ended. They all succeeded; or some have an output; or none has, and
      all were tolerated; or one failed the run; or else some were cancelled.
    facts:
      ending: [all, some, none, halted, cancelled]
  attempt_succeeded:
    description: The attempt gave a valid output in time, and had not heard of any stop.
    payload: *output
  attempt_partial:
    description: The attempt was a child plan, which ended in partial.
    payload:
      type: object
      required: [output, error]
      additionalProperties: false
      properties:
        output: true
        error: {$ref: ../schemas/error.schema.json}
  attempt_failed:
    description: >-
      The attempt ended with an error. The step's retry covers its code by naming it, or by naming
      none; or it does not, or the error registry forbids it. Another attempt is safe unless it could
      repeat an effect. No attempts remain in a run that is halting.
    payload: *error
    facts:
      severity: [warn, error, fatal]
      policy: [halt, skip, retry]
      covered: [named, implied, never]
      safe: boolean
      attempts_remain: boolean
  attempt_expired:
    description: The step's timeout came before the attempt ended.
  attempt_stopped:
    description: An attempt that was told to stop, or a child that was told to halt, has done so or been abandoned.
  wait_elapsed:
    description: A backoff, or the wait for an abandoned attempt, is over, and a slot is free.
    facts:
      still_running: boolean
      policy: [halt, skip, retry]
  abandoned_attempt_ended:
    description: An attempt that could not be stopped has ended by itself.
  run_halted:
    description: Another step has failed the run.
    facts:
      action: [idempotent, child, other]
  run_ended:
    description: The run is failing, and waits for nothing.

effects:
  start_attempt: Start the next attempt, once this transition is committed.
  stop_attempt: Stop the attempt in flight, and discard whatever it returns.
  halt_child: Tell the child plan to start nothing new.
  start_items: Let each item have its turn.
  await_approval: Wait for a person, until the approval expires.
  note_approval: Note that its payload is approved for the rest of this run, and let it have its turn.
  raise_doubt: Mark it unanswered, until a person has said what happened.
  queue_for_slot: Let it have its turn.
  pause_timeout: Stop counting the attempt's timeout.
  resume_timeout: Go on counting the attempt's timeout.
  keep_output: Keep the attempt's output for the result.
  keep_error: Keep the event's error as the step's.
  gather_outputs: Make the list of its items' outputs the step's.
  gather_errors: Make the error of the item that failed the run, or else the first, the step's.
  blame_dependency: Make DEPENDENCY_UNRESOLVED the step's error.
  wrap_as_skipped: Wrap the step's error in STEP_SKIPPED.
  start_backoff: Wait as the step's retry says.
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
  - {id: omit, from: pending, on: ruled_out, do: [continue_run], to: omitted}
  - id: skip_unstarted
    from: [pending, ready, backoff, draining]
    on: cannot_start
    when: severity == 'error' and policy == 'skip'
    do: [keep_error, wrap_as_skipped, continue_run]
    to: failed
  - id: halt_unstarted
    from: [pending, ready, backoff, draining]
    on: cannot_start
    when: severity == 'fatal' or policy != 'skip'
    do: [keep_error, fail_run]
    to: failed

  - id: ask
    from: [pending, ready]
    on: approval_needed
    do: [await_approval]
    to: awaiting_approval
  - id: approve
    from: awaiting_approval
    on: approved
    do: [note_approval]
    to: ready
  - id: skip_rejected
    from: [pending, awaiting_approval]
    on: rejected
    when: policy == 'skip'
    do: [keep_error, wrap_as_skipped, continue_run]
    to: failed
  - id: halt_rejected
    from: [pending, awaiting_approval]
    on: rejected
    when: policy != 'skip'
    do: [keep_error, fail_run]
    to: failed
  - {id: start_when_ready, from: ready, on: slot_came, do: [start_attempt], to: running}

  - {id: reuse, from: pending, on: reused, do: [keep_output, continue_run], to: succeeded}
  - {id: inherit_doubt, from: pending, on: doubt_inherited, do: [raise_doubt], to: in_doubt}
  - {id: ask_again, from: running, on: owner_died, when: idempotent, do: [queue_for_slot], to: ready}
  - {id: doubt, from: running, on: owner_died, when: not idempotent, do: [raise_doubt], to: in_doubt}
  - id: accept_as_done
    from: in_doubt
    on: resolved_as_done
    do: [keep_output, continue_run]
    to: succeeded
  - id: allow_retry
    from: in_doubt
    on: resolved_to_retry
    do: [queue_for_slot]
    to: ready
  - id: skip_as_failed
    from: in_doubt
    on: resolved_as_failed
    when: policy == 'skip'
    do: [keep_error, wrap_as_skipped, continue_run]
    to: failed
  - id: halt_as_failed
    from: in_doubt
    on: resolved_as_failed
    when: policy != 'skip'
    do: [keep_error, fail_run]
    to: failed

  - {id: wait_with_child, from: running, on: child_blocked, do: [pause_timeout], to: running}
  - {id: go_on_with_child, from: running, on: child_unblocked, do: [resume_timeout], to: running}

  - {id: iterate, from: pending, on: items_found, do: [start_items], to: iterating}
  - id: succeed_with_items
    from: iterating
    on: items_ended
    when: ending == 'all'
    do: [gather_outputs, continue_run]
    to: succeeded
  - id: tolerate_some_items
    from: iterating
    on: items_ended
    when: ending == 'some'
    do: [gather_errors, gather_outputs, continue_run]
    to: partial
  - id: tolerate_every_item
    from: iterating
    on: items_ended
    when: ending == 'none'
    do: [gather_errors, continue_run]
    to: failed
  - id: halt_with_item
    from: iterating
    on: items_ended
    when: ending == 'halted'
    do: [gather_errors]
    to: failed
  - id: cancel_with_items
    from: iterating
    on: items_ended
    when: ending == 'cancelled'
    to: cancelled

  - id: succeed
    from: [running, cancelling]
    on: attempt_succeeded
    do: [keep_output, continue_run]
    to: succeeded
  - id: succeed_in_part
    from: running
    on: attempt_partial
    do: [keep_error, keep_output, continue_run]
    to: partial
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
  - id: back_off
    from: [running, stopping]
    on: attempt_failed
    when: >-
      severity == 'error'
      and attempts_remain and (covered == 'named' or covered == 'implied' and safe)
    do: [keep_error, start_backoff]
    to: backoff
  - id: halt
    from: [running, stopping]
    on: attempt_failed
    when: >-
      severity == 'error' and policy == 'halt'
      and not (attempts_remain and (covered == 'named' or covered == 'implied' and safe))
    do: [keep_error, fail_run]
    to: failed
  - id: skip
    from: [running, stopping]
    on: attempt_failed
    when: >-
      severity == 'error' and policy == 'skip'
      and not (attempts_remain and (covered == 'named' or covered == 'implied' and safe))
    do: [keep_error, wrap_as_skipped, continue_run]
    to: failed
  - id: give_up
    from: [running, stopping]
    on: attempt_failed
    when: >-
      severity == 'error' and policy == 'retry'
      and not (attempts_remain and (covered == 'named' or covered == 'implied' and safe))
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
    when: still_running and policy == 'retry'
    do: [continue_run]
    to: failed
  - id: skip_after_waiting
    from: draining
    on: wait_elapsed
    when: still_running and policy == 'skip'
    do: [wrap_as_skipped, continue_run]
    to: failed
  - id: halt_after_waiting
    from: draining
    on: wait_elapsed
    when: still_running and policy == 'halt'
    do: [fail_run]
    to: failed

  - id: cancel_on_halt
    from: &idle [pending, awaiting_approval, in_doubt, ready, backoff, draining]
    on: run_halted
    to: cancelled
  - id: interrupt_on_halt
    from: running
    on: run_halted
    when: action == 'idempotent'
    do: [stop_attempt]
    to: cancelling
  - id: pass_on_halt
    from: running
    on: run_halted
    when: action == 'child'
    do: [halt_child]
    to: running
  - {id: let_finish, from: running, on: run_halted, when: action == 'other', to: running}

  - {id: cancel, from: *idle, on: run_ended, to: cancelled}
  - {id: interrupt, from: [running, stopping], on: run_ended, do: [stop_attempt], to: cancelling}
  - {id: finish_cancelling, from: [running, cancelling], on: attempt_stopped, to: cancelled}

ignored:
  - in: [backoff, failed, cancelled]
    on: [abandoned_attempt_ended]
  - in: [iterating, stopping, cancelling]
    on: [run_halted]
  - in: [iterating, cancelling]
    on: [run_ended]

properties:
  - id: kept_before_the_run_goes_on
    description: An output is kept before any dependent has its turn.
    to: [succeeded, partial]
    performs: [continue_run]
    never: [fail_run, wrap_as_skipped, blame_dependency]
  - id: approval_is_asked_for
    order: [await_approval, note_approval]
  - id: items_come_first
    order: [start_items, [gather_outputs, gather_errors]]
    at_most_once: [start_items]
  - id: shortfall_before_output
    description: A partial step never has its output without its error.
    to: partial
    order: [keep_error, keep_output]
  - {id: shortfall_before_outputs, to: partial, order: [gather_errors, gather_outputs]}
  - id: failure_has_no_output
    to: failed
    never: [keep_output, gather_outputs, blame_dependency]
  - id: error_before_its_consequences
    description: An error is kept before anything is done about it.
    to: failed
    order: [keep_error, [wrap_as_skipped, fail_run, start_backoff]]
  - id: skipped_never_runs
    to: skipped
    performs: [blame_dependency]
    never: [start_attempt, start_items]
  - id: blame_before_its_consequences
    to: skipped
    order: [blame_dependency, [wrap_as_skipped, continue_run, fail_run]]
  - id: omitted_does_nothing
    to: omitted
    performs: [continue_run]
    never: [start_attempt, start_items, keep_error, blame_dependency, fail_run]
  - id: cancelled_decides_nothing
    to: cancelled
    never: [keep_output, gather_outputs, gather_errors, continue_run, fail_run]
  - id: settled_before_the_run_reacts
    description: Once the run goes on or fails, nothing about the step changes.
    last: [continue_run, fail_run]
    at_most_once: [keep_output, gather_outputs, gather_errors]

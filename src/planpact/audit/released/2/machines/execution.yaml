name: execution
description: One run of a plan, from submission to its outcome.
initial: created

states:
  created: {description: "Submitted, and not yet admitted or refused."}
  queued: {description: "Valid, and waiting for one of the host's slots."}
  running: {description: "Admitted: the plan's timeout is counting."}
  waiting: {description: "It has nothing to do but wait for a person, and its timeout is not counting."}
  halting: {description: "It is failing, and its steps have not all ended."}
  rolling_back: {description: "It has failed, and its steps are being undone."}
  success: {outcome: success, description: Every step succeeded or was omitted.}
  partial: {outcome: partial, description: "Some steps succeeded, and the rest were tolerated."}
  failure: {outcome: failure, description: Anything else.}

events:
  refused:
    description: Admission found a problem.
    payload: &error
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error: {$ref: ../schemas/error.schema.json}
  queued:
    description: Every slot is taken, and the admission queue has room.
  admitted:
    description: The run has a slot.
  steps_ended:
    description: >-
      Every step has ended, none of them stopped the run, and the plan's outputs have their values.
      An omitted step does not count, and a partial one counts as some.
    facts:
      succeeded: [none, some, all]
      rollback: boolean
  step_failed:
    description: A step ended with an error that is not tolerated.
    payload: *error
    facts:
      others_in_flight: boolean
      rollback: boolean
  drained:
    description: The last step of a halting run has ended.
    facts: &rollback
      rollback: boolean
  outputs_failed:
    description: Every step has ended, but one of the plan's outputs has no value.
    payload: *error
    facts: *rollback
  limit_reached:
    description: The plan's timeout or the context's deadline has come.
    payload: *error
    facts: *rollback
  parent_halted:
    description: The run is a child, and its parent is halting.
    payload: *error
  cancelled:
    description: A person or the host cancelled the run, or its parent stopped it.
    payload: *error
    facts: *rollback
  blocked:
    description: A step waits for a person, and nothing else can happen.
  unblocked:
    description: Something can happen again.
  recovered:
    description: A new owner has the run. One of version 1 can go on only if it was left waiting.
    facts:
      resumable: boolean
  rolled_back:
    description: Every undo has been tried.
    payload:
      type: object
      required: [undone, not_undone]
      additionalProperties: false
      properties:
        undone: {$ref: "../schemas/result.schema.json#/properties/undone"}
        not_undone: {$ref: "../schemas/result.schema.json#/properties/not_undone"}
  faulted:
    description: One of the executor's own checks failed before the result was committed.
    payload: *error

effects:
  start_timeout: Start counting the plan's timeout.
  release_steps: Let the steps with no dependency start.
  halt_steps: Cancel the steps that wait, and tell those in flight that the run is halting.
  stop_steps: Cancel every step that has not ended, and stop its attempt.
  pause_timeout: Stop counting the plan's timeout.
  resume_timeout: Go on counting the plan's timeout.
  discount_absence: Leave the time with no owner out of the timeouts.
  start_rollback: Run the undo of what succeeded, in reverse, as a child execution.
  validate_completion: Check that every step was omitted, or succeeded and has an output.
  classify_failure: Sort the steps into those that succeeded and those that were tolerated.
  aggregate_errors: Make the result's error from those of the tolerated steps, in plan order.
  validate_partial_progress: Check that every step ended, one succeeded and the rest were tolerated.
  preserve_output: Keep the outputs of the steps that succeeded or are partial.
  identify_cause: Find the error that ended the run.
  classify_severity: Keep a fatal cause as it is, and wrap any other in EXECUTION_HALTED.
  halt_execution: Cancel every step that has not ended, and wait until its attempt is stopped.
  capture_failure_context: Note the time, the counts, which steps were cut short, and what was undone.
  truncate_result: Drop the steps that have no output from the result's outputs.
  validate_consistency: Check that nothing still runs, and that outputs and counts agree.
  set_error: Put the fatal error in the result.
  capture_metadata: Note the time and the counts.
  set_success_status: Set the result's status to success.
  set_partial_status: Set the result's status to partial.
  set_failure_status: Set the result's status to failure.
  persist_result: Check the result against its schema and commit it. This decides the run.
  emit_event: Hand the outcome's event to the listeners.
  update_plan_state: Mark the plan completed in the store.
  mark_incomplete: Mark the plan incomplete in the store, naming the steps that remain.
  release_resources: Give back the run's slot and its timers.
  notify_error_handler: Hand the result to the host's error handler.
  return_result: Return the result to the caller once the journal is sealed.

sequences:
  success:
    - validate_completion
    - capture_metadata
    - set_success_status
    - persist_result
    - emit_event
    - update_plan_state
    - release_resources
    - return_result
  partial:
    - classify_failure
    - aggregate_errors
    - validate_partial_progress
    - preserve_output
    - capture_metadata
    - set_partial_status
    - persist_result
    - emit_event
    - mark_incomplete
    - return_result
  failure:
    - identify_cause
    - classify_severity
    - halt_execution
    - capture_failure_context
    - truncate_result
    - validate_consistency
    - set_error
    - set_failure_status
    - persist_result
    - emit_event
    - release_resources
    - notify_error_handler
    - return_result

transitions:
  - {id: refuse, from: created, on: refused, do: failure, to: failure}
  - {id: enqueue, from: created, on: queued, to: queued}
  - id: admit
    from: [created, queued]
    on: admitted
    do: [start_timeout, release_steps]
    to: running

  - id: succeed
    from: running
    on: steps_ended
    when: succeeded == 'all'
    do: success
    to: success
  - id: succeed_in_part
    from: running
    on: steps_ended
    when: succeeded == 'some'
    do: partial
    to: partial
  - id: fail_without_progress
    from: running
    on: steps_ended
    when: succeeded == 'none' and not rollback
    do: failure
    to: failure
  - id: undo_without_progress
    from: running
    on: steps_ended
    when: succeeded == 'none' and rollback
    do: [start_rollback]
    to: rolling_back
  - id: fail_on_outputs
    from: running
    on: outputs_failed
    when: not rollback
    do: failure
    to: failure
  - id: undo_on_outputs
    from: running
    on: outputs_failed
    when: rollback
    do: [start_rollback]
    to: rolling_back

  - {id: block, from: running, on: blocked, do: [pause_timeout], to: waiting}
  - {id: unblock, from: waiting, on: unblocked, do: [resume_timeout], to: running}

  - id: fail_on_step
    from: running
    on: step_failed
    when: not (others_in_flight or rollback)
    do: failure
    to: failure
  - id: halt_on_step
    from: running
    on: step_failed
    when: others_in_flight or rollback
    do: [halt_steps]
    to: halting
  - id: halt_with_parent
    from: [running, waiting]
    on: parent_halted
    do: [halt_steps]
    to: halting
  - id: fail_on_limit
    from: &live [queued, running, waiting, halting]
    on: limit_reached
    when: not rollback
    do: failure
    to: failure
  - {id: stop_on_limit, from: *live, on: limit_reached, when: rollback, do: [stop_steps], to: halting}
  - {id: fail_on_cancel, from: *live, on: cancelled, when: not rollback, do: failure, to: failure}
  - {id: stop_on_cancel, from: *live, on: cancelled, when: rollback, do: [stop_steps], to: halting}

  - {id: fail_once_drained, from: halting, on: drained, when: not rollback, do: failure, to: failure}
  - id: undo_once_drained
    from: halting
    on: drained
    when: rollback
    do: [start_rollback]
    to: rolling_back
  - {id: fail_once_undone, from: rolling_back, on: rolled_back, do: failure, to: failure}
  - {id: fail_on_fault, from: [running, waiting, halting], on: faulted, do: failure, to: failure}

  - {id: resume_queued, from: queued, on: recovered, when: resumable, to: queued}
  - id: resume_running
    from: running
    on: recovered
    when: resumable
    do: [discount_absence]
    to: running
  - id: resume_halting
    from: halting
    on: recovered
    when: resumable
    do: [discount_absence]
    to: halting
  - {id: resume_waiting, from: waiting, on: recovered, to: waiting}
  - {id: resume_rollback, from: rolling_back, on: recovered, do: [start_rollback], to: rolling_back}
  - id: close_interrupted
    from: [queued, running, halting]
    on: recovered
    when: not resumable
    do: failure
    to: failure

ignored:
  - in: [success, partial, failure]
    on: [admitted, cancelled, limit_reached, parent_halted, recovered]
  - in: [halting, rolling_back]
    on: [admitted, parent_halted]
  - in: [rolling_back]
    on: [cancelled]

properties:
  - id: persists_before_it_emits
    description: No one hears of an outcome, or is handed it, before it is stored.
    performs: [persist_result, emit_event, return_result]
    at_most_once: [persist_result, emit_event]
    last: return_result
  - id: counts_before_any_step
    description: No step starts outside the plan's timeout.
    order: [start_timeout, release_steps]
    at_most_once: [start_timeout, release_steps, halt_steps]
  - id: pauses_what_counts
    order: [start_timeout, pause_timeout, resume_timeout]
  - id: progress_needs_admission
    to: [success, partial]
    performs: [release_steps, persist_result]
    never: [halt_steps, stop_steps, start_rollback]
  - id: success_path
    description: Success is checked before it is stored.
    to: success
    performs:
      - [validate_completion, capture_metadata, set_success_status]
      - persist_result
      - [emit_event, update_plan_state, release_resources]
      - return_result
    never: [set_partial_status, set_failure_status, set_error, mark_incomplete, notify_error_handler]
  - id: partial_path
    description: The errors are gathered and the outputs kept before the result is stored.
    to: partial
    performs:
      - classify_failure
      - [aggregate_errors, validate_partial_progress, preserve_output, capture_metadata, set_partial_status]
      - persist_result
      - [emit_event, mark_incomplete]
      - return_result
    never: [set_success_status, set_failure_status, update_plan_state, notify_error_handler]
  - id: failure_path
    description: Everything has stopped before the result is put together, checked and stored.
    to: failure
    performs:
      - identify_cause
      - [classify_severity, halt_execution]
      - [capture_failure_context, truncate_result]
      - validate_consistency
      - [set_error, set_failure_status]
      - persist_result
      - [emit_event, release_resources, notify_error_handler]
      - return_result
    never: [set_success_status, set_partial_status, update_plan_state, mark_incomplete]

name: execution
description: One run of a plan, from submission to its outcome.
initial: created

states:
  created: {description: "Submitted, and not yet admitted or refused."}
  queued: {description: "Valid, and waiting for one of the host's slots."}
  running: {description: "Admitted: the plan's timeout is counting."}
  halting: {description: "A step has failed the run, and other attempts are still in flight."}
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
  step_failed:
    description: A step ended with an error that is not tolerated.
    payload: *error
    facts:
      others_in_flight: boolean
  drained:
    description: The last attempt of a halting run has ended.
  outputs_failed:
    description: Every step has ended, but one of the plan's outputs has no value.
    payload: *error
  limit_reached:
    description: The plan's timeout or the context's deadline has come.
    payload: *error
  parent_halted:
    description: The run is a child, and its parent is halting.
    payload: *error
  cancelled:
    description: The host cancelled the task that awaits the run, or its parent stopped it.
    payload: *error
  faulted:
    description: One of the executor's own checks failed before the result was committed.
    payload: *error

effects:
  start_timeout: Start counting the plan's timeout.
  release_steps: Let the steps with no dependency start.
  halt_steps: Cancel the steps that wait, and tell those in flight that the run is halting.
  validate_completion: Check that every step was omitted, or succeeded and has an output.
  classify_failure: Sort the steps into those that succeeded and those that were tolerated.
  aggregate_errors: Make the result's error from those of the tolerated steps, in plan order.
  validate_partial_progress: Check that every step ended, one succeeded and the rest were tolerated.
  preserve_output: Keep the outputs of the steps that succeeded or are partial.
  identify_cause: Find the error that ended the run.
  classify_severity: Keep a fatal cause as it is, and wrap any other in EXECUTION_HALTED.
  halt_execution: Cancel every step that has not ended, and wait until its attempt is stopped.
  capture_failure_context: Note the time, the counts, and which steps were cut short.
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
    when: succeeded == 'none'
    do: failure
    to: failure

  - {id: fail_on_outputs, from: running, on: outputs_failed, do: failure, to: failure}

  - id: fail_on_step
    from: running
    on: step_failed
    when: not others_in_flight
    do: failure
    to: failure
  - id: halt_on_step
    from: running
    on: step_failed
    when: others_in_flight
    do: [halt_steps]
    to: halting
  - {id: halt_with_parent, from: running, on: parent_halted, do: [halt_steps], to: halting}
  - {id: fail_once_drained, from: halting, on: drained, do: failure, to: failure}

  - id: fail_on_limit
    from: [queued, running, halting]
    on: limit_reached
    do: failure
    to: failure
  - {id: fail_on_cancel, from: [queued, running, halting], on: cancelled, do: failure, to: failure}
  - {id: fail_on_fault, from: [running, halting], on: faulted, do: failure, to: failure}

ignored:
  - in: [success, partial, failure]
    on: [admitted, cancelled, limit_reached, parent_halted]
  - in: [halting]
    on: [parent_halted]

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
  - id: progress_needs_admission
    to: [success, partial]
    performs: [release_steps, persist_result]
    never: [halt_steps]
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

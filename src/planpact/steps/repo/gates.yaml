version: 2
name: change-gates
inputs:
  type: object
  additionalProperties: false
  required: [tier, range]
  properties:
    tier: {description: The declared risk., enum: [0, 1, 2, 3]}
    range: {description: "The change's commits, as BASE..HEAD.", type: string}
    policy: {type: string, default: change-policy.yaml}
    controls: {description: Those that are declared., type: array, items: {type: string}, default: []}
    evidence: {description: A Markdown file., type: string, default: ""}
steps:
  # Each gate runs whatever the others find, so that one run tells all that is missing.
  - id: controls
    action: repo.gate_controls
    on_failure: skip
    payload: &change
      policy: ${{ inputs.policy }}
      range: ${{ inputs.range }}
      tier: ${{ inputs.tier }}
      controls: ${{ inputs.controls }}
      evidence: ${{ inputs.evidence }}
  - {id: evidence, action: repo.gate_evidence, on_failure: skip, payload: *change}
  - {id: cycles, action: repo.gate_cycles, on_failure: skip, payload: *change}
  - id: verdict
    action: assert
    after: [controls, evidence, cycles]
    payload:
      condition: >-
        ${{ [steps.controls.status, steps.evidence.status, steps.cycles.status]
            == ['succeeded', 'succeeded', 'succeeded'] }}
      message: the change did not pass every gate
outputs:
  tier: ${{ steps.controls.output.tier }}
  head: ${{ steps.cycles.output.head }}

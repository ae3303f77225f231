name: entry
description: One name in the catalogue, with all of its revisions.
initial: draft

states:
  draft: {description: "Saved, and not yet in use."}
  active: {description: In use. It is never pruned.}
  completed: {description: "Its work is done. It is still listed, and takes no run or revision."}
  archived: {description: Put away. It is listed only when asked for.}
  pruned: {outcome: success, description: Gone from the store.}

events:
  revise:
    facts:
      changed: boolean
  run:
  activate:
  complete:
  archive:
  restore:
  prune:
    facts:
      unfinished_runs: boolean

effects:
  add_revision: Store the plan as the next revision.
  note_run: Count the run among those of its revision.
  erase: Remove the entry and its revisions, but none of its runs.

transitions:
  - {id: revise_draft, from: draft, on: revise, when: changed, do: [add_revision], to: draft}
  - {id: keep_draft, from: draft, on: revise, when: not changed, to: draft}
  - {id: revise_active, from: active, on: revise, when: changed, do: [add_revision], to: active}
  - {id: keep_active, from: active, on: revise, when: not changed, to: active}
  - {id: run, from: [draft, active], on: run, do: [note_run], to: active}
  - {id: activate, from: [draft, completed], on: activate, to: active}
  - {id: complete, from: active, on: complete, to: completed}
  - {id: archive, from: [draft, active, completed], on: archive, to: archived}
  - {id: restore, from: archived, on: restore, to: draft}
  - id: prune
    from: [draft, completed, archived]
    on: prune
    when: not unfinished_runs
    do: [erase]
    to: pruned
  - {id: spare_draft, from: draft, on: prune, when: unfinished_runs, to: draft}
  - {id: spare_completed, from: completed, on: prune, when: unfinished_runs, to: completed}
  - {id: spare_archived, from: archived, on: prune, when: unfinished_runs, to: archived}

ignored:
  - {in: active, on: prune}

properties:
  - id: erased_last
    performs: [erase]
    at_most_once: [erase]
    last: [erase]

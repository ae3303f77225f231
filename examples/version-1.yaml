# partial.yaml as a version 1 plan. It needs --env team=web.
# Version 1 step ids are UUIDs; YAML anchors give them names.
id: a170b338-3926-4059-b28c-105d1fb17c23
version: 1
created_at: 1798156800000
name: back-up-site
context_requirements: [team]
timeout_ms: 60000
retry_policy:
  max_attempts: 3
  backoff_ms: 50
  backoff_multiplier: 2
  retryable_error_codes: [COMMAND_FAILED]
steps:
  - id: &folder 0fd630f1-f29d-4da9-953f-48f1a09f76b5
    action: file.mkdir
    payload: {path: out/backup}

  - id: &uploads 0cb1e29c-658c-4a14-95e6-0af593bd04cf
    action: process.run
    payload: {argv: [tar, -cf, out/backup/uploads.tar, site/uploads]}
    depends_on: [*folder]
    on_failure: retry

  - id: 8e81973e-0bec-47b0-b898-d190f9ebdacc
    action: file.hash
    payload: {path: out/backup/uploads.tar}
    depends_on: [*uploads]
    on_failure: skip

  - id: 6b4cb242-4a23-4596-a217-beaddbc496cb
    action: file.copy
    payload: {path: site/timetable.csv, to: out/backup/timetable.csv, overwrite: true}
    depends_on: [*folder]

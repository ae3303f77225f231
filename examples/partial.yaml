# The site has no uploads folder. That step is tried three times and tolerated, the step that
# needs it is skipped, and the rest go on. Ends in partial.
version: 2
name: back-up-site
steps:
  - id: folder
    action: file.mkdir
    payload: {path: out/backup}

  - id: uploads
    action: process.run
    payload:
      argv: [tar, -cf, "${{ steps.folder.output.path }}/uploads.tar", site/uploads]
    retry: {max_attempts: 3, backoff_ms: 50, backoff_multiplier: 2}
    on_failure: skip

  - id: checksum
    action: file.hash
    payload: {path: out/backup/uploads.tar}
    depends_on: [uploads]
    on_failure: skip

  - id: timetable
    action: file.copy
    payload:
      path: site/timetable.csv
      to: ${{ steps.folder.output.path }}/timetable.csv
      overwrite: true

# Stages a small site, lists the checksum of each file, packs it all, and checks the archive.
version: 2
name: release-site
inputs:
  type: object
  required: [version]
  additionalProperties: false
  properties:
    version: {type: string, pattern: '^[0-9]+(\.[0-9]+)*$'}
steps:
  - id: clean
    action: file.remove
    payload: {path: out/release, recursive: true, missing_ok: true}

  - id: stage
    action: file.copy
    payload: {path: site, to: out/release/site}
    depends_on: [clean]

  - id: files
    action: file.list
    payload:
      path: ${{ steps.stage.output.to }}
      recursive: true

  - id: sums
    action: file.hash
    for_each: "[e.path for e in steps.files.output.entries if e.type == 'file']"
    payload:
      path: ${{ item }}

  - id: manifest
    action: file.write
    payload:
      path: out/release/SHA256SUMS
      content: |
        ${{ join([s.digest + '  ' + replace(s.path, 'out/release/', '') for s in steps.sums.output], '\n') }}

  - id: pack
    action: process.run
    payload:
      argv: [tar, -czf, "site-${{ inputs.version }}.tar.gz", site, SHA256SUMS]
      cwd: out/release
    depends_on: [manifest]
    timeout_ms: 10000

  - id: unpacked
    action: process.run
    payload:
      argv: [tar, -tzf, "site-${{ inputs.version }}.tar.gz"]
      cwd: out/release
    depends_on: [pack]

  - id: complete
    action: assert
    payload:
      condition: ${{ 'site/index.html' in split(steps.unpacked.output.stdout) }}
      message: the archive has no front page
outputs:
  archive: out/release/site-${{ inputs.version }}.tar.gz
  bytes: ${{ sum([s.size for s in steps.sums.output]) }}

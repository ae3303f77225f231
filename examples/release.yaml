# Stages a small site, packs it, and checks the archive. Ends in success.
# Version 1 step ids are UUIDs; YAML anchors give them names.
id: 6513270e-269e-4d37-b2a7-4de452e6b438
version: 1
created_at: 1798156800000
name: release-site
context_requirements: [team]
timeout_ms: 60000
steps:
  - id: &clean d23f0824-128b-4f33-8c5c-7fd0a6a3a450
    action: file.remove
    payload: {path: out/release, recursive: true, missing_ok: true}

  - id: &stage 9531985d-5d9d-49f8-9818-e811892f902b
    action: file.copy
    payload: {path: site, to: out/release/site}
    depends_on: [*clean]

  - id: &stamp 36f675cc-81e7-4ef5-a8e2-5d940ed90475
    action: file.write
    payload: {path: out/release/site/VERSION, content: "1.0.0\n"}
    depends_on: [*stage]

  - id: &pack 6b0d549b-6f03-475a-9600-a35a099950d8
    action: process.run
    payload: {argv: [tar, -czf, site.tar.gz, site], cwd: out/release}
    depends_on: [*stamp]
    timeout_ms: 10000

  - id: 8d116ece-1738-47d9-bd9c-172411e20b8f
    action: process.run
    payload: {argv: [tar, -tzf, site.tar.gz, site/VERSION], cwd: out/release}
    depends_on: [*pack]

  - id: 90c192cf-d3ac-44af-8f21-ddb66cad4a26
    action: file.hash
    payload: {path: out/release/site.tar.gz}
    depends_on: [*pack]

# The download is not an archive, so tar fails and the run halts before anything is marked as
# restored. Ends in failure.
id: 92276658-1e27-41c0-8a6a-63ec24ede6a4
version: 1
created_at: 1798156800000
name: restore-site
context_requirements: [team]
timeout_ms: 60000
steps:
  - id: &download ae97ba94-d0ed-482f-8f6d-05584ef8aa38
    action: file.write
    payload: {path: out/restore/site.tar, content: "503 Service Unavailable\n"}

  - id: &unpack 923a7369-94e3-4f91-9a61-dbe22e44158b
    action: process.run
    payload: {argv: [tar, -xf, site.tar], cwd: out/restore}
    depends_on: [*download]

  - id: 18f135d2-5f55-4203-b018-50c5a38fd547
    action: file.write
    payload: {path: out/restore/RESTORED, content: "yes\n"}
    depends_on: [*unpack]

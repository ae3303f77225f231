# The download is not an archive, so tar fails and the run halts before anything is marked as
# restored. Ends in failure.
version: 2
name: restore-site
steps:
  - id: download
    action: file.write
    payload: {path: out/restore/site.tar, content: "503 Service Unavailable\n"}

  - id: unpack
    action: process.run
    payload:
      argv: [tar, -xf, "${{ steps.download.output.path }}", -C, out/restore]

  - id: mark
    action: file.write
    payload: {path: out/restore/RESTORED, content: "yes\n"}
    depends_on: [unpack]

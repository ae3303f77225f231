"""Making a contract from a machine that was written for another tool.

A reader (`scxml`, `xstate`, `pytransitions`) gives a `Chart`, which still has the source's names
and its first-match priority. `lowering` restates the chart in the terms of the contract format,
`writing` spells it as YAML, and `importer` writes the folder and checks it.
"""

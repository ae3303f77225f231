name: plan-catalogue
version: 1
description: The life of a plan that is kept in the catalogue.
machines:
  - machines/entry.yaml

name: orders
version: 1
description: An order, from being placed to being shipped or cancelled.

# Each JSON Schema or OpenAPI file, under a name. Its objects become Python classes.
schemas:
  money: schemas/money.schema.json
infer_classes: true

machines:
  - machines/order.yaml

name: orders
version: 1
description: An order, from being placed to being shipped or cancelled.

# Each JSON Schema file, under a name. A titled object becomes a Python class.
schemas:
  money: schemas/money.schema.json

machines:
  - machines/order.yaml

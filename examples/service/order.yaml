version: 2
name: order
inputs:
  type: object
  required: [order, cents]
  properties:
    order: {type: string}
    cents: {type: integer, minimum: 1}
steps:
  - id: paid
    receive: {signal: payment, timeout_ms: 86400000}
  - id: ship
    action: warehouse.ship
    depends_on: [paid]
    payload: {order: "${{ inputs.order }}"}
    approval:
      message: Ship ${{ inputs.order }}, worth ${{ inputs.cents }} cents?
  - id: mail
    action: mail.send
    payload:
      order: ${{ inputs.order }}
      parcel: ${{ steps.ship.output }}
outputs:
  parcel: ${{ steps.ship.output }}

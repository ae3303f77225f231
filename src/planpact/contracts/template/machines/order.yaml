name: order
initial: placed

# A state with an outcome (success, partial or failure) is final.
states:
  placed: {description: Waiting for payment.}
  paid: {description: Waiting to be shipped.}
  shipped: {outcome: success}
  cancelled: {outcome: failure}

counters:
  declines: {max: 3, description: Payments that the bank has declined.}

# A payload is any data that fits its schema. Facts are the few values that guards decide on.
events:
  pay:
    payload:
      type: object
      additionalProperties: false
      required: [amount]
      properties:
        amount: {$ref: ../schemas/money.schema.json}
    facts:
      approved: boolean
  ship:
  cancel:

# Your code has a method for each of these.
effects:
  record_payment: Write the payment to the ledger.
  send_receipt: Tell the customer.
  book_courier: Have the parcel collected.
  refund: Pay the customer back.

# For each state and event, exactly one guard must hold.
transitions:
  - id: accept_payment
    from: placed
    on: pay
    when: approved
    do: [record_payment, send_receipt]
    to: paid
  - id: decline_payment
    from: placed
    on: pay
    when: not approved and declines < 2
    set: {declines: declines + 1}
    to: placed
  - id: give_up
    from: placed
    on: pay
    when: not approved and declines >= 2
    set: {declines: declines + 1}
    to: cancelled
  - {id: ship, from: paid, on: ship, do: [book_courier], to: shipped}
  - {id: cancel_unpaid, from: placed, on: cancel, to: cancelled}
  - {id: cancel_paid, from: paid, on: cancel, do: [refund], to: cancelled}

# An event that has no transition, and is not listed here, is refused.
ignored:
  - {in: cancelled, on: cancel}

invariants:
  - id: three_declines_cancel
    holds: declines < 3 or state == 'cancelled'

properties:
  - id: paid_before_shipped
    to: shipped
    performs: [record_payment, book_courier]
    never: [refund]
  - id: refunds_only_what_was_paid
    order: [record_payment, refund]
    at_most_once: [record_payment, refund]

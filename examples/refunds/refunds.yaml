version: 2
name: refunds
steps:
  - id: orders
    action: shop.orders
  - id: refund
    action: shop.refund
    for_each: steps.orders.output
    payload:
      order: ${{ item.id }}
      amount: ${{ item.total }}
    approval:
      when: item.total > 100
  - id: email
    action: shop.email
    for_each: steps.refund.output
    payload:
      order: ${{ item.order }}
      text: We have paid back ${{ item.amount }}.
    on_failure: skip
outputs:
  paid: ${{ sum([each.amount for each in steps.refund.output]) }}

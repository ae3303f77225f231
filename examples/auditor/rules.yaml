rules:
  - id: four-eyes
    description: a refund over 100 needs an earlier approval by someone other than the requester
    each: call
    when: call.action == 'shop.refund' and call.payload.amount > 100
    require: call.approval != null and run.user_id != null and call.approval.by != run.user_id

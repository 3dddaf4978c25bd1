# A broker whose audit log is shipped and searched elsewhere.
server:
  audit-log: "-"
  disable-history: true

# Ships app.log, in the folder where the agent is started, to job.conf. See docs/edge.md.
input:
  paths: ["app.log"]
  read-from-beginning: true
output:
  type: transport
  endpoint: localhost:9876
  token: change-me

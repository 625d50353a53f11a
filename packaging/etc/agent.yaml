# The settings of the service culvert-agent; see docs/agent.md. Its user must be able to read the logs.
input:
  paths: ["/var/log/app/*.log"]
output:
  type: transport
  endpoint: localhost:9876
  token: change-me

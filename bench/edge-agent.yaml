input:
  paths: ["${input}"]
  read-from-beginning: true
output:
  type: transport
  endpoint: 127.0.0.1:${port}
  token: bench

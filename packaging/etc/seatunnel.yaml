# The settings of the service culvert. SeaTunnel's own file may take its place; see docs/server.md.
seatunnel:
  engine:
    http:
      port: 8080

// Package connectors lists the plugins that culvert is built with.
package connectors

import (
	"io"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/assert"
	mysqlcdc "github.com/culvert-sync/culvert/internal/connectors/cdc/mysql"
	postgrescdc "github.com/culvert-sync/culvert/internal/connectors/cdc/postgres"
	"github.com/culvert-sync/culvert/internal/connectors/console"
	"github.com/culvert-sync/culvert/internal/connectors/edgesocket"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/connectors/file"
	"github.com/culvert-sync/culvert/internal/connectors/firebase"
	"github.com/culvert-sync/culvert/internal/connectors/http"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/sqlite"
	"github.com/culvert-sync/culvert/internal/connectors/kafka"
	"github.com/culvert-sync/culvert/internal/connectors/nats"
	"github.com/culvert-sync/culvert/internal/connectors/redis"
	"github.com/culvert-sync/culvert/internal/connectors/socket"
	"github.com/culvert-sync/culvert/internal/transform"
	"github.com/culvert-sync/culvert/internal/transform/sql"
)

// All returns every plugin. Console prints to out.
func All(out io.Writer) connector.Registry {
	databases := []dialect.Dialect{postgres.Dialect, mysql.Dialect, sqlite.Dialect}
	registry := connector.NewRegistry(
		assert.Sink(),
		console.Sink(out),
		edgesocket.Source(),
		fake.Source(),
		firebase.Source(), firebase.Sink(),
		http.Source(), http.Sink(),
		jdbc.Source(databases...), jdbc.Sink(databases...),
		kafka.Source(), kafka.Sink(),
		file.LocalSource(), file.LocalSink(),
		mysqlcdc.Source(),
		nats.Source(), nats.Sink(),
		file.OSSSource(), file.OSSSink(),
		postgrescdc.Source(),
		redis.Source(), redis.Sink(),
		file.S3Source(), file.S3Sink(),
		file.SFTPSource(), file.SFTPSink(),
		socket.Source(), socket.Sink(),
	)
	registry.Transforms = append(transform.Plugins(), sql.Plugin())
	return registry
}

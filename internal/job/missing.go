package job

import (
	"slices"
	"strings"
)

// seaTunnelConnectors and seaTunnelTransforms name SeaTunnel's plugins. One that
// is not in the registry is refused as unsupported rather than as misspelt.
var (
	seaTunnelConnectors = strings.Fields(`
		ActiveMQ Aerospike AmazonDynamoDB AmazonSqs Cassandra Clickhouse ClickhouseFile CosFile Databend DataHub DingTalk
		Doris Druid Easysearch EdgeSocket Elasticsearch EmailSink Feishu Firebase Fluss FtpFile Github Gitlab GoogleFirestore
		GoogleSheets GraphQL Hbase HdfsFile Hive Http Hudi HugeGraph Iceberg InfluxDB IoTDB IoTDBv2 Jdbc Jira Kafka Klaviyo Kudu
		Lemlist Maxcompute Milvus MongoDB MongoDB-CDC MyHours MySQL-CDC NatsJetStream Neo4j Notion ObsFile OneSignal
		Opengauss-CDC OpenMldb Oracle-CDC OssFile OssJindoFile Paimon Persistiq Prometheus Pulsar Qdrant RabbitMQ
		Redis Rocketmq S3File S3Redshift SelectDBCloud SensorsData Sentry SftpFile Slack Sls Socket SqlServer-CDC StarRocks
		Tablestore TDengine TiDB-CDC Typesense Web3j WeChat`)
	seaTunnelTransforms = strings.Fields(`
		Copy DataValidator DefineSinkType DynamicCompile Embedding FieldEncrypt FieldMapper FieldRename Filter FilterRowKind
		JsonPath LLM Metadata RegexExtract Replace RowKindExtractor Split TableFilter TableMerge TableRename`)
)

func inSeaTunnel(role Role, plugin string) bool {
	names := seaTunnelConnectors
	if role == TransformRole {
		names = seaTunnelTransforms
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, plugin) })
}

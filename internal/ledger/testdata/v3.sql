BEGIN TRANSACTION;
CREATE TABLE counts (
		job        BIGINT NOT NULL,
		side       TEXT NOT NULL,
		vertex     INTEGER NOT NULL,
		table_id   TEXT NOT NULL,
		row_count  BIGINT NOT NULL,
		byte_count BIGINT NOT NULL,
		PRIMARY KEY (job, side, vertex, table_id));
INSERT INTO "counts" VALUES(7,'read',0,'t',5,40);
INSERT INTO "counts" VALUES(7,'unfit',0,'t',1,0);
CREATE TABLE enumerators (
		job        BIGINT NOT NULL,
		source     INTEGER NOT NULL,
		generation BIGINT NOT NULL,
		attempt    BIGINT NOT NULL,
		state      BYTEA,
		sealed     BOOLEAN NOT NULL DEFAULT FALSE,
		splits     BIGINT NOT NULL DEFAULT 0,
		PRIMARY KEY (job, source));
INSERT INTO "enumerators" VALUES(7,0,2,1,X'6C6973746564',1,2);
CREATE TABLE held (
		job        BIGINT NOT NULL,
		sink       INTEGER NOT NULL,
		source     INTEGER NOT NULL,
		lane       INTEGER NOT NULL,
		checkpoint BIGINT NOT NULL,
		token      BYTEA NOT NULL,
		PRIMARY KEY (job, sink, source, lane, checkpoint));
INSERT INTO "held" VALUES(7,0,0,0,1,X'6669727374');
CREATE TABLE inbox (
		job    BIGINT NOT NULL,
		source INTEGER NOT NULL,
		number BIGINT NOT NULL,
		parcel BYTEA NOT NULL,
		PRIMARY KEY (job, source, number));
INSERT INTO "inbox" VALUES(7,0,4,X'70617263656C');
CREATE TABLE initialized (
		job      BIGINT NOT NULL,
		sink     INTEGER NOT NULL,
		table_id TEXT NOT NULL,
		PRIMARY KEY (job, sink, table_id));
INSERT INTO "initialized" VALUES(7,0,'t');
CREATE TABLE jobs (
		id          BIGINT PRIMARY KEY,
		name        TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		shape       TEXT NOT NULL,
		digest      TEXT NOT NULL,
		state       TEXT NOT NULL,
		phase       TEXT NOT NULL,
		generation  BIGINT NOT NULL,
		failure     TEXT NOT NULL,
		created_ms  BIGINT NOT NULL,
		updated_ms  BIGINT NOT NULL, footing TEXT NOT NULL DEFAULT '{}');
INSERT INTO "jobs" VALUES(7,'fixture','0a1b2c3d4e','BATCH; Source[0]-A -> Sink[0]-B, Sink[1]-C','d1','RUNNING','moving',2,'',1798191656467,1798191656471,'{"table t of Source[0]-A":"the columns id"}');
CREATE TABLE lanes (
		job        BIGINT NOT NULL,
		source     INTEGER NOT NULL,
		lane       INTEGER NOT NULL,
		generation BIGINT NOT NULL,
		attempt    BIGINT NOT NULL,
		checkpoint BIGINT NOT NULL DEFAULT 0,
		pending    TEXT NOT NULL DEFAULT 'null',
		settled    TEXT NOT NULL DEFAULT '{}',
		PRIMARY KEY (job, source, lane));
INSERT INTO "lanes" VALUES(7,0,0,2,1,2,'{"checkpoint":2,"positions":[{"split":"0","at":"bGF0ZXI=","progress":8,"finished":false}],"tokens":[{"sink":0,"next":"hold","data":"c2Vjb25k"},{"sink":1,"next":"commit","data":"b3Blbg=="}],"counts":[{"side":"read","vertex":0,"table":"t","rows":3,"bytes":24}]}','{"0":"Zmlyc3Q="}');
CREATE TABLE ledger_version (version INTEGER NOT NULL);
INSERT INTO "ledger_version" VALUES(1);
INSERT INTO "ledger_version" VALUES(2);
INSERT INTO "ledger_version" VALUES(3);
CREATE TABLE memories (
		name   TEXT NOT NULL,
		source INTEGER NOT NULL,
		state  BYTEA,
		PRIMARY KEY (name, source));
INSERT INTO "memories" VALUES('fixture',0,X'637572736F72');
CREATE TABLE splits (
		job       BIGINT NOT NULL,
		source    INTEGER NOT NULL,
		id        TEXT NOT NULL,
		seq       BIGINT NOT NULL,
		spec      BYTEA,
		unbounded BOOLEAN NOT NULL,
		size      BIGINT NOT NULL,
		resume_at BYTEA,
		progress  BIGINT NOT NULL DEFAULT 0,
		finished  BOOLEAN NOT NULL DEFAULT FALSE,
		lane      INTEGER,
		PRIMARY KEY (job, source, id));
INSERT INTO "splits" VALUES(7,0,'0',0,X'00',0,10,X'6561726C79',5,0,0);
INSERT INTO "splits" VALUES(7,0,'1',1,X'01',0,10,NULL,0,0,NULL);
CREATE INDEX jobs_by_age ON jobs (phase, updated_ms);
CREATE INDEX splits_open ON splits (job, source, lane, seq) WHERE NOT finished;
COMMIT;

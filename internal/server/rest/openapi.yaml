openapi: 3.0.3
info:
  title: Culvert
  version: "1"
  description: >-
    The routes tagged SeaTunnel are those of its REST API v2, and are also served under /hazelcast/rest/maps.
    Any route that answers JSON indents it when given pretty=true.
servers:
  - url: .
security: [{}, {basic: []}, {bearer: []}]
paths:
  /api/v1/overview:
    get:
      tags: [Culvert]
      summary: Count the jobs and the slots.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Overview"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs:
    get:
      tags: [Culvert]
      summary: List jobs, newest first. State is a list with commas; RUNNING stands for all between PENDING and the end.
      parameters:
        - {name: state, in: query, schema: {type: string}}
        - {name: offset, in: query, schema: {type: integer, format: int64}}
        - {name: limit, in: query, schema: {type: integer, format: int64}}
        - {name: oldest, in: query, schema: {type: boolean}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/JobList"}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      tags: [Culvert]
      summary: Submit or restore a job.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Submission"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{id}:
    get:
      tags: [Culvert]
      summary: Show a job.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{id}/samples:
    get:
      tags: [Culvert]
      summary: A sample for each second of an unfinished job's last ten minutes.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Sample"}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{id}/log:
    get:
      tags: [Culvert]
      summary: At most 1 MiB of a job's log, from a byte on. A negative offset counts from the end.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: from, in: query, schema: {type: integer, format: int64}}
      responses:
        "200":
          description: OK
          headers:
            Culvert-Log-Offset: {description: Where to read on., required: true, schema: {type: integer}}
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{id}/savepoint:
    post:
      tags: [Culvert]
      summary: Stop a job at a savepoint, and wait for that.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{id}/cancel:
    post:
      tags: [Culvert]
      summary: Cancel a job, and wait for its end.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{id}/discard:
    post:
      tags: [Culvert]
      summary: Give up a job that could be restored, and remove what it has staged and its savepoint files.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: retire, in: query, description: Also drop its replication slot and publication., schema: {type: boolean}}
        - {name: offline, in: query, description: Drop only its state in the ledger., schema: {type: boolean}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/check:
    post:
      tags: [Culvert]
      summary: Report every problem of a job, and run nothing.
      parameters:
        - {name: connect, in: query, schema: {type: boolean}}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Submission"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Verdict"}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/plugins:
    get:
      tags: [Culvert]
      summary: List the plugins.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Plugin"}}}
        default: {$ref: "#/components/responses/Failure"}
  /healthz:
    get:
      tags: [Operations]
      summary: Whether the process answers.
      security: []
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Health"}}
        default: {$ref: "#/components/responses/Failure"}
  /readyz:
    get:
      tags: [Operations]
      summary: Whether the server can take a job; 503 if not.
      security: []
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Health"}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics:
    get:
      tags: [Operations]
      summary: Metrics as Prometheus text.
      responses:
        "200":
          description: OK
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /openmetrics:
    get:
      tags: [Operations]
      summary: Metrics as OpenMetrics text.
      responses:
        "200":
          description: OK
          content:
            application/openmetrics-text: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /openapi.yaml:
    get:
      tags: [Operations]
      summary: This file.
      responses:
        "200":
          description: OK
          content:
            application/yaml: {schema: {type: object}}
        default: {$ref: "#/components/responses/Failure"}
  /submit-job:
    post:
      tags: [SeaTunnel]
      summary: Submit or restore a job, and wait for its save modes.
      parameters:
        - {name: jobId, in: query, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: jobName, in: query, schema: {type: string}}
        - {name: isStartWithSavePoint, in: query, schema: {type: boolean}}
        - {name: restoreMode, in: query, schema: {type: string, enum: [NONE, CHECKPOINT, SAVEPOINT]}}
        - {name: restoreSourceJobId, in: query, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: format, in: query, schema: {type: string, enum: [json, hocon, sql]}}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/JobFile"}}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Submitted"}}
        default: {$ref: "#/components/responses/Failure"}
  /submit-job/upload:
    post:
      tags: [SeaTunnel]
      summary: Submit or restore a job from a file.
      parameters:
        - {name: jobId, in: query, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: jobName, in: query, schema: {type: string}}
        - {name: isStartWithSavePoint, in: query, schema: {type: boolean}}
        - {name: restoreMode, in: query, schema: {type: string, enum: [NONE, CHECKPOINT, SAVEPOINT]}}
        - {name: restoreSourceJobId, in: query, schema: {$ref: "#/components/schemas/Digits"}}
      requestBody:
        required: true
        content:
          multipart/form-data: {schema: {$ref: "#/components/schemas/Upload"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Submitted"}}
        default: {$ref: "#/components/responses/Failure"}
  /submit-jobs:
    post:
      tags: [SeaTunnel]
      summary: Submit jobs in turn. An error leaves the earlier ones running.
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/JobFile"}}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Submitted"}}}
        default: {$ref: "#/components/responses/Failure"}
  /stop-job:
    post:
      tags: [SeaTunnel]
      summary: Ask a job to stop. Poll /job-info for its end.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/StopOrder"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/JobID"}}
        default: {$ref: "#/components/responses/Failure"}
  /stop-jobs:
    post:
      tags: [SeaTunnel]
      summary: Ask jobs to stop. An error of one does not spare the others.
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/StopOrder"}}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/JobNumber"}}}
        default: {$ref: "#/components/responses/Failure"}
  /encrypt-config:
    post:
      tags: [SeaTunnel]
      summary: Encode the secrets of a job that sets shade.identifier.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/JobFile"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/JobFile"}}
        default: {$ref: "#/components/responses/Failure"}
  /job-info/{id}:
    get:
      tags: [SeaTunnel]
      summary: Show a job. Of an unknown one, only the id.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/JobInfo"}}
        default: {$ref: "#/components/responses/Failure"}
  /running-job/{id}:
    get:
      tags: [SeaTunnel]
      summary: The same as /job-info.
      deprecated: true
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/JobInfo"}}
        default: {$ref: "#/components/responses/Failure"}
  /running-jobs:
    get:
      tags: [SeaTunnel]
      summary: List the unfinished jobs; with page, as a page.
      parameters:
        - {name: page, in: query, schema: {type: integer, format: int64}}
        - {name: rows, in: query, schema: {type: integer, format: int64}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/UnfinishedJobs"}}
        default: {$ref: "#/components/responses/Failure"}
  /finished-jobs:
    get:
      tags: [SeaTunnel]
      summary: List the ended jobs, earliest end first; with page, as a page.
      parameters:
        - {name: page, in: query, schema: {type: integer, format: int64}}
        - {name: rows, in: query, schema: {type: integer, format: int64}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/EndedJobs"}}
        default: {$ref: "#/components/responses/Failure"}
  /finished-jobs/{state}:
    get:
      tags: [SeaTunnel]
      summary: List the jobs that ended in one state.
      parameters:
        - {name: state, in: path, required: true, schema: {type: string}}
        - {name: page, in: query, schema: {type: integer, format: int64}}
        - {name: rows, in: query, schema: {type: integer, format: int64}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/EndedJobs"}}
        default: {$ref: "#/components/responses/Failure"}
  /pending-jobs:
    get:
      tags: [SeaTunnel]
      summary: The jobs that wait, and for what.
      parameters:
        - {name: jobId, in: query, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: limit, in: query, schema: {type: integer, format: int64}}
        - {name: pretty, in: query, schema: {type: boolean}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/PendingJobs"}}
        default: {$ref: "#/components/responses/Failure"}
  /jobs/checkpoints/{id}:
    get:
      tags: [SeaTunnel]
      summary: A job's checkpoints, by pipeline.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/CheckpointOverview"}}
        default: {$ref: "#/components/responses/Failure"}
  /jobs/checkpoints/history/{id}:
    get:
      tags: [SeaTunnel]
      summary: A job's latest checkpoints, newest first.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: pipelineId, in: query, schema: {type: integer, format: int64}}
        - {name: limit, in: query, schema: {type: integer, format: int64}}
        - {name: status, in: query, schema: {type: string, enum: [COMPLETED, FAILED, CANCELED]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/PastCheckpoint"}}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics/realtime/jobs:
    get:
      tags: [SeaTunnel]
      summary: The jobs that have samples.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/RealtimeJobs"}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics/realtime/jobs/{id}/vertices:
    get:
      tags: [SeaTunnel]
      summary: The whole job's rate of reading at each source, and of writing at each sink.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: windowMs, in: query, schema: {type: integer, format: int64}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/VertexWindow"}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics/realtime/jobs/{id}/edges:
    get:
      tags: [SeaTunnel]
      summary: The fill of the whole job's queues, at each sink.
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Digits"}}
        - {name: windowMs, in: query, schema: {type: integer, format: int64}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/EdgeWindow"}}
        default: {$ref: "#/components/responses/Failure"}
  /option-rules:
    get:
      tags: [SeaTunnel]
      summary: A plugin's options.
      parameters:
        - {name: type, in: query, required: true, schema: {$ref: "#/components/schemas/Role"}}
        - {name: plugin, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/PluginRules"}}
        default: {$ref: "#/components/responses/Failure"}
  /overview:
    get:
      tags: [SeaTunnel]
      summary: Count jobs and slots. Each parameter is a tag that a worker must have.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/ClusterOverview"}}
        default: {$ref: "#/components/responses/Failure"}
  /update-tags:
    post:
      tags: [SeaTunnel]
      summary: Replace the server's tags, until it stops. A cluster's server refuses.
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object, additionalProperties: {type: string}}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        default: {$ref: "#/components/responses/Failure"}
  /resource/workers:
    get:
      tags: [SeaTunnel]
      summary: The server as the one worker.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Workers"}}
        default: {$ref: "#/components/responses/Failure"}
  /http-service/status:
    get:
      tags: [SeaTunnel]
      summary: How the server listens.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Service"}}
        default: {$ref: "#/components/responses/Failure"}
  /system-monitoring-information:
    get:
      tags: [SeaTunnel]
      summary: Memory and load.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/SystemInformation"}}}
        default: {$ref: "#/components/responses/Failure"}
  /thread-dump:
    get:
      tags: [SeaTunnel]
      summary: The stack of each goroutine.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Thread"}}}
        default: {$ref: "#/components/responses/Failure"}
  /running-threads:
    get:
      tags: [SeaTunnel]
      summary: Each goroutine, with the function that started it.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/RunningThread"}}}
        default: {$ref: "#/components/responses/Failure"}
  /logs:
    get:
      tags: [SeaTunnel]
      summary: List the logs.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [html, json]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LogLink"}}}
            text/html: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /logs/{name}:
    get:
      tags: [SeaTunnel]
      summary: With a job's id, list its logs. With a log's name, that log.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [html, json]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LogLink"}}}
            text/html: {schema: {type: string}}
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /log:
    get:
      tags: [SeaTunnel]
      summary: The same as /logs.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [html, json]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LogLink"}}}
            text/html: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /log/{name}:
    get:
      tags: [SeaTunnel]
      summary: One log.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: OK
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Failure"}
  /get-all-log-name:
    get:
      tags: [SeaTunnel]
      summary: The names of the logs.
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {type: array, items: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /loggers:
    get:
      tags: [SeaTunnel]
      summary: The level of the server's log.
      parameters:
        - {name: scope, in: query, schema: {type: string, enum: [node, cluster]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Loggers"}}
        default: {$ref: "#/components/responses/Failure"}
  /loggers/{name}:
    get:
      tags: [SeaTunnel]
      summary: The level of the server's log, under any name.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: scope, in: query, schema: {type: string, enum: [node, cluster]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Logger"}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      tags: [SeaTunnel]
      summary: Set that level, until the server stops.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: level, in: query, schema: {$ref: "#/components/schemas/Level"}}
        - {name: scope, in: query, schema: {type: string, enum: [node, cluster]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Logger"}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      tags: [SeaTunnel]
      summary: Put back the level that the server started with.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: scope, in: query, schema: {type: string, enum: [node, cluster]}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Logger"}}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    bearer: {type: http, scheme: bearer}
  responses:
    Failure:
      description: >-
        400 for a bad request and 413 for a body that is too large. Culvert's routes also give 400 for a refused job,
        404 for an unknown one, 409 for one in the wrong state, and 503 when there is no room, the server is stopping
        or its storage cannot be reached. SeaTunnel's routes give 500 for all of those.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Failure"}}
  schemas:
    Digits: {type: string, pattern: "^-?[0-9]+$"}
    Decimal: {type: string, pattern: '^[0-9]+\.[0-9]+$'}
    Size: {type: string, pattern: '^[0-9]+(\.[0-9][KMGTPE])?$'}
    Percent: {type: string, pattern: '^[0-9]+\.[0-9]{2}%$'}
    LocalTime: {type: string, pattern: '^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$', description: In the server's zone.}
    State: {type: string, enum: [PENDING, SCHEDULED, RUNNING, DOING_SAVEPOINT, CANCELING, FAILING, FINISHED, FAILED, CANCELED, SAVEPOINT_DONE]}
    Role: {type: string, enum: [source, transform, sink]}
    Level: {type: string, enum: [ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL, "OFF"]}
    Failure:
      type: object
      required: [status, message]
      properties:
        status: {type: string, enum: [fail]}
        message: {type: string}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Problem:
      type: object
      required: [code, message, meaning, remedy]
      properties:
        code: {type: string}
        message: {type: string}
        fix: {type: string}
        meaning: {type: string}
        remedy: {type: string}
        warning: {type: boolean}
        line: {type: integer, format: int64}
        column: {type: integer, format: int64}
        at: {type: string, format: date-time}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok]}
    Overview:
      type: object
      required: [version, jobs, slots, freeSlots]
      properties:
        version: {type: string}
        jobs: {type: object, additionalProperties: {type: integer, format: int64}}
        slots: {type: integer, format: int64}
        freeSlots: {type: integer, format: int64}
        workers: {type: array, items: {$ref: "#/components/schemas/ClusterWorker"}, description: Present only on a cluster. The slots are then theirs.}
    ClusterWorker:
      type: object
      required: [name, host, version, tags, slots, freeSlots, started, cpu, memory, jobs]
      properties:
        name: {type: string}
        host: {type: string}
        version: {type: string}
        tags: {type: object, additionalProperties: {type: string}}
        slots: {type: integer, format: int64}
        freeSlots: {type: integer, format: int64}
        draining: {type: boolean}
        started: {type: string, format: date-time}
        cpu: {type: number}
        memory: {type: number}
        jobs: {type: array, items: {$ref: "#/components/schemas/Digits"}}
    Submission:
      type: object
      description: With restore or from, the text may be left out; the job is then as it was last submitted.
      properties:
        id: {oneOf: [{$ref: "#/components/schemas/Digits"}, {type: integer, format: int64}]}
        name: {type: string}
        format: {type: string, enum: [hocon, json, sql]}
        text: {type: string}
        variables: {type: object, additionalProperties: {type: string}}
        environment: {type: object, additionalProperties: {type: string}, description: The environment variables that the text refers to.}
        includes: {type: object, additionalProperties: {type: string}, description: "The text of each included file, by its path from the job's folder."}
        restore: {type: boolean}
        from: {oneOf: [{$ref: "#/components/schemas/Digits"}, {type: integer, format: int64}]}
        resnapshot: {type: array, items: {type: string}}
    Verdict:
      type: object
      required: [valid, problems]
      properties:
        valid: {type: boolean}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        graph: {type: array, items: {$ref: "#/components/schemas/Vertex"}}
    JobList:
      type: object
      required: [jobs, total]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        total: {type: integer, format: int64}
    Job:
      type: object
      description: A list of jobs leaves out pipelines, warnings and badRows.
      required: [id, name, state, mode, lanes, restored, restorable, created, env, graph, counts]
      properties:
        id: {$ref: "#/components/schemas/Digits"}
        name: {type: string}
        state: {$ref: "#/components/schemas/State"}
        mode: {type: string, enum: [BATCH, STREAMING]}
        lanes: {type: integer, format: int64}
        tags: {type: object, additionalProperties: {type: string}}
        waiting: {type: string}
        restored: {type: boolean}
        restorable: {type: boolean}
        created: {type: string, format: date-time}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        env: {type: object, additionalProperties: {type: string}}
        graph: {type: array, items: {$ref: "#/components/schemas/Vertex"}}
        counts: {type: array, items: {$ref: "#/components/schemas/Count"}}
        live: {$ref: "#/components/schemas/Live"}
        failure: {$ref: "#/components/schemas/Problem"}
        savepoint: {$ref: "#/components/schemas/Savepoint"}
        pipelines: {type: array, items: {$ref: "#/components/schemas/Pipeline"}}
        warnings: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        badRows: {type: array, items: {$ref: "#/components/schemas/BadRow"}}
    Vertex:
      type: object
      required: [name, role, index, plugin, inputs, tables]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        index: {type: integer, format: int64}
        plugin: {type: string}
        inputs: {type: array, items: {type: string}}
        tables: {type: array, items: {type: string}}
        lanes: {type: integer, format: int64}
        guarantee: {type: string}
        deadLetter: {type: boolean}
    Count:
      type: object
      required: [vertex, role, table, rows, bytes, committedRows, committedBytes, rejected]
      properties:
        vertex: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        table: {type: string}
        rows: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        committedRows: {type: integer, format: int64}
        committedBytes: {type: integer, format: int64}
        rejected: {type: integer, format: int64}
    Sample:
      type: object
      required: [at, readPerSecond, writtenPerSecond, lagSeconds, queueFill]
      properties:
        at: {type: string, format: date-time}
        readPerSecond: {type: number}
        writtenPerSecond: {type: number}
        lagSeconds: {type: number}
        queueFill: {type: number}
    Live:
      type: object
      required: [at, readPerSecond, writtenPerSecond, lagSeconds, queueFill, done, queuedBytes, checkpointAgeSeconds, readers]
      properties:
        at: {type: string, format: date-time}
        readPerSecond: {type: number}
        writtenPerSecond: {type: number}
        lagSeconds: {type: number}
        queueFill: {type: number}
        done: {type: number}
        queuedBytes: {type: integer, format: int64}
        checkpointAgeSeconds: {type: number}
        readers: {type: array, items: {$ref: "#/components/schemas/Reader"}}
        lanes: {type: array, items: {$ref: "#/components/schemas/Lane"}, description: Present only on a cluster.}
    Lane:
      type: object
      description: One that is not done and has no worker is waiting for one.
      required: [vertex, index]
      properties:
        vertex: {type: string}
        index: {type: integer, format: int64}
        worker: {type: string}
        host: {type: string}
        attempt: {type: integer, format: int64}
        done: {type: boolean}
    Reader:
      type: object
      required: [vertex, phase, lagSeconds]
      properties:
        vertex: {type: string}
        phase: {type: string}
        position: {type: string}
        lagSeconds: {type: number}
        agents: {type: array, items: {$ref: "#/components/schemas/Agent"}}
        address: {type: string, description: Where it listens.}
        worker: {type: string}
    Agent:
      type: object
      required: [address, since]
      properties:
        id: {type: string}
        host: {type: string}
        address: {type: string}
        since: {type: string, format: date-time}
    Pipeline:
      type: object
      required: [source, completed, failed, restored, history]
      properties:
        source: {type: string}
        completed: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        restored: {type: integer, format: int64}
        history: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}
    Checkpoint:
      type: object
      required: [number, kind, lane, began, ended, rows, bytes]
      properties:
        number: {type: integer, format: int64}
        kind: {type: string, enum: [checkpoint, last, savepoint]}
        lane: {type: integer, format: int64}
        began: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        rows: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        failure: {type: string}
    Savepoint:
      type: object
      required: [at]
      properties:
        at: {type: string, format: date-time}
        place: {type: string}
        failure: {$ref: "#/components/schemas/Problem"}
    BadRow:
      type: object
      required: [at, vertex, table, where, code, reason, row]
      properties:
        at: {type: string, format: date-time}
        vertex: {type: string}
        table: {type: string}
        where: {type: string}
        column: {type: string}
        code: {type: string}
        reason: {type: string}
        row: {type: string}
    Plugin:
      type: object
      required: [role, name, summary]
      properties:
        role: {$ref: "#/components/schemas/Role"}
        name: {type: string}
        summary: {type: string}
    JobFile:
      type: object
      description: A job in JSON. Only /submit-jobs reads params, which holds the parameters of /submit-job.
      required: [env, source, sink]
      properties:
        env: {type: object}
        source: {type: array, items: {type: object}}
        transform: {type: array, items: {type: object}}
        sink: {type: array, items: {type: object}}
        params: {type: object, additionalProperties: {type: string}}
    Upload:
      type: object
      description: A name ending .json is JSON, .sql is SQL, and any other HOCON.
      required: [config_file]
      properties:
        config_file: {type: string, format: binary}
    Submitted:
      type: object
      required: [jobId, jobName]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
        jobName: {type: string}
    StopOrder:
      type: object
      description: Force cancels, even during a savepoint.
      required: [jobId]
      properties:
        jobId: {oneOf: [{$ref: "#/components/schemas/Digits"}, {type: integer, format: int64}]}
        isStopWithSavePoint: {type: boolean}
        force: {type: boolean}
    JobID:
      type: object
      required: [jobId]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
    JobNumber:
      type: object
      required: [jobId]
      properties:
        jobId: {type: integer, format: int64}
    UnfinishedJob:
      type: object
      required: [jobId, jobName, jobStatus, createTime, jobDag, pluginJarsUrls, metrics, envOptions, isStartWithSavePoint]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
        jobName: {type: string}
        jobStatus: {$ref: "#/components/schemas/State"}
        createTime: {$ref: "#/components/schemas/LocalTime"}
        jobDag: {$ref: "#/components/schemas/Dag"}
        pluginJarsUrls: {type: array, items: {type: object}}
        metrics: {$ref: "#/components/schemas/Metrics"}
        envOptions: {type: object, additionalProperties: {type: string}}
        isStartWithSavePoint: {type: boolean}
    EndedJob:
      type: object
      required: [jobId, jobName, jobStatus, createTime, jobDag, pluginJarsUrls, metrics, finishTime, errorMsg]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
        jobName: {type: string}
        jobStatus: {$ref: "#/components/schemas/State"}
        createTime: {$ref: "#/components/schemas/LocalTime"}
        jobDag: {$ref: "#/components/schemas/Dag"}
        pluginJarsUrls: {type: array, items: {type: object}}
        metrics: {$ref: "#/components/schemas/Metrics"}
        finishTime: {$ref: "#/components/schemas/LocalTime"}
        errorMsg: {type: string, nullable: true}
    JobInfo: {anyOf: [{$ref: "#/components/schemas/UnfinishedJob"}, {$ref: "#/components/schemas/EndedJob"}, {$ref: "#/components/schemas/JobID"}]}
    UnfinishedPage:
      type: object
      required: [data, total]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/UnfinishedJob"}}
        total: {type: integer, format: int64}
    EndedPage:
      type: object
      required: [data, total]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/EndedJob"}}
        total: {type: integer, format: int64}
    UnfinishedJobs: {oneOf: [{type: array, items: {$ref: "#/components/schemas/UnfinishedJob"}}, {$ref: "#/components/schemas/UnfinishedPage"}]}
    EndedJobs: {oneOf: [{type: array, items: {$ref: "#/components/schemas/EndedJob"}}, {$ref: "#/components/schemas/EndedPage"}]}
    Dag:
      type: object
      required: [jobId, envOptions, pipelineEdges, vertexInfoMap]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
        envOptions: {type: object, additionalProperties: {type: string}}
        pipelineEdges: {type: object, additionalProperties: {type: array, items: {$ref: "#/components/schemas/DagEdge"}}}
        vertexInfoMap: {type: array, items: {$ref: "#/components/schemas/DagVertex"}}
    DagEdge:
      type: object
      required: [inputVertexId, targetVertexId]
      properties:
        inputVertexId: {$ref: "#/components/schemas/Digits"}
        targetVertexId: {$ref: "#/components/schemas/Digits"}
    DagVertex:
      type: object
      required: [vertexId, type, vertexName, tablePaths]
      properties:
        vertexId: {type: integer, format: int64}
        type: {$ref: "#/components/schemas/Role"}
        vertexName: {type: string}
        tablePaths: {type: array, items: {type: string}}
    Metrics:
      type: object
      description: The keys of a Table metric are like Sink[0].shop.orders.
      required: [SourceReceivedCount, SourceReceivedBytes, SourceReceivedQPS, SourceReceivedBytesPerSeconds, SinkWriteCount, SinkWriteBytes, SinkWriteQPS, SinkWriteBytesPerSeconds, SinkCommittedCount, SinkCommittedBytes, SinkCommittedQPS, SinkCommittedBytesPerSeconds, IntermediateQueueSize, TableSourceReceivedCount, TableSourceReceivedBytes, TableSourceReceivedQPS, TableSourceReceivedBytesPerSeconds, TableSinkWriteCount, TableSinkWriteBytes, TableSinkWriteQPS, TableSinkWriteBytesPerSeconds, TableSinkCommittedCount, TableSinkCommittedBytes, TableSinkCommittedQPS, TableSinkCommittedBytesPerSeconds]
      properties:
        SourceReceivedCount: {$ref: "#/components/schemas/Digits"}
        SourceReceivedBytes: {$ref: "#/components/schemas/Digits"}
        SourceReceivedQPS: {$ref: "#/components/schemas/Decimal"}
        SourceReceivedBytesPerSeconds: {$ref: "#/components/schemas/Decimal"}
        SinkWriteCount: {$ref: "#/components/schemas/Digits"}
        SinkWriteBytes: {$ref: "#/components/schemas/Digits"}
        SinkWriteQPS: {$ref: "#/components/schemas/Decimal"}
        SinkWriteBytesPerSeconds: {$ref: "#/components/schemas/Decimal"}
        SinkCommittedCount: {$ref: "#/components/schemas/Digits"}
        SinkCommittedBytes: {$ref: "#/components/schemas/Digits"}
        SinkCommittedQPS: {$ref: "#/components/schemas/Decimal"}
        SinkCommittedBytesPerSeconds: {$ref: "#/components/schemas/Decimal"}
        IntermediateQueueSize: {$ref: "#/components/schemas/Digits"}
        TableSourceReceivedCount: {type: object, additionalProperties: {$ref: "#/components/schemas/Digits"}}
        TableSourceReceivedBytes: {type: object, additionalProperties: {$ref: "#/components/schemas/Digits"}}
        TableSourceReceivedQPS: {type: object, additionalProperties: {$ref: "#/components/schemas/Decimal"}}
        TableSourceReceivedBytesPerSeconds: {type: object, additionalProperties: {$ref: "#/components/schemas/Decimal"}}
        TableSinkWriteCount: {type: object, additionalProperties: {$ref: "#/components/schemas/Digits"}}
        TableSinkWriteBytes: {type: object, additionalProperties: {$ref: "#/components/schemas/Digits"}}
        TableSinkWriteQPS: {type: object, additionalProperties: {$ref: "#/components/schemas/Decimal"}}
        TableSinkWriteBytesPerSeconds: {type: object, additionalProperties: {$ref: "#/components/schemas/Decimal"}}
        TableSinkCommittedCount: {type: object, additionalProperties: {$ref: "#/components/schemas/Digits"}}
        TableSinkCommittedBytes: {type: object, additionalProperties: {$ref: "#/components/schemas/Digits"}}
        TableSinkCommittedQPS: {type: object, additionalProperties: {$ref: "#/components/schemas/Decimal"}}
        TableSinkCommittedBytesPerSeconds: {type: object, additionalProperties: {$ref: "#/components/schemas/Decimal"}}
    CheckpointOverview:
      type: object
      required: [jobId, updatedAt, pipelines]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
        updatedAt: {type: integer, format: int64}
        pipelines: {type: array, items: {$ref: "#/components/schemas/PipelineCheckpoints"}}
    PipelineCheckpoints:
      type: object
      required: [pipelineId, counts, latestCompleted, latestFailed, latestSavepoint, inProgress, history]
      properties:
        pipelineId: {type: integer, format: int64}
        counts: {$ref: "#/components/schemas/CheckpointCounts"}
        latestCompleted: {nullable: true, allOf: [{$ref: "#/components/schemas/CheckpointRecord"}]}
        latestFailed: {nullable: true, allOf: [{$ref: "#/components/schemas/CheckpointRecord"}]}
        latestSavepoint: {nullable: true, allOf: [{$ref: "#/components/schemas/CheckpointRecord"}]}
        inProgress: {type: array, items: {type: object}}
        history: {type: array, items: {$ref: "#/components/schemas/PastCheckpoint"}}
    CheckpointCounts:
      type: object
      required: [triggered, completed, failed, inProgress, restored]
      properties:
        triggered: {type: integer, format: int64}
        completed: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        inProgress: {type: integer, format: int64}
        restored: {type: integer, format: int64}
    PastCheckpoint:
      type: object
      required: [pipelineId, checkpoint]
      properties:
        pipelineId: {type: integer, format: int64}
        checkpoint: {$ref: "#/components/schemas/CheckpointRecord"}
    CheckpointRecord:
      type: object
      required: [checkpointId, checkpointType, status, triggerTimestamp]
      properties:
        checkpointId: {type: integer, format: int64}
        checkpointType: {type: string, enum: [CHECKPOINT_TYPE, SAVEPOINT_TYPE, COMPLETED_POINT_TYPE]}
        status: {type: string, enum: [COMPLETED, FAILED]}
        triggerTimestamp: {type: integer, format: int64}
        completedTimestamp: {type: integer, format: int64}
        durationMillis: {type: integer, format: int64}
        stateSize: {type: integer, format: int64}
        failureReason: {type: string}
    PendingJobs:
      type: object
      required: [queueSummary, clusterSnapshot, pendingJobs]
      properties:
        queueSummary: {$ref: "#/components/schemas/QueueSummary"}
        clusterSnapshot: {$ref: "#/components/schemas/ClusterSnapshot"}
        pendingJobs: {type: array, items: {$ref: "#/components/schemas/PendingJob"}}
    QueueSummary:
      type: object
      required: [size, scheduleStrategy, oldestEnqueueTimestamp, newestEnqueueTimestamp, lackingTaskGroups]
      properties:
        size: {type: integer, format: int64}
        scheduleStrategy: {type: string, enum: [WAIT, REJECT]}
        oldestEnqueueTimestamp: {type: integer, format: int64, nullable: true}
        newestEnqueueTimestamp: {type: integer, format: int64, nullable: true}
        lackingTaskGroups: {type: integer, format: int64}
    ClusterSnapshot:
      type: object
      required: [totalSlots, freeSlots, assignedSlots, workerCount, workers]
      properties:
        totalSlots: {type: integer, format: int64}
        freeSlots: {type: integer, format: int64}
        assignedSlots: {type: integer, format: int64}
        workerCount: {type: integer, format: int64}
        workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
    PendingJob:
      type: object
      required: [jobId, jobName, jobStatus, enqueueTimestamp, waitDurationMs, lackingTaskGroups, failureReason, failureMessage, blockingJobIds, pipelines]
      properties:
        jobId: {type: integer, format: int64}
        jobName: {type: string}
        jobStatus: {$ref: "#/components/schemas/State"}
        enqueueTimestamp: {type: integer, format: int64}
        waitDurationMs: {type: integer, format: int64}
        lackingTaskGroups: {type: integer, format: int64}
        failureReason: {type: string}
        failureMessage: {type: string}
        blockingJobIds: {type: array, items: {type: integer, format: int64}}
        pipelines: {type: array, items: {$ref: "#/components/schemas/PendingPipeline"}}
    PendingPipeline:
      type: object
      required: [pipelineId, pipelineName, totalTaskGroups]
      properties:
        pipelineId: {type: integer, format: int64}
        pipelineName: {type: string}
        totalTaskGroups: {type: integer, format: int64}
    Workers:
      type: object
      required: [available, collectedAt, workers]
      properties:
        available: {type: boolean}
        collectedAt: {type: integer, format: int64}
        workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
    Worker:
      type: object
      required: [address, tags, totalSlots, freeSlots, usedSlots, dynamicSlot, cpuUsage, memUsage, runningJobIds]
      properties:
        address: {type: string}
        tags: {type: object, additionalProperties: {type: string}}
        totalSlots: {type: integer, format: int64}
        freeSlots: {type: integer, format: int64}
        usedSlots: {type: integer, format: int64}
        dynamicSlot: {type: boolean}
        cpuUsage: {type: number}
        memUsage: {type: number}
        runningJobIds: {type: array, items: {type: integer, format: int64}}
    RealtimeJobs:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/RealtimeJob"}}
    RealtimeJob:
      type: object
      required: [jobId, latestBucketStartMs]
      properties:
        jobId: {$ref: "#/components/schemas/Digits"}
        latestBucketStartMs: {type: integer, format: int64}
    VertexWindow:
      type: object
      required: [enabled, bucketMs, fromMs, toMs, vertices]
      properties:
        enabled: {type: boolean}
        bucketMs: {type: integer, format: int64}
        fromMs: {type: integer, format: int64}
        toMs: {type: integer, format: int64}
        vertices: {type: array, items: {$ref: "#/components/schemas/VertexSeries"}}
    VertexSeries:
      type: object
      required: [vertexId, points]
      properties:
        vertexId: {type: integer, format: int64}
        points: {type: array, items: {$ref: "#/components/schemas/VertexPoint"}}
    VertexPoint:
      type: object
      required: [ts, rowsPerSecond]
      properties:
        ts: {type: integer, format: int64}
        rowsPerSecond: {type: number}
    EdgeWindow:
      type: object
      required: [enabled, bucketMs, fromMs, toMs, edges]
      properties:
        enabled: {type: boolean}
        bucketMs: {type: integer, format: int64}
        fromMs: {type: integer, format: int64}
        toMs: {type: integer, format: int64}
        edges: {type: array, items: {$ref: "#/components/schemas/EdgeSeries"}}
    EdgeSeries:
      type: object
      required: [targetVertexId, points]
      properties:
        targetVertexId: {type: integer, format: int64}
        points: {type: array, items: {$ref: "#/components/schemas/EdgePoint"}}
    EdgePoint:
      type: object
      required: [ts, queueFillRatio]
      properties:
        ts: {type: integer, format: int64}
        queueFillRatio: {type: number}
    PluginRules:
      type: object
      required: [engineType, pluginType, pluginName, optionRule]
      properties:
        engineType: {type: string}
        pluginType: {$ref: "#/components/schemas/Role"}
        pluginName: {type: string}
        optionRule: {$ref: "#/components/schemas/OptionRule"}
    OptionRule:
      type: object
      required: [optionalOptions, requiredOptions, conditionRules, valueConstraints]
      properties:
        optionalOptions: {type: array, items: {$ref: "#/components/schemas/Option"}}
        requiredOptions: {type: array, items: {$ref: "#/components/schemas/Requirement"}}
        conditionRules: {type: array, items: {type: object}}
        valueConstraints: {type: array, items: {type: object}}
    Requirement:
      type: object
      required: [ruleType, options]
      properties:
        ruleType: {type: string, enum: [ABSOLUTELY_REQUIRED]}
        options: {type: array, items: {$ref: "#/components/schemas/Option"}}
    Option:
      type: object
      required: [key, type, defaultValue, description, fallbackKeys, optionValues]
      properties:
        key: {type: string}
        type: {type: string}
        defaultValue: {nullable: true}
        description: {type: string}
        fallbackKeys: {type: array, items: {type: string}}
        optionValues: {type: array, items: {type: string}, nullable: true}
    ClusterOverview:
      type: object
      required: [projectVersion, gitCommitAbbrev, totalSlot, unassignedSlot, workers, runningJobs, pendingJobs, finishedJobs, failedJobs, cancelledJobs]
      properties:
        projectVersion: {type: string}
        gitCommitAbbrev: {type: string}
        totalSlot: {$ref: "#/components/schemas/Digits"}
        unassignedSlot: {$ref: "#/components/schemas/Digits"}
        workers: {$ref: "#/components/schemas/Digits"}
        runningJobs: {$ref: "#/components/schemas/Digits"}
        pendingJobs: {$ref: "#/components/schemas/Digits"}
        finishedJobs: {$ref: "#/components/schemas/Digits"}
        failedJobs: {$ref: "#/components/schemas/Digits"}
        cancelledJobs: {$ref: "#/components/schemas/Digits"}
    Outcome:
      type: object
      required: [status, message]
      properties:
        status: {type: string, enum: [success]}
        message: {type: string}
    Service:
      type: object
      required: [httpEnabled, httpsEnabled, contextPath, httpPort, httpsPort, dynamicPortEnabled, basicAuthEnabled, tokenAuthEnabled, mutualTlsEnabled]
      properties:
        httpEnabled: {type: boolean}
        httpsEnabled: {type: boolean}
        contextPath: {type: string}
        httpPort: {type: integer, format: int64}
        httpsPort: {type: integer, format: int64}
        dynamicPortEnabled: {type: boolean}
        basicAuthEnabled: {type: boolean}
        tokenAuthEnabled: {type: boolean}
        mutualTlsEnabled: {type: boolean}
    SystemInformation:
      type: object
      required: [isMaster, host, port, processors, physical.memory.total, physical.memory.free, swap.space.total, swap.space.free, heap.memory.used, heap.memory.free, heap.memory.total, heap.memory.max, heap.memory.used/total, heap.memory.used/max, major.gc.count, major.gc.time, load.process, load.system, load.systemAverage, thread.count]
      properties:
        isMaster: {type: string}
        host: {type: string}
        port: {$ref: "#/components/schemas/Digits"}
        processors: {$ref: "#/components/schemas/Digits"}
        physical.memory.total: {$ref: "#/components/schemas/Size"}
        physical.memory.free: {$ref: "#/components/schemas/Size"}
        swap.space.total: {$ref: "#/components/schemas/Size"}
        swap.space.free: {$ref: "#/components/schemas/Size"}
        heap.memory.used: {$ref: "#/components/schemas/Size"}
        heap.memory.free: {$ref: "#/components/schemas/Size"}
        heap.memory.total: {$ref: "#/components/schemas/Size"}
        heap.memory.max: {$ref: "#/components/schemas/Size"}
        heap.memory.used/total: {$ref: "#/components/schemas/Percent"}
        heap.memory.used/max: {$ref: "#/components/schemas/Percent"}
        major.gc.count: {$ref: "#/components/schemas/Digits"}
        major.gc.time: {type: string}
        load.process: {$ref: "#/components/schemas/Percent"}
        load.system: {$ref: "#/components/schemas/Percent"}
        load.systemAverage: {type: string}
        thread.count: {$ref: "#/components/schemas/Digits"}
    Thread:
      type: object
      required: [threadName, threadId, threadState, stackTrace]
      properties:
        threadName: {type: string}
        threadId: {type: integer, format: int64}
        threadState: {type: string, enum: [RUNNABLE, BLOCKED, WAITING, TIMED_WAITING]}
        stackTrace: {type: string}
    RunningThread:
      type: object
      required: [threadName, classLoader]
      properties:
        threadName: {type: string}
        classLoader: {type: string}
    LogLink:
      type: object
      required: [node, logLink, logName]
      properties:
        node: {type: string}
        logLink: {type: string}
        logName: {type: string}
    Logger:
      type: object
      required: [name, level, origin, node]
      properties:
        name: {type: string}
        level: {$ref: "#/components/schemas/Level"}
        origin: {type: string, enum: [file, runtime-override]}
        node: {type: string}
        previousLevel: {$ref: "#/components/schemas/Level"}
        status: {type: string, enum: [SUCCESS]}
    Loggers:
      type: object
      required: [node, loggers]
      properties:
        node: {type: string}
        loggers: {type: array, items: {$ref: "#/components/schemas/Logger"}}

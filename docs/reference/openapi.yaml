openapi: 3.0.3
info:
  title: weir
  version: "1"
  description: >-
    The routes of `streamctl serve --http` and of the Go package `server`; http.md is their manual.
    Later releases may add parameters, members and statuses, and remove none.
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
  - {} # a server without a token, from its own machine
paths:
  /v1/streams/{name}:
    parameters:
      - name: name
        in: path
        required: true
        schema: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"}
    post:
      operationId: append
      summary: Store the body as one append, all or none
      description: It creates the stream if need be. After a 503, or no answer, the records may be stored. After any other refusal they are not.
      parameters:
        - name: Weir-Producer
          in: header
          description: Names the sender, so that a retry to any node is stored once. It goes with Weir-Sequence.
          schema: {type: string, minLength: 1, maxLength: 256}
        - name: Weir-Sequence
          in: header
          description: 1, 2, 3... for each producer and stream.
          schema: {type: integer, format: int64, minimum: 1}
        - name: Weir-Expect-Offset
          in: header
          description: The offset that the first record must get; 0 for a new stream.
          schema: {$ref: "#/components/schemas/Offset"}
        - name: Weir-Key
          in: header
          description: The key of each record, percent-encoded.
          schema: {type: string}
        - name: Weir-Headers
          in: header
          description: The headers of each record, as name=value with commas between. Names and values are percent-encoded. Without "=" the value is null.
          schema: {type: string}
          example: trace=7f3a, note=a%2Cb
        - name: Weir-Time
          in: header
          description: The own time of each record.
          schema: {type: string, format: date-time}
        - name: Weir-Body
          in: header
          description: Whether each line is a record, each element of a JSON array is one, the whole body is one, or the empty body stands for a tombstone.
          schema: {type: string, enum: [lines, array, record, tombstone], default: lines}
      requestBody:
        description: Up to 4 MiB in 1,048,576 records, once a Content-Encoding of gzip or zstd is undone. Its Content-Type is ignored.
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
      responses:
        "200":
          description: The append is acknowledged.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408":
          description: The body took more than 30 s, or was slow while others needed its memory.
          content: &refusal
            application/json:
              schema: {$ref: "#/components/schemas/Refusal"}
        "409":
          description: A sequence number was skipped (see expected), or the stream is not at the expected offset (see next_offset).
          content: *refusal
        "413":
          description: The append is too large. Key, headers and time count once for each record.
          content: *refusal
        "415":
          description: The body has a Content-Encoding other than gzip or zstd.
          content: *refusal
        "501":
          description: The request needs format version 2, and a member of the cluster is down or runs an earlier release.
          content: *refusal
        "503":
          description: No ack came within 5 s plus the block interval. Retry with the same sequence number.
          content: *refusal
        "507":
          description: The disk is full.
          content: *refusal
    get:
      operationId: read
      summary: Read or follow a stream
      parameters:
        - name: offset
          in: query
          description: That of the first record to give. By default, the first that is stored.
          schema: {$ref: "#/components/schemas/Offset"}
        - name: follow
          in: query
          description: Waits for new records, and for the stream if there is none.
          schema: {type: boolean, default: false}
        - name: limit
          in: query
          description: Ends the answer after this many records.
          schema: {type: integer, format: int64, minimum: 1}
        - name: key
          in: query
          description: Selects the records with this key.
          allowEmptyValue: true
          schema: {type: string}
        - name: since
          in: query
          description: Selects the records at or after this time, by message_time or else time.
          schema: {type: string, format: date-time}
        - name: before
          in: query
          description: Selects the records before this time, by message_time or else time.
          schema: {type: string, format: date-time}
      responses:
        "200":
          description: >-
            JSON Lines, of which the schema describes one. An answer that fails after it has begun
            ends with an Interruption, and is then broken off.
          headers:
            Weir-Next-Offset:
              description: The stream's next offset when the read began. Without follow or limit, the read ends there.
              required: true
              schema: {$ref: "#/components/schemas/Offset"}
            Weir-Erased:
              description: How many records had been erased from the stream when the read began. Their offsets have no line.
              required: true
              schema: {type: integer, format: int64, minimum: 0}
            Weir-Created:
              description: A number that is another once the stream has been removed and made again, when offsets from before mean nothing.
              required: true
              schema: {type: integer, format: int64, minimum: 0}
            Weir-Warning:
              description: Why the read may miss the latest records, as when there is no quorum.
              schema: {type: string}
          content:
            application/x-ndjson:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Record"
                  - $ref: "#/components/schemas/Interruption"
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          description: There is no such stream.
          content: *refusal
        "405":
          description: This server lets nobody read.
          content: *refusal
        "410":
          description: The records at the offset were trimmed, or lost to damage. The stream goes on at next_offset.
          content: *refusal
        "429":
          description: The server has its limit of followers, or of other reads.
          content: *refusal
        "503":
          description: The store is closed or damaged, or this node has missed an erasure and has no quorum.
          content: *refusal
  /healthz:
    get:
      operationId: health
      summary: Tell whether writes can be acknowledged
      security: []
      responses:
        "200":
          description: They can.
          content:
            application/json:
              schema:
                type: object
                required: [ready]
                properties:
                  ready: {type: boolean}
        "503":
          description: They cannot. Without the token, the error gives only the kind of failure.
          content: *refusal
  /metrics:
    get:
      operationId: metrics
      summary: Give the metrics that monitoring.md lists
      responses:
        "200":
          description: Prometheus's text format.
          content: &text
            text/plain:
              schema: {type: string}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default:
          description: The store cannot be described, or 16 scrapes are in progress.
          content: *text
  /:
    get:
      operationId: dashboard
      summary: Give the dashboard's page, if the server has it
      description: The page asks for the token itself. Its routes under /ui/ are private, as are those of streamctl under /control/.
      security: []
      responses:
        "200":
          description: The page.
          content:
            text/html:
              schema: {type: string}
        "403": {$ref: "#/components/responses/Forbidden"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The server's token or, to read a stream, its read token.
  responses:
    Invalid:
      description: A bad name, header, parameter or body.
      content: *refusal
    Unauthorized:
      description: The token is missing or wrong.
      content: *refusal
    Forbidden:
      description: The token may not do this; or the server has none, and the request is from another machine, host name or site.
      content: *refusal
  schemas:
    Offset: {type: integer, format: int64, minimum: 0}
    Receipt:
      type: object
      required: [records, duplicate]
      properties:
        records: {type: integer, description: How many the body had.}
        duplicate: {type: boolean, description: "The sequence number was stored before, and nothing now."}
        offset:
          type: integer
          format: int64
          description: That of the first record. It is left out where it is unknown, as for a duplicate.
        warning: {type: string, description: "The Weir- headers and URL parameters that were ignored, if any."}
    Record:
      type: object
      required: [offset, time, record]
      properties:
        offset: {$ref: "#/components/schemas/Offset"}
        time: {type: string, format: date-time, description: That of its block.}
        record: {type: string, description: "Its data, with U+FFFD for what is not UTF-8; empty for a tombstone."}
        raw: {type: string, format: byte, description: "Its exact data, only if that is not UTF-8."}
        tombstone: {type: boolean}
        key: {type: string}
        key_raw: {type: string, format: byte, description: "Its exact key, only if that is not UTF-8."}
        headers:
          type: array
          items: {$ref: "#/components/schemas/Header"}
        message_time: {type: string, format: date-time, description: Its own time.}
        partition: {type: integer, description: The one that it had in Kafka.}
    Header:
      type: object
      required: [name, value]
      properties:
        name: {type: string}
        name_raw: {type: string, format: byte}
        value: {type: string, nullable: true}
        value_raw: {type: string, format: byte}
    Refusal:
      type: object
      required: [error]
      properties:
        error: {type: string, description: For people. Its wording may change.}
        expected: {type: integer, format: int64, description: The producer's next sequence number.}
        next_offset: {type: integer, format: int64, description: Where a writer or a reader can go on.}
    Interruption:
      type: object
      required: [error, status]
      properties:
        error: {type: string}
        status: {type: integer, description: The one that the same failure has before an answer begins.}
        next_offset: {type: integer, format: int64, description: Where to read on.}

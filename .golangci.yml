version: "2"
run:
  build-tags: [integration, realdata, kafka, spark, duckdb, browser, api, fixture, history]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # The tree of docs/architecture.md. Tests may import anything.
      rules:
        ground:
          list-mode: lax
          files: ["!$test", "${config-path}/{wal,blocks,record,internal/base}/**"]
          deny: &weir [{pkg: github.com/weir/weir, desc: that package lies above this one}]
          allow: [&base github.com/weir/weir/internal/base]
        backend:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/backend/**"]
          deny: *weir
          allow: [*base, &blocks github.com/weir/weir/blocks, &backend github.com/weir/weir/internal/backend]
        store:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/store/**"]
          deny: *weir
          allow: [*base, *blocks, *backend, github.com/weir/weir/wal, &store github.com/weir/weir/internal/store]
        engine:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/engine/**"]
          deny: *weir
          allow: [*base, *blocks, *backend, github.com/weir/weir/internal/engine]
        seam:
          files: ["!$test", "!${config-path}/{internal/store,raftrepl,weirtest,benchmarks}/**",
            "!${config-path}/{store,backup,server/server}.go", "!${config-path}/cli/{open,serve,backup,verify,repair}.go"]
          deny: [{pkg: *store, desc: "only what opens, serves or mends a store goes past internal/backend"}]
        roof:
          files: ["!$test", "!${config-path}/{cli,server,cmd,examples,benchmarks}/**"]
          deny:
            - {pkg: github.com/weir/weir/cli, desc: &roof it stands on all the libraries}
            - {pkg: github.com/weir/weir/server, desc: *roof}
        testkit:
          files: ["!$test", "!${config-path}/{internal/testkit,benchmarks}/**"]
          deny: [{pkg: github.com/weir/weir/internal/testkit, desc: it is for tests}]
        raft:
          files: ["!$test", "!${config-path}/{raftrepl,cli,examples,benchmarks}/**"]
          deny:
            - {pkg: github.com/hashicorp/raft, desc: &raft only a program that asks for a cluster may link Raft}
            - {pkg: github.com/weir/weir/raftrepl, desc: *raft}
        sql:
          files: ["!$test", "!${config-path}/{internal/sql,weirsql,cli,server,benchmarks}/**"]
          deny: [{pkg: github.com/weir/weir/internal/sql, desc: only a program that asks for SQL may link it}]
        parser:
          files: ["!$test", "!${config-path}/internal/sql/bind/**"]
          deny: [{pkg: github.com/pgplex/pgparser, desc: only package bind knows the parser}]
        kafka:
          files: ["!$test", "!${config-path}/{receiver/kafka,sink/kafka,cli/kafka,internal/kafka/kafkaclient}/*.go", "!${config-path}/benchmarks/**"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: &kafka only a program that asks for Kafka may link its client}
            - {pkg: github.com/weir/weir/internal/kafka/kafkaclient, desc: *kafka}
            - {pkg: github.com/weir/weir/receiver/kafka, desc: *kafka}
            - {pkg: github.com/weir/weir/sink/kafka, desc: *kafka}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

# One node, on files: docker compose -f deploy/compose/single.yaml up
name: annals

x-annals: &annals
  image: annals
  build: { context: ../.., dockerfile: deploy/Containerfile }
  volumes: ["data:/data", "key:/key"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # It leaves an existing archive as it is.
  init:
    <<: *annals
    command: [init, --master-key-file, /key/master.key]
  annals:
    <<: *annals
    depends_on:
      init: { condition: service_completed_successfully }
    ports: ["127.0.0.1:7480:7480"]
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  data:
  # Put this one on another disk, and keep a copy of its file: losing it loses the archive.
  key:

module annals/verifier

go 1.26.0

require (
	github.com/transparency-dev/formats v0.1.1
	golang.org/x/mod v0.44.0
	google.golang.org/protobuf v1.36.12
	lukechampine.com/blake3 v1.5.3
)

require (
	filippo.io/mldsa v0.0.0-20260215214346-43d0283efc3e // indirect
	github.com/klauspost/cpuid/v2 v2.0.9 // indirect
	golang.org/x/crypto v0.52.0 // indirect
)

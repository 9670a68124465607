package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/encoding/protowire"
	"lukechampine.com/blake3"
)

// Field numbers and values, from proto/annals/v1.
const (
	preambleArchive, preambleSize                       = 2, 3
	headerPosition, headerKind, headerSigner            = 1, 2, 3
	headerClearHash, headerPrevious                     = 6, 7
	auditAction, auditPrevious, auditActor              = 1, 2, 3
	auditPositions, auditSubject, auditKey, auditOrigin = 5, 6, 10, 11
	kindContent, kindAudit                              = 0, 1
	actionInit, actionImport, actionImportFinished      = 1, 2, 3
	actionPurge, actionPurgeCompleted, actionSourceAdd  = 8, 9, 22
	actionKeyRotate, actionNewOrigin, actionKeyRetire   = 40, 41, 42
)

// message holds a protobuf message's fields. An absent one is zero or empty.
type message struct {
	number map[protowire.Number]uint64
	bytes  map[protowire.Number][]byte
}

func decode(stored []byte) message {
	fields := message{map[protowire.Number]uint64{}, map[protowire.Number][]byte{}}
	for len(stored) > 0 {
		field, kind, length := protowire.ConsumeField(stored)
		require(length > 0, "a message is unreadable")
		_, _, tag := protowire.ConsumeTag(stored)
		if kind == protowire.VarintType {
			fields.number[field], _ = protowire.ConsumeVarint(stored[tag:])
		} else if kind == protowire.BytesType {
			fields.bytes[field], _ = protowire.ConsumeBytes(stored[tag:])
		}
		stored = stored[length:]
	}
	return fields
}

type cursor []byte

func (rest *cursor) take(count int) []byte {
	require(count <= len(*rest), "the log is cut short")
	taken := (*rest)[:count]
	*rest = (*rest)[count:]
	return taken
}

func (rest *cursor) length() int {
	return int(binary.LittleEndian.Uint32(rest.take(4)))
}

func (rest *cursor) frame() cursor {
	whole := *rest
	body := rest.take(rest.length())
	require(uint32(rest.length()) == crc32.ChecksumIEEE(whole[:4+len(body)]), "a frame is damaged")
	return body
}

type archiveKey struct {
	position uint64
	text     string
}

type history struct {
	archive               []byte
	size                  uint64
	lastHeader, lastAudit [32]byte
	signers               map[uint64]ed25519.PublicKey
	keys                  []archiveKey
	audits, intents       map[uint64]bool
	purges                int
	tree                  []tlog.Hash
}

func (log *history) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, index := range indexes {
		hashes = append(hashes, log.tree[index])
	}
	return hashes, nil
}

func (log *history) batch(rest *cursor) {
	first, count := log.size, rest.length()
	var signer uint64
	var key ed25519.PublicKey
	for range count {
		lengths := rest.take(2)
		stored := rest.take(int(lengths[0]))
		header, hash, at := decode(stored), blake3.Sum256(stored), log.size
		require(header.number[headerPosition] == at, "%d: another event is here", at)
		require(bytes.Equal(header.bytes[headerPrevious], log.lastHeader[:]), "%d: the chain breaks", at)
		require((lengths[1] == 1) == (header.number[headerKind] == kindAudit), "%d: the kind is wrong", at)
		if at == first {
			signer = header.number[headerSigner]
			key = log.signers[signer]
		}
		require(header.number[headerSigner] == signer && key.Equal(log.signers[signer]), "%d: wrong signer", at)
		require(signer == 0 || header.number[headerKind] == kindContent, "%d: a source signs only content", at)
		if lengths[1] == 1 {
			fields := rest.take(rest.length())
			fieldsHash := blake3.Sum256(fields)
			require(bytes.Equal(header.bytes[headerClearHash], fieldsHash[:]), "%d: the audit fields differ", at)
			log.audit(at, decode(fields))
			log.lastAudit = hash
		}
		if at == 0 {
			key = log.signers[0]
		}
		log.tree = append(log.tree, must(tlog.StoredHashes(int64(at), hash[:], log))...)
		log.lastHeader, log.size = hash, at+1
	}
	number := func(value uint64) []byte { return binary.BigEndian.AppendUint64(nil, value) }
	signed := slices.Concat([]byte("annals batch\x00\x00\x00\x00\x01"), log.archive, number(first), number(uint64(count)), log.lastHeader[:])
	require(len(key) == ed25519.PublicKeySize && ed25519.Verify(key, signed, rest.take(64)), "%d: bad signature", first)
}

func (log *history) audit(at uint64, audit message) {
	action, subject, key := audit.number[auditAction], audit.number[auditSubject], audit.bytes[auditKey]
	require(bytes.Equal(audit.bytes[auditPrevious], log.lastAudit[:]), "%d: the audit chain breaks", at)
	require((action == actionInit) == (at == 0), "%d: the archive must begin once, at 0", at)
	log.audits[at] = true
	switch action {
	case actionImport, actionSourceAdd:
		log.signers[at] = key
	case actionImportFinished, actionKeyRetire:
		delete(log.signers, subject)
	case actionInit, actionKeyRotate, actionNewOrigin:
		require(at == 0 || log.signers[subject] != nil, "%d: there is no key to replace", at)
		log.signers[subject] = key
		if subject == 0 {
			log.keys = append(log.keys, archiveKey{at, must(note.NewEd25519VerifierKey(string(audit.bytes[auditOrigin]), key))})
		}
	case actionPurge:
		require(len(audit.bytes[auditActor]) > 0, "%d: the purge names no actor", at)
		for packed := audit.bytes[auditPositions]; len(packed) > 0; {
			target, length := protowire.ConsumeVarint(packed)
			require(length > 0 && target < at && !log.audits[target], "%d: the purge names what it may not", at)
			packed = packed[length:]
		}
		log.intents[at] = true
	case actionPurgeCompleted:
		require(log.intents[subject], "%d: no entry authorised the purge", at)
		delete(log.intents, subject)
		log.purges++
	}
}

// verifyLog checks the chains, the signatures, the keys' history from firstKey on, and the checkpoints.
// It leaves out the rules on a purge's cause, and takes a torn last commit for damage.
func verifyLog(folder, firstKey string, checkpoints []string) string {
	log := history{signers: map[uint64]ed25519.PublicKey{}, audits: map[uint64]bool{}, intents: map[uint64]bool{}}
	for _, path := range must(filepath.Glob(filepath.Join(folder, "*.log"))) {
		file := cursor(must(os.ReadFile(path)))
		require(string(file.take(8)) == "ANNALSLG", "%s is no log file", path)
		preamble := decode(file.frame())
		require(preamble.number[preambleSize] == log.size, "%s does not follow the file before", path)
		if log.size == 0 {
			log.archive = preamble.bytes[preambleArchive]
		}
		for len(file) > 0 {
			for commit := file.frame(); len(commit) > 0; {
				log.batch(&commit)
			}
		}
	}
	require(len(log.keys) > 0 && log.keys[0].text == firstKey, "the log begins with another key")
	for _, path := range checkpoints {
		signed := read(path)
		var origin string
		var size uint64
		must(fmt.Sscanf(signed, "%s\n%d\n", &origin, &size))
		inForce := log.keys[0]
		for _, key := range log.keys {
			if key.position < size {
				inForce = key
			}
		}
		tree := openCheckpoint(signed, must(note.NewVerifier(inForce.text)))
		require(size <= log.size && must(tlog.TreeHash(tree.N, &log)) == tree.Hash, "the log does not extend %s", path)
	}
	return fmt.Sprintf("%d events, %d keys, %d purges", log.size, len(log.keys), log.purges)
}

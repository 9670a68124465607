// Command verifier is a second opinion on what Annals signs. It follows docs/auditing.md, shares no code with
// Annals, and leaves notes, trees and cosignatures to other people's packages.
//
//	verifier log FOLDER KEYS CHECKPOINT...
//	verifier inclusion PROOF KEYS
//	verifier consistency PROOF KEYS CHECKPOINT
//	verifier cosigned CHECKPOINT KEYS WITNESS
//	verifier note NOTE KEYS
//
// KEYS is a file of verifier keys, and WITNESS is a key itself.
package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"lukechampine.com/blake3"
)

func require(holds bool, problem string, details ...any) {
	if !holds {
		fmt.Fprintf(os.Stderr, problem+"\n", details...)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	require(err == nil, "%v", err)
	return value
}

func read(path string) string {
	return string(must(os.ReadFile(path)))
}

func open(signed string, keys ...note.Verifier) string {
	return must(note.Open([]byte(signed), note.VerifierList(keys...))).Text
}

func openCheckpoint(signed string, keys ...note.Verifier) tlog.Tree {
	opened := must(note.Open([]byte(signed), note.VerifierList(keys...)))
	lines := strings.Split(opened.Text, "\n")
	require(len(lines) >= 4 && lines[0] == opened.Sigs[0].Name, "the note is no checkpoint of its signer's")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

// readProof gives what follows each prefix on the first lines, the hashes after them, and the checkpoint.
func readProof(path string, keys []note.Verifier, prefixes ...string) ([]string, []tlog.Hash, tlog.Tree) {
	start, checkpoint, _ := strings.Cut(read(path), "\n\n")
	var values []string
	var hashes []tlog.Hash
	for index, line := range strings.Split(start, "\n") {
		if index < len(prefixes) {
			value, found := strings.CutPrefix(line, prefixes[index])
			require(found, "line %d should begin with %q", index+1, prefixes[index])
			values = append(values, value)
		} else {
			hashes = append(hashes, must(tlog.ParseHash(line)))
		}
	}
	require(len(values) == len(prefixes), "the proof is cut short")
	return values, hashes, openCheckpoint(checkpoint, keys...)
}

func main() {
	require(len(os.Args) >= 4, "usage: verifier log|inclusion|consistency|cosigned|note PATH KEYS ...")
	command, path, rest := os.Args[1], os.Args[2], os.Args[4:]
	trusted := strings.Fields(read(os.Args[3]))
	var keys []note.Verifier
	for _, key := range trusted {
		keys = append(keys, must(note.NewVerifier(key)))
	}
	switch {
	case command == "log" && len(trusted) > 0:
		fmt.Println(verifyLog(path, trusted[0], rest))
	case command == "inclusion":
		values, hashes, tree := readProof(path, keys, "c2sp.org/tlog-proof@v1", "extra ", "index ")
		entry := blake3.Sum256(must(base64.StdEncoding.DecodeString(values[1])))
		index := must(strconv.ParseInt(values[2], 10, 64))
		err := tlog.CheckRecord(hashes, tree.N, tree.Hash, index, tlog.RecordHash(entry[:]))
		require(err == nil, "%v", err)
	case command == "consistency" && len(rest) == 1:
		values, hashes, tree := readProof(path, keys, "old ")
		old := openCheckpoint(read(rest[0]), keys...)
		require(values[0] == fmt.Sprint(old.N), "the proof starts at another size")
		err := tlog.CheckTree(hashes, tree.N, tree.Hash, old.N, old.Hash)
		require(err == nil, "%v", err)
	case command == "cosigned" && len(rest) == 1:
		openCheckpoint(read(path), keys...)
		open(read(path), must(cosignature.NewVerifierForCosignatureV1(rest[0])))
	case command == "note":
		fmt.Print(open(read(path), keys...))
	default:
		require(false, "%s is no command, or has the wrong arguments", command)
	}
}

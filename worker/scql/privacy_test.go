package scql

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/mpc/share"
)

// A recording is every message that each party received, above TLS.
type recording struct {
	mu       sync.Mutex
	received [3][][]byte
}

func record(t *testing.T, all sites, d *draft) (*recording, string) {
	r := &recording{}
	for rank, s := range all {
		s.engine.observe = func(_ int, message []byte) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.received[rank] = append(r.received[rank], bytes.Clone(message))
		}
	}
	return r, show(all.run(t, d))
}

// traces are the forms in which a value might travel, by their first eight bytes.
type traces map[[8]byte]string

func (tr traces) add(what string, encodings ...[]byte) {
	for _, e := range encodings {
		md, s1, s256, s512 := md5.Sum(e), sha1.Sum(e), sha256.Sum256(e), sha512.Sum512(e)
		for _, form := range [][]byte{e, md[:], s1[:], s256[:], s256[16:], s512[:], []byte(hex.EncodeToString(s256[:]))} {
			if len(form) >= 8 {
				tr[[8]byte(form)] = what
			}
		}
	}
}

func (tr traces) addText(text string) {
	tr.add(text, []byte(text), binary.BigEndian.AppendUint32([]byte(text), uint32(len(text))))
	tr.addWord(text, uint64(share.EncodeString(text)))
}

func (tr traces) addWord(what string, word uint64) {
	tr.add(what, binary.LittleEndian.AppendUint64(nil, word), binary.BigEndian.AppendUint64(nil, word), binary.AppendUvarint(nil, word))
}

func (tr traces) foundIn(messages [][]byte) (found []string) {
	var begins [1 << 16]bool
	for form := range tr {
		begins[binary.LittleEndian.Uint16(form[:])] = true
	}
	for _, m := range messages {
		for i := 0; i+8 <= len(m); i++ {
			if !begins[binary.LittleEndian.Uint16(m[i:])] {
				continue
			}
			if what, ok := tr[[8]byte(m[i:])]; ok {
				found = append(found, what)
			}
		}
	}
	return found
}

// privateTables gives each party a table of id, kind, amount and price. Ten ids are common to all.
func privateTables(t *testing.T, parties int) (sites, []traces) {
	random, held := rand.New(rand.NewPCG(1, 2)), make([]traces, parties)
	idOf := func(n int) string { return fmt.Sprintf("%08x-customer", uint32(n+1)*2654435761) }
	return serve(t, parties, func(rank int, dir string, file *PartyFile) {
		held[rank] = traces{}
		text := "id,kind,amount,price\n"
		for row := range 16 {
			id, kind := idOf(row+100*rank*(row/10)), fmt.Sprintf("%d of %s's kinds", row%2, codes[rank])
			amount, price := 1<<40+random.Int64N(1<<40), float64(1<<30+random.IntN(1<<30))+0.25
			text += fmt.Sprintf("%s,%s,%d,%.2f\n", id, kind, amount, price)
			fixed, _ := share.EncodeFixed(price)
			for _, s := range []string{id, kind, strconv.FormatInt(amount, 10)} {
				held[rank].addText(s)
			}
			for _, word := range []uint64{uint64(amount), uint64(amount) << share.FractionBits, uint64(fixed), math.Float64bits(price)} {
				held[rank].addWord(fmt.Sprint(amount, " or ", price), word)
			}
		}
		write(filepath.Join(dir, "t.csv"), text)
		file.Tables = []OfferedTable{{Name: "db.t"}}
	}), held
}

// jointPlan uses both kinds of private join, GroupHeSum and secret grouping, and shows alice only sums.
func jointPlan(parties int) *draft {
	d := &draft{}
	table := func(rank int) []tensor {
		return d.sql(rank, "SSIF", "select t.id, t.kind, t.amount, t.price from db.t order by t.id")
	}
	last := parties - 1
	fast, slow := d.join(0, 0, table(alice), table(last)), d.join(0, 1, table(bob), table(alice))
	sums := d.fresh(alice, "I")
	d.add("GroupHeSum", []int{alice, bob}, d.group(slow[1], with{"In": slow[6], "input_party_codes": []string{"bob", "alice"}}), with{"Out": sums})

	c := d.sorted(1, d.move(inSecret, fast[5], fast[2], fast[6], fast[7]))
	marks, larger := d.marks(c[0]), d.op("Greatest", "I", with{"In": c[1:3]})
	totals := d.lastOfGroups(marks, d.op("ObliviousGroupSum", "IF", with{"Group": marks, "In": []tensor{larger[0], c[3]}}))
	return d.publish(slices.Concat(d.sorted(1, sums), d.sorted(1, totals))...)
}

func TestNoPartyReceivesAnothersValues(t *testing.T) {
	for parties := 2; parties <= mostParties(); parties++ {
		all, held := privateTables(t, parties)
		first, result := record(t, all, jointPlan(parties))
		second, again := record(t, all, jointPlan(parties))
		if result != again || len(strings.Fields(result)) != 4 {
			t.Fatalf("got %s, then %s", result, again)
		}
		for receiver := range parties {
			for owner := range parties {
				if found := held[owner].foundIn(first.received[receiver]); len(found) > 0 {
					t.Errorf("%s received %s's %q", codes[receiver], codes[owner], found)
				}
			}
			if shared := sharedPayload(t, first.received[receiver], second.received[receiver], parties-1); shared != nil {
				t.Errorf("%s received %x in both runs", codes[receiver], shared)
			}
		}
	}
}

// sharedPayload returns 16 bytes that occur in both runs. It passes over what is public: the
// greetings, and the counts, which are shorter or mostly zero.
func sharedPayload(t *testing.T, first, second [][]byte, peers int) []byte {
	seen, greetings := map[[16]byte]bool{}, 0
	for _, m := range first {
		if hello := (&pb.Hello{}); proto.Unmarshal(m, hello) == nil && hello.WholeGraphChecksum == "whole" {
			m, greetings = hello.Salt, greetings+1
		}
		for i := 0; i+16 <= len(m); i += 16 {
			seen[[16]byte(m[i:])] = bytes.Count(m[i:i+16], []byte{0}) < 8
		}
	}
	if greetings != peers || len(seen) < 1000 {
		t.Errorf("recorded %d greetings and %d blocks", greetings, len(seen))
	}
	for _, m := range second {
		for i := 0; i+16 <= len(m); i += 16 {
			if seen[[16]byte(m[i:])] {
				return m[i : i+16]
			}
		}
	}
	return nil
}

// The search above means something only if it finds what a plan does send in the clear.
func TestTheRecordingShowsWhatCopyReveals(t *testing.T) {
	all, held := privateTables(t, 2)
	d := &draft{}
	r, _ := record(t, all, d.publish(d.sql(bob, "SF", "select t.id, t.price from db.t")...))
	if found := held[bob].foundIn(r.received[alice]); len(found) < 32 {
		t.Errorf("found only %q", found)
	}
}

func TestAFailureTellsPeersNothingOfItsCause(t *testing.T) {
	all, held := privateTables(t, 2)
	d := &draft{}
	responses := all.send(all.requests(d.publish(d.sql(bob, "I", "select t.id from db.t")...)))
	wantStatus(t, responses[bob].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "-customer")
	wantStatus(t, responses[alice].Status, pb.Code_UNKNOWN_ENGINE_ERROR, `failed at another party, "bob"`)
	if found := held[bob].foundIn([][]byte{[]byte(responses[alice].Status.Message)}); found != nil {
		t.Errorf("alice was told %q", found)
	}
}

package ot

import (
	"errors"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/mpc"
)

func randomWords(n int) []uint64 {
	words := make([]uint64, n)
	mpc.NewStream(mpc.Block{uint64(n)}).Fill(words)
	return words
}

// The widths cover the assembly, its twin in Go, and both together.
func TestTranspose(t *testing.T) {
	for _, w := range []int{1, 3, 4, 9} {
		before := randomWords(64 * w)
		after := slices.Clone(before)
		Transpose(after)
		for i, word := range before {
			for bit := range 64 {
				if word>>bit&1 != after[bit*w+i%w]>>(i/w)&1 {
					t.Fatalf("rows of %d words: bit %d of word %d is lost", w, bit, i)
				}
			}
		}
	}
}

func TestTheReceiverGetsOnlyTheChosenPad(t *testing.T) {
	var reply Reply
	var closing Closing
	receiver, greeting := NewReceiver()
	sender, err := NewSender(greeting, &reply)
	if err = errors.Join(err, receiver.Accept(&reply, &closing)); err != nil {
		t.Fatal(err)
	}
	sender.Accept(&closing)
	seen := map[mpc.Block]bool{}
	for _, w := range []int{1, 5, 5} {
		choices, msg := randomWords(w), make([]uint64, MessageWidth*w)
		chosen, offered := make(Batch, Width*w), make(Batch, Width*w)
		receiver.Extend(choices, chosen, msg)
		sender.Extend(offered, msg)
		for part := range 2 {
			got, pads := make([]mpc.Block, 64*w), [2][]mpc.Block{make([]mpc.Block, 64*w), make([]mpc.Block, 64*w)}
			receiver.Pads(got, chosen, 0, part)
			sender.Pads(pads[0], pads[1], offered, 0, part)
			for i, pad := range got {
				choice := choices[i%w] >> (i / w) & 1
				other := pads[1-choice][i]
				if pad != pads[choice][i] || pad == other || seen[pad] || seen[other] {
					t.Fatalf("transfer %d of %d has a wrong or a used pad", i, len(got))
				}
				seen[pad], seen[other] = true, true
			}
		}
	}
}

func TestBadPointsAreRefused(t *testing.T) {
	for _, bad := range []point{{}, {1}, {31: 0xff}} {
		if _, err := NewSender(Greeting{point: bad}, new(Reply)); !errors.Is(err, mpc.ErrProtocol) {
			t.Errorf("greeting %x: got %v", bad, err)
		}
		receiver, _ := NewReceiver()
		if err := receiver.Accept(&Reply{bad}, new(Closing)); !errors.Is(err, mpc.ErrProtocol) {
			t.Errorf("reply %x: got %v", bad, err)
		}
	}
}

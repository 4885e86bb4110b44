package rpc

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

const callHeader = "\x80\x01\x00\x01\x00\x00\x00\x04ping\x00\x00\x00\x07"

func TestGatherFindsTheEndOfAMessage(t *testing.T) {
	const body = "\x0c\x00\x01" + "\x0b\x00\x02\x00\x00\x00\x02hi" + "\x0d\x00\x03\x0b\x08\x00\x00\x00\x01\x00\x00\x00\x01k\x00\x00\x00\x09" + "\x00\x00"
	for _, message := range []string{callHeader + body, "\x00\x00\x00\x04ping\x01\x00\x00\x00\x07" + body} {
		if got, err := gather(strings.NewReader(message + "next")); string(got) != message || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, message)
		}
		for cut := range len(message) {
			if _, err := gather(strings.NewReader(message[:cut])); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("cut at %d: %v", cut, err)
			}
		}
	}
}

func TestGatherRefusesBeforeItWaitsForBytes(t *testing.T) {
	for name, message := range map[string]string{
		"HTTP":            "GET / HTTP/1.1\r\n",
		"huge string":     callHeader + "\x0b\x00\x01\x7f\xff\xff\xff",
		"negative string": callHeader + "\x0b\x00\x01\xff\xff\xff\xff",
		"huge map":        callHeader + "\x0d\x00\x01\x0b\x0b\x7f\xff\xff\xff",
		"negative list":   callHeader + "\x0f\x00\x01\x0b\xff\xff\xff\xff",
		"unknown type":    callHeader + "\x63\x00\x01",
		"deep":            callHeader + strings.Repeat("\x0c\x00\x01", maxNesting+1),
	} {
		if _, err := gather(strings.NewReader(message)); !errors.Is(err, errShape) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzGather(f *testing.F) {
	f.Add([]byte(callHeader + "\x0f\x00\x01\x0c\x00\x00\x00\x01\x00\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if message, err := gather(bytes.NewReader(input)); err == nil && !bytes.HasPrefix(input, message) {
			t.Errorf("gathered %q", message)
		}
	})
}

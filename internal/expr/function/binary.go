package function

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func binaryStrings() []definition {
	return []definition{
		def("md5(anystring) text", "The MD5 hash, in hexadecimal.", mappingText(appendMD5)).safe(),
		def("sha224 sha256 sha384 sha512(bytea) bytea", "A SHA-2 hash.", digest).safe(),
		def("crc32 crc32c(bytea) bigint", "A checksum.", perRow(checksum)).safe(),
		def("encode(bytea, text) text", "As `hex`, `base64` or `escape`.", appending(encode)),
		def("decode(text, text) bytea", "The reverse of `encode`.", perRow(decode)),
		def("convert_to(text, text) bytea", "The bytes of a text in `UTF8` or `LATIN1`.", perRow(convertTo)),
		def("convert_from(bytea, text) text", "The reverse of `convert_to`.", perRow(convertFrom)),
		def("get_byte get_bit(bytea, bigint) integer", "A byte or a bit, counted from 0.", perRow(getByte)),
		def("bit_count(bytea) bigint", "The number of bits that are set.", perRow(countBits)).safe(),
		def("gen_random_uuid uuidv4() uuid", "A random UUID.", appending(newUUID)).with(Volatile).safe(),
		def("uuidv7() uuid", "A UUID that starts with the time.", appending(newUUID)).with(Volatile).safe(),
	}
}

func appendMD5(dst []byte, s string) []byte {
	sum := md5.Sum(memory.AsBytes(s))
	return hex.AppendEncode(dst, sum[:])
}

func digest(c *Call) Kernel {
	h := map[string]func() hash.Hash{"sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}[c.name]()
	return mappingText(func(dst []byte, s string) []byte {
		h.Reset()
		h.Write(memory.AsBytes(s))
		return h.Sum(dst)
	})(c)
}

func checksum(c *Call, a row) (types.Value, error) {
	table := crc32.IEEETable
	if c.name == "crc32c" {
		table = crc32.MakeTable(crc32.Castagnoli)
	}
	return integer(int64(crc32.Checksum(memory.AsBytes(a.str(0)), table)))
}

func encode(dst []byte, _ *Call, a row) ([]byte, error) {
	data := memory.AsBytes(a.str(0))
	switch strings.ToLower(a.str(1)) {
	case "hex":
		return hex.AppendEncode(dst, data), nil
	case "base64":
		const lineBytes = 57
		for line := range slices.Chunk(data, lineBytes) {
			if dst = base64.StdEncoding.AppendEncode(dst, line); len(line) == lineBytes {
				dst = append(dst, '\n')
			}
		}
		return dst, nil
	case "escape":
		for _, b := range data {
			switch {
			case b == 0 || b >= 0x80:
				dst = fmt.Appendf(dst, `\%03o`, b)
			case b == '\\':
				dst = append(dst, b, b)
			default:
				dst = append(dst, b)
			}
		}
		return dst, nil
	}
	return nil, invalid("unrecognized encoding: %q", a.str(1))
}

func decode(_ *Call, a row) (types.Value, error) {
	switch strings.ToLower(a.str(1)) {
	case "hex":
		return types.Parse(types.Bytes, `\x`+a.str(0), nil)
	case "escape":
		return types.Parse(types.Bytes, a.str(0), nil)
	case "base64":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.str(0)), ""))
		if err != nil {
			return types.Null, invalid("%w", err)
		}
		return built(data)
	}
	return types.Null, invalid("unrecognized encoding: %q", a.str(1))
}

func isLatin1(encoding string) (bool, error) {
	switch strings.ToUpper(strings.ReplaceAll(encoding, "-", "")) {
	case "UTF8", "UNICODE":
		return false, nil
	case "LATIN1", "ISO88591":
		return true, nil
	}
	return false, sqlerr.Unsupported("the encoding %q", encoding)
}

func convertTo(_ *Call, a row) (types.Value, error) {
	if latin1, err := isLatin1(a.str(1)); !latin1 {
		return a[0], err
	}
	var data []byte
	for _, r := range a.str(0) {
		if r > 0xff {
			return types.Null, sqlerr.New(sqlerr.CharacterNotInRepertoire, "character %q has no equivalent in encoding LATIN1", r)
		}
		data = append(data, byte(r))
	}
	return built(data)
}

func convertFrom(_ *Call, a row) (types.Value, error) {
	latin1, err := isLatin1(a.str(1))
	if err != nil {
		return types.Null, err
	}
	if !latin1 {
		return types.Parse(types.Text, a.str(0), nil)
	}
	var converted strings.Builder
	for _, b := range []byte(a.str(0)) {
		converted.WriteRune(rune(b))
	}
	return text(converted.String())
}

func getByte(c *Call, a row) (types.Value, error) {
	data, i, perByte := a.str(0), a.int(1), 1
	if c.name == "get_bit" {
		perByte = 8
	}
	switch {
	case i < 0 || i >= len(data)*perByte:
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "index %d out of valid range, 0..%d", i, len(data)*perByte-1)
	case perByte == 1:
		return integer(int(data[i]))
	}
	return integer(int(data[i/8] >> (i % 8) & 1))
}

func countBits(_ *Call, a row) (types.Value, error) {
	count := 0
	for _, b := range []byte(a.str(0)) {
		count += bits.OnesCount8(b)
	}
	return integer(count)
}

func newUUID(dst []byte, c *Call, _ row) ([]byte, error) {
	var id [16]byte
	_, err := rand.Read(id[:])
	version := byte(4)
	if c.name == "uuidv7" {
		version = 7
		binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<16|uint64(binary.BigEndian.Uint16(id[6:])))
	}
	id[6], id[8] = id[6]&0x0f|version<<4, id[8]&0x3f|0x80
	return append(dst, id[:]...), err
}

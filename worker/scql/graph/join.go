package graph

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/querndb/quern/internal/mpc/psi"
	"github.com/querndb/quern/internal/sqlerr"
)

// algorithm reads psi_algorithm: 1 is ECDH, and 0, 2 and 3 all mean the fast one.
func (n *node) algorithm() psi.Algorithm {
	if n.integer("psi_algorithm", 0, 3) == 1 {
		return psi.ECDH
	}
	return psi.OPRF
}

func compileJoin(n *node) action {
	left, right, peer := n.pair(false)
	n.at(left, "Left", "LeftJoinIndex")
	n.at(right, "Right", "RightJoinIndex")
	algorithm, options := n.algorithm(), psi.JoinOptions{
		Type:       []psi.JoinType{psi.Inner, psi.LeftOuter, psi.RightOuter}[n.integer("join_type", 0, 2)],
		LeftLearns: len(n.outputs("LeftJoinIndex")) > 0, RightLearns: len(n.outputs("RightJoinIndex")) > 0,
	}
	if !options.LeftLearns && (options.Type == psi.LeftOuter || !options.RightLearns) || !options.RightLearns && options.Type == psi.RightOuter {
		n.fail("a join needs an output, and an outer join one for the side that it keeps")
	}
	side := sideOf(n.Self == left)
	return func(s *step) error {
		keys, err := joinKeys(s.all(side))
		if err != nil {
			return err
		}
		rows, err := psi.Party{Link: s.Link(peer), Host: s.run, Algorithm: algorithm, Left: n.Self == left}.Join(keys, options)
		if err != nil {
			return err
		}
		indexes := plainOf(integers, rows)
		for i, row := range rows {
			if row == psi.NoRow {
				indexes.column.SetNull(i)
			}
		}
		return s.set(side+"JoinIndex", indexes)
	}
}

func sideOf(isLeft bool) string {
	if isLeft {
		return "Left"
	}
	return "Right"
}

// joinKeys spells each key as text, so that it matches whatever type the other party gives it:
// 1, 1.0 and '1' are one key.
func joinKeys(columns []*value) (psi.Keys, error) {
	if slices.ContainsFunc(columns, (*value).hasNulls) {
		return psi.Keys{}, errNull("the key of a private join")
	}
	return psi.Keys{Rows: columns[0].rows(), Append: func(key []byte, row int) []byte {
		for _, v := range columns {
			start := len(key)
			switch x := v.column.Peek(row); {
			case v.class() == texts:
				key = append(key, x.Str()...)
			case v.class() != floats:
				key = strconv.AppendInt(key, x.Int(), 10)
			case x.Float() == 0: // of either sign
				key = append(key, '0')
			default:
				key = strconv.AppendFloat(key, x.Float(), 'f', -1, 64)
			}
			key = binary.BigEndian.AppendUint32(key, uint32(len(key)-start))
		}
		return key
	}}, sameRows(columns...)
}

// The values of in_type.
const (
	inByPSI = iota
	inSecret
	inLocal
)

func compileIn(n *node) action {
	switch n.integer("in_type", inByPSI, inLocal) {
	case inSecret:
		n.refuse(sqlerr.Unsupported("In under secret sharing"))
	case inLocal:
		return localIn
	}
	left, right, peer := n.pair(false)
	n.at(left, "Left", "Out")
	n.at(right, "Right")
	if n.ranks("reveal_to", 1)[0] != left {
		n.fail("reveal_to must be the left party")
	}
	algorithm := n.algorithm()
	return func(s *step) error {
		keys, err := joinKeys(s.all(sideOf(n.Self == left)))
		if err != nil {
			return err
		}
		found, err := psi.Party{Link: s.Link(peer), Host: s.run, Algorithm: algorithm, Left: n.Self == left}.In(keys)
		if err != nil || n.Self != left {
			return err
		}
		return s.set("Out", plainOf(booleans, convertAll(found, bit)))
	}
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// localIn numbers the right side's keys first, so a left key is among them if its number is low.
func localIn(s *step) error {
	sides := s.all("Left", "Right")
	common, err := commonClass(sides...)
	for i := 0; i < len(sides) && err == nil; i++ {
		sides[i], err = s.widen(sides[i], common)
	}
	if err != nil {
		return err
	}
	numbering := s.newNumbering(sides[1:])
	defer numbering.Release()
	if _, err := numbering.assign(sides[1:]); err != nil {
		return err
	}
	distinct := int64(numbering.Len())
	ids, err := numbering.assign(sides[:1])
	if err != nil {
		return err
	}
	return s.set("Out", plainOf(booleans, convertAll(ids, func(id int64) uint8 { return bit(id < distinct) })))
}

func compileReplicate(n *node) action {
	left, right, peer := n.pair(true)
	n.at(left, "Left", "LeftOut")
	n.at(right, "Right", "RightOut")
	return func(s *step) error {
		leftRows, err := s.shareLength("Left", peer)
		if err != nil {
			return err
		}
		rightRows, err := s.shareLength("Right", peer)
		if err == nil && n.holds("Left") {
			err = s.takeEach("Left", "LeftOut", leftRows*rightRows, func(i int) int64 { return int64(i % leftRows) })
		}
		if err == nil && n.holds("Right") {
			err = s.takeEach("Right", "RightOut", leftRows*rightRows, func(i int) int64 { return int64(i / leftRows) })
		}
		return err
	}
}

// shareLength returns the rows of an input, which its owner tells the peer.
func (s *step) shareLength(parameter string, peer int) (int, error) {
	if !s.node.holds(parameter) {
		return s.recvNumber(peer)
	}
	values := s.all(parameter)
	if err := sameRows(values...); err != nil || peer == s.Rank() {
		return values[0].rows(), err
	}
	return values[0].rows(), s.sendNumber(peer, values[0].rows())
}

func secretJoin(s *step) error {
	leftKeys, rightKeys, left, right := s.all("LeftKey"), s.all("RightKey"), s.all("Left"), s.all("Right")
	if err := cmp.Or(sameRows(s.all("LeftKey", "Left")...), sameRows(s.all("RightKey", "Right")...)); err != nil {
		return err
	}
	for i := range leftKeys {
		pair, err := s.commonSecrets([]*value{leftKeys[i], rightKeys[i]})
		if err != nil {
			return err
		}
		leftKeys[i], rightKeys[i] = pair[0], pair[1]
	}
	leftOut, rightOut := s.session.Join(sharesOf(leftKeys), sharesOf(rightKeys), sharesOf(left), sharesOf(right))
	return cmp.Or(s.set("LeftOutput", withShares(left, leftOut)...), s.set("RightOutput", withShares(right, rightOut)...))
}

// commonSecrets returns values as secrets of one class.
func (s *step) commonSecrets(values []*value) ([]*value, error) {
	common, err := commonClass(values...)
	if err != nil {
		return nil, err
	}
	return s.secrets(values, common)
}

// oneBucket makes a batched pipeline an ordinary one.
func oneBucket(s *step) error { return s.set("Out", s.all("In")...) }

func filterByIndex(s *step) error {
	indexes, data := s.one("RowsIndexFilter"), s.all("Data")
	rows, err := integersOf(indexes, "RowsIndexFilter")
	if err = cmp.Or(err, sameRows(data...)); err != nil {
		return err
	}
	valid := indexes.column.Validity()
	for i, row := range rows {
		if (row < 0 || row >= int64(data[0].rows())) && !valid.IsNull(i) {
			return sqlerr.New(sqlerr.ArraySubscriptError, "an index lies outside the %d rows of its data", data[0].rows())
		}
	}
	return s.takeEach("Data", "Out", len(rows), func(i int) int64 {
		if valid.IsNull(i) {
			return noRow
		}
		return rows[i]
	})
}

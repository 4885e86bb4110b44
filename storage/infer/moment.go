package infer

import (
	"strings"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
)

// A moment is a date, a time of day or both, as far as its spelling settles them.
type moment struct {
	year, month, day int
	// open says that month and day are only in the order written, as in 03/04/2024.
	open bool
	// shortYear says that the year had two digits, so its century is a guess.
	shortYear bool

	hasDate, hasTime, hasZone bool
	micros                    int64 // since midnight, less the zone's offset
}

// days returns the date, reading an open one in the given order.
func (m *moment) days(order DateOrder) (int64, bool) {
	switch {
	case !m.open || order == MonthFirst:
		return types.MakeDate(m.year, m.month, m.day)
	case order == DayFirst:
		return types.MakeDate(m.year, m.day, m.month)
	}
	return 0, false
}

// A cursor reads text from the left. After a mismatch, failed stays set.
type cursor struct {
	text   []byte
	at     int
	failed bool
}

func (c *cursor) done() bool { return c.at == len(c.text) }

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

func (c *cursor) take(b byte) bool {
	if c.done() || c.text[c.at] != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

// digits reads between least and most digits.
func (c *cursor) digits(least, most int) (value, count int) {
	for ; count < most && isDigit(c.peek()); count++ {
		value = value*10 + int(c.text[c.at]-'0')
		c.at++
	}
	c.require(count >= least)
	return value, count
}

// word reads letters.
func (c *cursor) word() string {
	from := c.at
	for c.peek()|0x20-'a' < 26 {
		c.at++
	}
	return memory.AsString(c.text[from:c.at])
}

var months = [...]string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}

func (c *cursor) monthName() int {
	word := c.word()
	for i, name := range months {
		if strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) {
			return i + 1
		}
	}
	c.failed = true
	return 0
}

// isoDate reads the usual date, 2024-01-31, at the start of text.
func isoDate(text []byte) (year, month, day int, ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return 0, 0, 0, false
	}
	y0, y1, y2, y3, m0, m1, d0, d1 := text[0]-'0', text[1]-'0', text[2]-'0', text[3]-'0', text[5]-'0', text[6]-'0', text[8]-'0', text[9]-'0'
	ok = max(y0, y1, y2, y3, m0, m1, d0, d1) <= 9
	return int(y0)*1000 + int(y1)*100 + int(y2)*10 + int(y3), int(m0)*10 + int(m1), int(d0)*10 + int(d1), ok
}

// isoTimestamp reads the usual timestamp, 2024-01-31 12:00:00.
func isoTimestamp(text []byte) (micros int64, ok bool) {
	if len(text) != 19 || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	year, month, day, ok := isoDate(text)
	days, exists := types.MakeDate(year, month, day)
	h0, h1, m0, m1, s0, s1 := text[11]-'0', text[12]-'0', text[14]-'0', text[15]-'0', text[17]-'0', text[18]-'0'
	hour := int64(h0)*10 + int64(h1)
	seconds := (hour*60+int64(m0)*10+int64(m1))*60 + int64(s0)*10 + int64(s1)
	return days*types.MicrosPerDay + seconds*1e6, ok && exists && year > 0 && hour < 24 && max(h1, m1, s1) <= 9 && max(m0, s0) <= 5
}

// scan reads a date with perhaps a time and a zone, or a time with seconds.
func (m *moment) scan(text []byte) bool {
	c := cursor{text: text}
	*m = moment{}
	if len(text) >= 8 && text[2] == ':' && text[5] == ':' {
		m.scanTime(&c)
		return !c.failed && c.done()
	}
	if m.year, m.month, m.day, m.hasDate = isoDate(text); m.hasDate {
		c.at = 10
	} else {
		m.scanDate(&c)
	}
	if !c.failed && !c.done() {
		c.require(c.take('T') || c.take(' '))
		m.scanTime(&c)
		m.scanZone(&c)
	}
	return !c.failed && c.done() && m.year > 0
}

func (m *moment) scanDate(c *cursor) {
	m.hasDate = true
	if !isDigit(c.peek()) { // Jan 31, 2024
		m.month = c.monthName()
		c.require(c.take(' '))
		m.day, _ = c.digits(1, 2)
		c.take(',')
		c.require(c.take(' '))
		m.year, _ = c.digits(4, 4)
		return
	}
	first, width := c.digits(1, 4)
	mark := c.peek()
	c.require(width != 3 && strings.IndexByte("-/. ", mark) >= 0 && c.take(mark))
	var second int
	named := !isDigit(c.peek())
	if named {
		second = c.monthName()
	} else {
		second, _ = c.digits(1, 2)
	}
	c.require((named || mark != ' ') && c.take(mark))
	if width == 4 {
		m.year, m.month = first, second
		m.day, _ = c.digits(1, 2)
		return
	}
	if m.month, m.day, m.open = first, second, !named; named {
		m.month, m.day = second, first
	}
	m.year, width = c.digits(2, 4)
	c.require(width != 3)
	if m.shortYear = width == 2; m.shortYear {
		m.year = 1970 + (m.year+30)%100
	}
}

func (m *moment) scanTime(c *cursor) {
	var second, fraction int
	hour, _ := c.digits(1, 2)
	c.require(c.take(':'))
	minute, _ := c.digits(2, 2)
	if c.take(':') {
		if second, _ = c.digits(2, 2); c.take('.') {
			var width int
			for fraction, width = c.digits(1, 6); width < 6; width++ {
				fraction *= 10
			}
			for c.peek() == '0' { // any other digit is finer than a timestamp
				c.at++
			}
		}
	}
	if before := c.at; !c.done() {
		c.take(' ')
		if half := c.word(); strings.EqualFold(half, "am") || strings.EqualFold(half, "pm") {
			c.require(hour >= 1 && hour <= 12)
			if hour %= 12; half[0]|0x20 == 'p' {
				hour += 12
			}
		} else {
			c.at = before
		}
	}
	c.require(hour < 24 && minute < 60 && second < 60)
	m.hasTime, m.micros = true, int64(hour*3600+minute*60+second)*1e6+int64(fraction)
}

func (m *moment) scanZone(c *cursor) {
	if m.hasZone = !c.done(); !m.hasZone {
		return
	}
	c.take(' ')
	sign := int64(1)
	if c.take('-') {
		sign = -1
	} else if !c.take('+') {
		name := c.word()
		c.require(name == "Z" || name == "UTC" || name == "GMT")
		return
	}
	var parts [3]int
	for i := 0; i == 0 || i < len(parts) && !c.done(); i++ {
		if i > 0 {
			c.take(':')
		}
		parts[i], _ = c.digits(2, 2)
	}
	c.require(parts[0] < 16 && parts[1] < 60 && parts[2] < 60)
	m.micros -= sign * int64(parts[0]*3600+parts[1]*60+parts[2]) * 1e6
}

package estimate_test

import (
	"testing"

	"github.com/querndb/quern/planner/internal/plantest"
)

func TestRows(t *testing.T) {
	for sql, want := range map[string]float64{
		`select * from sales where day = 7`:                                                         1e4,
		`select * from sales where day in (1, 2) or day = 9`:                                        3e4,
		`select * from sales where day = 7 or day = 6 and quantity = 1 or day = 8 and quantity = 2`: 1.02e4,
		`select * from sales where day > 100 and day <= 200`:                                        1e6,
		`select * from sales where not (day <= 250)`:                                                7.5e6,
		`select * from sales, items where item = id`:                                                1e7,
		`select * from sales, items where item = id and brand = 1`:                                  5e4,
		`select * from sales join refunds using (ticket, item)`:                                     1e7,
		`select * from sales where item in (select id from items where brand <= 20)`:                1e6,
		`select * from items left join regions on brand = regions.id`:                               2e4,
		`select distinct day, quantity from sales`:                                                  1e5,
		`select distinct id, name from sales, items where item = id and brand = 1`:                  100,
		`select item from sales union all select item from refunds order by 1 limit 100`:            100,
	} {
		if got := plantest.Optimize(t, sql, false).Root.Rows; got < want*0.9 || got > want*1.1 {
			t.Errorf("%s: %.0f rows, want about %.0f", sql, got, want)
		}
	}
}
